"""The numbers of index notation: signs, conversions, literals, NaN, faults and sizes, on both engines."""

import itertools
import re
from collections.abc import Callable
from typing import Any

import numpy as np
import pytest

import sair

Run = Callable[..., Any]
INTEGERS = {f"{sign}{bits}": np.dtype(f"{sign}{bits // 8}") for sign in "iu" for bits in (8, 16, 32, 64)}
FLOATS = {f"f{bits}": np.dtype(f"f{bits // 8}") for bits in (16, 32, 64)}
TYPES = INTEGERS | FLOATS


@pytest.fixture(params=["jit", "interpreter"])
def run(request: pytest.FixtureRequest) -> Run:
    """Compiles `def f(SIGNATURE { STATEMENTS }`, whose statements are separated by semicolons, and calls it."""

    def compile_and_call(signature: str, statements: str, *arguments: object) -> Any:
        body = statements.replace("; ", "\n")
        return sair.compile(f"def f{signature} {{\n{body}\n}}", engine=request.param)(*arguments)

    return compile_and_call


def edges(name: str) -> Any:
    if name in FLOATS:
        return np.array([0, -0.0, 0.9, -0.9, 2.5, -200.7, 255.9, 300, 6e4, np.inf, -np.inf, np.nan], TYPES[name])
    limits = np.iinfo(TYPES[name])
    values = [0, 1, 2, 3, 7, limits.bits, 100, limits.max // 2, limits.max // 2 + 1, limits.max - 1, limits.max]
    return np.array(values + [-1, -2, -7, limits.min] * (limits.min < 0), TYPES[name])


def wrapped(values: list[int], name: str) -> Any:
    return np.array([value % 2**64 for value in values], np.uint64).astype(TYPES[name])


def truncated(a: int, b: int) -> int:
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


@pytest.mark.parametrize("name", INTEGERS)
def test_integer_operations_follow_the_sign_of_their_type(run: Run, name: str) -> None:
    bits = 8 * TYPES[name].itemsize
    meanings: dict[str, Callable[[int, int], int]] = {
        "b ? a / b : 0": lambda a, b: b and truncated(a, b),
        "b ? a % b : 0": lambda a, b: b and a - b * truncated(a, b),
        "b ? mod(a, b) : 0": lambda a, b: b and a % b,
        "b >= 0 ? pow(a, b) : 0": lambda a, b: pow(a, b, 2**bits) if b >= 0 else 0,
        "a >> b": lambda a, b: a >> (b if 0 <= b < bits else bits),
        "a << b": lambda a, b: a << b if 0 <= b < bits else 0,
        "(a < b ? 1 : 0) + (a <= b ? 2 : 0)": lambda a, b: (a < b) + 2 * (a <= b),
        "(a > b ? 1 : 0) + (a >= b ? 2 : 0)": lambda a, b: (a > b) + 2 * (a >= b),
        "max(a, b) - 2 * min(a, b)": lambda a, b: max(a, b) - 2 * min(a, b),
        "clamp(a, 2, b)": lambda a, b: min(max(a, 2), b),
        "abs(a) + -b": lambda a, b: abs(a) - b,
    }
    pairs = list(itertools.product(edges(name).tolist(), repeat=2))
    outputs = "".join(f", Y{k}: {name}[n]" for k in range(len(meanings)))
    statements = ["a[i] = P[i, 0]", "b[i] = P[i, 1]"]
    for k, text in enumerate(meanings):
        statements.append(f"Y{k}[i] = " + re.sub(r"\b[ab]\b", r"\g<0>[i]", text))
    results = run(f"(P: {name}[n, 2]{outputs})", "; ".join(statements), np.array(pairs, TYPES[name]))
    for (text, meaning), result in zip(meanings.items(), results, strict=True):
        np.testing.assert_array_equal(result, wrapped([meaning(a, b) for a, b in pairs], name), text, strict=True)


@pytest.mark.parametrize("name", ["i8", "u8", "u32", "u64"])
def test_reductions_follow_the_sign_of_their_type(run: Run, name: str) -> None:
    signature = f"(X: {name}[n]) -> ({name}, {name}, index, index)"
    statement = "return max[i](X[i]), min[i](X[i]), argmax[i](X[i]), argmin[i](X[i])"
    x, limits = np.tile(edges(name)[::-1], 9)[1:], np.iinfo(TYPES[name])
    assert run(signature, statement, x) == (x.max(), x.min(), x.argmax(), x.argmin())
    assert run(signature, statement, x[:0]) == (limits.min, limits.max, 0, 0)


def converted(value: Any, name: str) -> Any:
    if name in FLOATS:
        with np.errstate(over="ignore"):
            return value.astype(TYPES[name])
    limits = np.iinfo(TYPES[name])
    if isinstance(value, np.integer):
        return wrapped([int(value)], name)[0]
    return 0 if np.isnan(value) else int(min(max(float(value), limits.min), limits.max))


@pytest.mark.parametrize("source", TYPES)
def test_conversions_wrap_integers_and_saturate_floats(run: Run, source: str) -> None:
    outputs = "".join(f", to_{name}: {name}[n]" for name in TYPES)
    statements = "; ".join(f"to_{name}[i] = {name}(X[i])" for name in TYPES)
    x = np.tile(edges(source), 3)
    for name, result in zip(TYPES, run(f"(X: {source}[n]{outputs})", statements, x), strict=True):
        np.testing.assert_array_equal(result, np.array([converted(value, name) for value in x], TYPES[name]), name)


def test_an_unsigned_subscript_or_bound_is_never_negative(run: Run) -> None:
    table, x = np.arange(256.0), np.array([200, 255, 3], np.uint8)
    got = run("(T: f64[256], X: u8[n], Y: f64[n])", "Y[i] = T[X[i]] + sum[k in 0..X[i]](1)", table, x)
    assert got.tolist() == [400, 510, 6]


def test_mod_of_floats_has_the_sign_of_the_divisor(run: Run) -> None:
    a, b = np.array(list(itertools.product([-7.5, -4, -0.0, 0, 4, 7.5], [-2, 2, np.inf]))).T.copy()
    got = run("(A: f64[n], B: f64[n], Y: f64[n])", "Y[i] = mod(A[i], B[i])", a, b)
    assert got.tobytes() == np.mod(a, b).tobytes()


ONES = np.ones(400, np.float32)
# Statements over `H: f16[n]` and `X: f32[n]`, which hold 400 ones; the type of their result, and its value.
LITERALS = [
    ("rate = 0.3; return f64(X[0]) * f64(rate)", "f64", 0.3),
    ("rate = 0.3; return f64(X[0] * rate) + rate", "f64", float(np.float32(0.3)) + 0.3),
    ("third = 1.0 / 3; ninth = third * third; return ninth", "f64", (1 / 3) * (1 / 3)),
    ("k = 3; return X[k] * k / (2 * k)", "f32", 0.5),
    ("k = 7; return f32(k / 2) + f32(7 / 2)", "f32", 6.5),
    ("k = 7; return f32(X[0] > k ? 0 : 1 / 2)", "f32", 0.5),
    ("k = 300; return i8(k)", "i8", 44),
    ("none = 1 / 2; return none", "index", 0),
    ("w[i] = X[i] > 0 ? 0.3 : 0; return f64(w[1]) + f64(H[1] * w[1])", "f64", 0.3 + float(np.float16(0.3))),
    ("p[i in 0..9] = 0.1 * (p[i - 1] else 1); q[i] = p[i] * 2; return q[1]", "f64", 0.1 * 0.1 * 2),
    ("count = sum[i](X[i] > 0 ? 1000.0 : 0); return f32(count)", "f32", 400000),
    ("return i8(sum[i](X[i] > 0 ? 1 : 0) / 4)", "i8", 100),
    ("return sum[i](X[i] > 0 ? 1 : 0) / 4", "i8", 100),
    ("return f16(sum[i](X[i] > 0 ? 1000 : 0) / 400)", "f16", 1000),
    ("return u8(255 * 2 / 4)", "u8", 127),
    ("return u8(X[0]) * (300 / 4)", "u8", 75),
    ("return i32(X[0]) * (pow(2, 31) - 1)", "i32", 2**31 - 1),
    ("return i32(X[0]) * (1 << 31)", "i32", -(2**31)),
    ("return X[0] > 0 ? 1 : 1 / 0", "i16", 1),
    ("return i32(16777217.0)", "i32", 16777217),
    ("return H[0] * (100000 / 1000)", "f16", 100),
    ("return 0.1 + 1e-9 > 0.1 ? 1 : 0", "i32", 1),
    ("return u64(18446744073709551615) / 2 + 0xFFFFFFFFFFFFFFFF", "u64", 2**63 - 2),
    ("return f32(1 << 4) * f32(0x10)", "f32", 256),
    ("return 2 * pi * X[0]", "f32", np.float32(2 * np.pi)),
    ("pi = 3; return pi", "f64", 3),
]


@pytest.mark.parametrize(("statements", "name", "value"), LITERALS)
def test_a_literal_is_rounded_only_where_it_is_used(run: Run, statements: str, name: str, value: float) -> None:
    assert run(f"(H: f16[n], X: f32[n]) -> {name}", statements, ONES.astype(np.float16), ONES) == value


@pytest.mark.parametrize("name", FLOATS)
@pytest.mark.parametrize("term", ["exp(@)", "2 * log(@)", "pow(@, 1.75)", "rsqrt(@)", "sqrt(@)", "tan(@)"])
def test_a_function_gives_a_literal_what_it_gives_an_element(run: Run, name: str, term: str) -> None:
    x = np.arange(1, 13, dtype=TYPES[name]) / 8
    names = "; ".join(f"t{k} = {term.replace('@', str(value))}" for k, value in enumerate(x))
    direct = " + ".join(f"(i == {k} ? {term.replace('@', str(value))} : 0)" for k, value in enumerate(x))
    named = " + ".join(f"(i == {k} ? t{k} : 0)" for k in range(len(x)))
    statements = f"{names}; A[i] = {term.replace('@', 'X[i]')}; B[i] = {direct}; C[i] = {named}"
    a, b, c = run(f"(X: {name}[n], A: {name}[n], B: {name}[n], C: {name}[n])", statements, x)
    assert a.tolist() == b.tolist() == c.tolist()


def test_a_literal_that_rounds_to_zero_is_pointed_out() -> None:
    with pytest.warns(UserWarning, match="too small for f16"):
        assert sair.compile("def f(x: f16) -> f16 { return x + 1e-12 }")(0) == 0


@pytest.mark.parametrize("name", ["f16", "bf16"])
def test_narrow_floats_accumulate_in_f32(run: Run, name: str) -> None:
    statements = [
        f"h[i, j] = {name}(X[i, j])",
        "Columns[j] = f32(sum[i](h[i, j]))",
        "dot = sum[i](h[i, 0] * 512 * 512 * (i == 7 ? 0.125 : 0))",
        "product = prod[i in 0..8](i < 4 ? h[i, 0] * 256 : h[i, 0] / 256)",
        "return f32(dot), f32(product), f32(X[0, 0] > 0 ? sum[i in 0..m](h[i / 1, 0]) : 0)",
    ]
    signature = "(X: f32[m, n], Columns: f32[n]) -> (f32, f32, f32)"
    columns, *totals = run(signature, "; ".join(statements), np.ones((8192, 3), np.float32))
    assert (columns.tolist(), totals) == ([8192] * 3, [32768, 1, 8192])


@pytest.mark.parametrize("name", FLOATS)
def test_the_first_nan_wins_in_argmax_and_argmin(run: Run, name: str) -> None:
    generator = np.random.default_rng(0)
    values = np.array([0, -0.0, np.inf, -np.inf, 1, -1, np.nan, -np.nan], TYPES[name])
    odds = generator.dirichlet(np.full(len(values), 0.1), 60)
    x = np.array([generator.choice(values, 75, p=row) for row in odds])
    statements = "Rows[i] = argmax[j](X[i, j]); Low[i] = argmin[j](X[i, j]); Columns[j] = argmin[i](X[i, j])"
    got = run(f"(X: {name}[m, n], Rows: index[m], Low: index[m], Columns: index[n])", statements, x)
    for result, wanted in zip(got, [x.argmax(1), x.argmin(1), x.argmin(0)], strict=True):
        np.testing.assert_array_equal(result, wanted)


def test_threads_agree_on_the_first_nan() -> None:
    kernel = sair.compile("def f(X: f32[n]) -> index { return argmax[i](X[i]) }", threads=2)
    x = np.arange(500_000, dtype=np.float32)
    x[[9, 200_003, 200_008, 499_999]] = np.inf, -np.nan, np.nan, np.nan
    assert kernel(x) == 200_003


DIVISORS = np.array([4, 2, 0, -1] * 9, np.int32)
RISKY = ["12 / D[k]", "12 % D[k]", "mod(12, D[k])", "i32(u32(12) / u32(D[k]))", "pow(2, D[k])", "D[D[k] * 100]"]


@pytest.mark.parametrize("term", RISKY)
def test_a_fault_waits_for_its_guard(run: Run, term: str) -> None:
    signature = "(D: i32[m], none: index, Y: i32[n])"
    guarded = [
        f"sum[k](none > 0 ? {term} : 0)",
        f"(none > 0 ? sum[k]({term}) : 0)",
        f"D[i] else sum[k]({term}) * 0",
        f"sum[j in 0..none](D[j] * sum[k]({term}))",
        f"sum[j in 0..2, l in j + 2..3 * none](D[l] * sum[k]({term}))",
        f"sum[j in 0..D[2]](D[j] * sum[k]({term}))",
    ]
    y = np.ones(3, np.int32)
    run(signature, "Y[i] = " + " + ".join(guarded), DIVISORS, 0, y)
    assert y.tolist() == [0, 0, 0]
    run(signature, f"Y[i] = sum[k]({term})", DIVISORS, 0, y[:0])
    with pytest.raises(sair.Error, match=r"zero|negative exponent -1|is indexed at"):
        run(signature, f"Y[i] = sum[k]({term})", DIVISORS, 0, y)


@pytest.mark.parametrize("reduction", ["sum[k in 0..99](X[k])", "sum[k in 0..9 / d](1)", "max[k in 0..X[d + 5]](1)"])
def test_a_hoisted_reduction_does_not_fault_for_an_empty_range(run: Run, reduction: str) -> None:
    arguments = "(X: i32[m], d: index, Y: i32[n])", f"Y[i] = {reduction}", np.ones(3, np.int32), 0
    run(*arguments, np.ones(0, np.int32))
    with pytest.raises(sair.Error, match=r"zero|is indexed at"):
        run(*arguments, np.ones(1, np.int32))


def test_a_chain_of_operators_is_no_nesting(run: Run) -> None:
    terms = range(1, 1000)
    signed = " ".join(f"{'+-'[k % 2]} X[i] * {k}" for k in terms)
    listed = " || ".join(f"X[i] == {2 * k}" for k in terms)
    x = np.arange(5)
    got = run("(X: i64[n], Y: i64[n], Z: i1[n])", f"Y[i] = 0 {signed}; Z[i] = {listed}", x)
    assert (got[0].tolist(), got[1].tolist()) == ((-500 * x).tolist(), [False, False, True, False, True])


# Statements over `A: f64[a]` and `B: f64[b]`, and what they give for 3 and 4 ones. None stands for a fault.
SIZES = {
    "return sum[i](A[i] * B[i])": None,
    "return sum[i](B[i] * A[i])": None,
    "t[i] = A[i]; return sum[i](t[i] * B[i])": None,
    "return sum[i](A[i] * (i < 2 ? B[i] : 0))": None,
    "return sum[i](A[i] * B[i]) + sum[i in 0..3](B[i + 1])": None,
    "return sum[i]((A[i - 1] else 0) * A[i] * B[i])": None,
    "return sum[i in 0..a](A[i] * B[i])": 3,
    "return sum[i](A[i] * B[i] else 0)": 3,
    "return sum[i](A[i] else 5 * B[i])": 8,
    "return sum[i]((B[i + 1] + B[i]) * A[i])": 6,
    "return sum[i](A[i] * sum[k in index(B[i])..index(B[i + 1]) + 1](1))": 3,
    "t[i in 0..2] = 1.0; u[i] = t[i]; return sum[i](u[i] * A[i] * B[i])": 2,
    "t[i in 0..9] = 1.0; return sum[i](B[i] * t[i]) + A[0]": 5,
}


@pytest.mark.parametrize("statements", SIZES)
def test_sizes_differ_only_where_the_text_means_it(run: Run, statements: str) -> None:
    arguments = "(A: f64[a], B: f64[b]) -> f64", statements, np.ones(3), np.ones(4)
    if SIZES[statements] is None:
        with pytest.raises(sair.Error, match=r"has 4 elements, but i runs over 3|has 3 elements, but i runs over 4"):
            run(*arguments)
    else:
        assert run(*arguments) == SIZES[statements]


def test_the_vast_size_of_an_empty_array_proves_no_subscript(run: Run) -> None:
    signature, statement = "(E: i8[m, z], X: f64[8]) -> f64", "return X[min(8 * m, 7)]"
    assert run(signature, statement, np.empty((2**56, 0), np.int8), np.arange(8.0)) == 7
    with pytest.raises(sair.Error, match="at most"):
        run(signature, statement, np.empty((2**60 + 2**40, 0), np.int8), np.arange(8.0))


def test_any_byte_but_zero_is_true(run: Run) -> None:
    flags = np.uint8([2, 0, 255, 1] * 9).view(bool)
    assert run("(B: i1[n], Y: i32[n])", "Y[i] = i32(B[i])", flags).tolist() == [1, 0, 1, 1] * 9


Z = np.array([3 + 4j, -1j, 0, 2 - 0.5j])
# Expressions of `Z[i]`, and of the real `X[i]`, which is `i`. The complex type replaces `@`.
COMPLEX = {
    "-Z[i] * 2 + 1 / (Z[i] + 0.5) - conj(Z[i])": -Z * 2 + 1 / (Z + 0.5) - Z.conj(),
    "Z[i] * complex(0, 1) + complex(X[i], 2) + @(X[i]) + @(i)": Z * 1j + 3 * np.arange(4) + 2j,
    "exp(Z[i]) + sqrt(Z[i]) + pow(Z[i] + 1, 2) + @(c64(0.25))": np.exp(Z) + np.sqrt(Z) + (Z + 1) ** 2 + 0.25,
    "Z[i] == 0 ? 1 : Z[i] != Z[0] && Z[i] ? Z[i - 2] else 0.5 : 7": [7, 0.5, 1, -1j],
    "sum[k](Z[k]) + prod[k in 0..i](Z[k])": Z.sum() + np.append(1, Z[:3].cumprod()),
    "complex(abs(Z[i]) + re(Z[i]), im(Z[i]) * 2) * @(abs(complex(3, 4)))": (abs(Z) + Z.real + 2j * Z.imag) * 5,
}


@pytest.mark.parametrize(("name", "real", "dtype"), [("c64", "f32", np.complex64), ("c128", "f64", np.complex128)])
def test_complex_numbers(run: Run, name: str, real: str, dtype: Any) -> None:
    outputs = "".join(f", Y{k}: {name}[n]" for k in range(len(COMPLEX)))
    statements = "; ".join(f"Y{k}[i] = {text.replace('@', name)}" for k, text in enumerate(COMPLEX))
    results = run(
        f"(Z: {name}[n], X: {real}[n]{outputs})", statements, Z.astype(dtype), np.arange(4, dtype=FLOATS[real])
    )
    for (text, wanted), result in zip(COMPLEX.items(), results, strict=True):
        np.testing.assert_allclose(result, wanted, rtol=20 * np.finfo(dtype).eps, err_msg=text)


def test_a_variable_of_float_literals_takes_the_type_that_it_is_given(run: Run) -> None:
    statements = "total = 0.1; for k in 0..n { total += X[k] }; return total"
    assert run("(X: f32[n]) -> f32", statements, np.float32([1])) == np.float32(0.1) + np.float32(1)


def test_a_size_may_be_a_formula(run: Run) -> None:
    program = "(Y: f64[max(n, k) - 2], k: index, X: f64[n])", "Y[i] = X[i + 1] else 9"
    assert run(*program, None, 6, np.arange(4.0)).tolist() == [1, 2, 3, 9]
    with pytest.raises(sair.Error, match=r"Y has 3 elements, but max\(n, k\) - 2 is 2"):
        run(*program, np.zeros(3), 0, np.arange(4.0))
    with pytest.raises(sair.Error, match=r"max\(n, k\) - 2 is -1"):
        run(*program, None, 0, np.zeros(1))


def test_typical_sizes_leave_a_formula_to_the_call() -> None:
    kernel = sair.compile("def f(X: f64[n], Y: f64[min(n, 3), n]) { Y[i, j] = X[j] }", sizes={"n": 9})
    assert kernel(np.ones(2)).tolist() == [[1, 1], [1, 1]]
