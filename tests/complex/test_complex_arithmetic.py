"""Complex arithmetic against NumPy's in `long double`, from the least numbers to the largest."""

import numpy as np
import pytest

import sair

PARTS = {"f32": np.float32, "f64": np.float64}
WIDE = np.clongdouble
# Each has its judge, and the ULPs of the result's magnitude that it may be off.
ANYWHERE = {
    "add": (np.add, 1),
    "sub": (np.subtract, 1),
    "div": (np.divide, 3),
    "neg": (np.negative, 0),
    "conj": (np.conj, 0),
    "abs": (np.abs, 1.5),
    "angle": (np.angle, 2),
    "sign": (lambda z: z / abs(z), 2),
    "sqrt": (np.sqrt, 2),
    "rsqrt": (lambda z: 1 / np.sqrt(z), 4),
}
NEARBY = {
    "mul": (np.multiply, 2),
    "exp": (np.exp, 6),
    "expm1": (lambda z: 2 * np.exp(z / 2) * np.sinh(z / 2), 8),
    "log": (np.log, 4),
    "log1p": (lambda z: 2 * np.arctanh(z / (z + 2)), 4),
    "sin": (np.sin, 6),
    "cos": (np.cos, 6),
    "tan": (np.tan, 8),
    "tanh": (np.tanh, 8),
    "pow": (np.power, 200),
}
BINARY = {"add", "sub", "mul", "div", "pow", "atan2", "eq", "neq"}
RESULTS = {"abs": "{}", "angle": "{}", "eq": "i1", "neq": "i1"}


def elementwise(part: str, lines: list[str], results: list[str], **options) -> sair.Kernel:
    """Line number N of those that end the body makes `%yN` of `%z` and `%w`, and may use the scalar `%r`."""
    array = f"memref<?xcomplex<{part}>>"
    outputs = "".join(f", %Y{n}: memref<?x{result}>" for n, result in enumerate(results))
    stores = [f"memref.store %y{n}, %Y{n}[%i] : memref<?x{result}>" for n, result in enumerate(results)]
    body = "\n".join([*lines, *stores])
    text = f"""func.func @f(%Z: {array}, %W: {array}, %r: {part}{outputs}) {{
      %c0 = arith.constant 0 : index
      %n = memref.dim %Z, %c0 : {array}
      affine.for %i = 0 to %n {{
        %z = memref.load %Z[%i] : {array}
        %w = memref.load %W[%i] : {array}
        {body}
      }}
      return
    }}"""
    return sair.compile(text, threads=1, **options)


def apply(part: str, names: list[str], z: np.ndarray, w: np.ndarray, **options) -> dict[str, np.ndarray]:
    lines = [f"%y{n} = complex.{op} %z{', %w' * (op in BINARY)} : complex<{part}>" for n, op in enumerate(names)]
    results = [RESULTS.get(op, "complex<{}>").format(part) for op in names]
    dtypes = {"i1": bool, part: z.real.dtype}
    outputs = [np.empty(len(z), dtypes.get(result, z.dtype)) for result in results]
    elementwise(part, lines, results, **options)(z, w, 0, *outputs)
    return dict(zip(names, outputs))


def joined(re: object, im: object, part: str) -> np.ndarray:
    pairs = np.stack(np.broadcast_arrays(re, im), -1).astype(PARTS[part])
    return pairs.view(np.result_type(PARTS[part], 1j))[..., 0].ravel()


def sample(rng: np.random.Generator, part: str, least: int, most: int) -> np.ndarray:
    """The parts of half the numbers are alike in size."""
    exponents = rng.integers(least, most, (2, 4000))
    exponents[1, ::2] = exponents[0, ::2]
    return joined(
        *np.ldexp(rng.uniform(0.5, 0.999, exponents.shape) * rng.choice([-1, 1], exponents.shape), exponents), part
    )


def assert_accurate(got: np.ndarray, exact: np.ndarray, ulps: float, name: str) -> None:
    info = np.finfo(got.dtype)
    fits = np.maximum(abs(exact.real), abs(exact.imag)) < info.max * 0.999
    error = abs(got[fits] - exact[fits]) / np.maximum(abs(exact[fits]) * info.eps, info.smallest_subnormal)
    assert error.max() <= ulps, name
    assert not np.isfinite(got[abs(exact) / 2 > info.max]).any(), name


@pytest.mark.parametrize("options", [{}, {"engine": "interpreter"}], ids=["jit", "interpreter"])
@pytest.mark.parametrize("part", PARTS)
def test_results_are_accurate_wherever_they_fit(part: str, options: dict[str, str]) -> None:
    rng, info = np.random.default_rng(1), np.finfo(PARTS[part])
    tiny, huge = info.minexp - info.nmant + 2, info.maxexp + 1
    ranges = [(tiny, huge), (tiny, tiny + 30), (huge - 3, huge), (-3, 3)]
    for table, spans in (ANYWHERE, ranges), (NEARBY, [(-30, 3), (-2, 3)]):
        z, w = (np.concatenate([sample(rng, part, *span) for span in spans]) for _ in range(2))
        for name, got in apply(part, list(table), z, w, **options).items():
            judge, ulps = table[name]
            assert_accurate(got, judge(*(x.astype(WIDE) for x in (z, w)[: 1 + (name in BINARY)])), ulps, name)


@pytest.mark.parametrize("part", PARTS)
def test_special_values_give_what_the_manual_says(part: str) -> None:
    inf, nan, edge = np.inf, np.nan, np.log(np.finfo(PARTS[part]).max) + 0.2
    cases = [
        ("abs", (inf, 1), (0, 0), (inf, 0)),
        ("abs", (inf, nan), (0, 0), (nan, 0)),
        ("div", (1, -2), (0, 0), (inf, -inf)),
        ("div", (1, 2), (3, inf), (0, 0)),
        ("div", (0, 0), (0, 0), (nan, nan)),
        ("sqrt", (-4, -0.0), (0, 0), (0, -2)),
        ("sqrt", (0, 0), (0, 0), (0, 0)),
        ("sqrt", (1, inf), (0, 0), (inf, inf)),
        ("exp", (inf, 0), (0, 0), (inf, 0)),
        ("exp", (-inf, 1), (0, 0), (0, 0)),
        ("log", (0, 0), (0, 0), (-inf, 0)),
        ("pow", (0, 0), (2, 1), (0, 0)),
        ("pow", (0, 0), (0, 0), (1, 0)),
        ("sign", (0, 0), (0, 0), (0, 0)),
        ("tanh", (inf, 0), (0, 0), (1, 0)),
        ("atan2", (0, 0), (2, 0), (0, 0)),
        ("eq", (0, 1), (-0.0, 1), (1, 0)),
        ("neq", (nan, 1), (nan, 1), (1, 0)),
        ("exp", (edge, np.pi / 4), (0, 0), np.exp(np.longdouble(edge)) * np.sqrt([0.5, 0.5])),
    ]
    z, w = (joined(*np.array([case[n] for case in cases]).T, part) for n in (1, 2))
    results = apply(part, sorted({case[0] for case in cases}), z, w)
    for n, (name, *_, wanted) in enumerate(cases):
        got = np.array([results[name][n].real, results[name][n].imag], float)
        np.testing.assert_allclose(got, np.array(wanted, float), rtol=1e-5, err_msg=str(cases[n]))


@pytest.mark.parametrize("part", PARTS)
def test_a_comparison_of_squares_agrees_with_one_of_magnitudes(part: str) -> None:
    tests = {"ole": np.less_equal, "olt": np.less, "ogt": np.greater, "uge": lambda x, y: ~(x < y)}
    lines = [f"%y0 = complex.abs %z : complex<{part}>"]
    for n, predicate in enumerate(tests):
        lines += [f"%y{2 * n + 1} = arith.cmpf {predicate}, %y0, %r : {part}"]
        lines += [f"%y{2 * n + 2} = arith.cmpf {predicate}, %r, %y0 : {part}"]
    kernel = elementwise(part, lines, [part] + ["i1"] * 8, fp="strict")
    rng, info = np.random.default_rng(2), np.finfo(PARTS[part])
    turns = np.exp(1j * rng.uniform(0, 7, 2000)) * (1 + rng.integers(-3, 4, 2000) * info.eps)
    for bound in map(PARTS[part], [2, 2**0.5, *rng.uniform(1, 2, 20), info.max / 9, info.tiny * 9, 0, -1, np.nan]):
        z = np.append(turns * (bound if bound > 0 else 1), [0, np.nan, np.inf, info.max, info.tiny])
        z = joined(z.real, z.imag, part)
        magnitude, *got = kernel(z, z, bound, np.empty(len(z), PARTS[part]), *np.empty((8, len(z)), bool))
        wanted = [test(*pair) for test in tests.values() for pair in ((magnitude, bound), (bound, magnitude))]
        np.testing.assert_array_equal(got, wanted, err_msg=str(bound))
