"""Under relaxed floats, equal expressions have equal values, quotients round correctly, and conversions saturate."""

from typing import Any

import numpy as np
import pytest
from harness import sair as command

import sair

RNG = np.random.default_rng(1)
AVX2 = ["--target", "x86_64-linux-gnu", "--cpu", "znver3"]
AVX512 = ["--target", "x86_64-linux-gnu", "--cpu", "znver4"]
HEAD = "def f(s: f32, A: f32[n], B: f32[n], C: f32[n], Y: f32[n]) {\n"


@pytest.mark.parametrize("schedule", ["auto", "naive"])
@pytest.mark.parametrize(
    "body",
    [
        "Y[i] = A[i] * C[i] - C[i] * B[i]",
        "Y[i] = -(A[i] * s) + s * B[i]",
        "Y[i] = A[i] * s / 4 - 0.25 * (s * B[i])",
        "Y[i] = A[i] * A[i] - pow(B[i], 2)",
        "Y[i] = A[i] * A[i] - B[i] * B[i] / (s / s)",
        "Y[i] = A[i] * A[i] + 0 - B[i] * B[i]",
        "Y[i] = (C[i] + A[i] * s) - (C[i] + B[i] * s)",
        "Y[i] = f32(A[i] * s + C[i] != B[i] * s + C[i]) + 0 * (A[i] * s)",
        "T[i in 0..n] = A[n - 1 - i] * s\n Y[i] = B[i] * s - T[n - 1 - i]",
        "T[i in 0..n] = A[n - 1 - i] + 1\n U[i in 0..n] = T[i] * s\n Y[i] = (A[i] + 1) * s - U[n - 1 - i]",
        "T[i in 0..n] = max[j in 0..n](j == i ? A[j] * s : 0)\n Y[i] = B[i] * s - T[i]",
        "T[i in 0..n] = sum[j in i..i + 1](A[j] * s)\n Y[i] = A[i] * s - T[i]",
        "Y[i] = sum[j](A[j] * C[i] - C[i] * B[j])",
    ],
)
def test_equal_products_cancel(body: str, schedule: Any) -> None:
    a, c = 1 + RNG.random((2, 77), np.float32)
    assert not sair.compile(HEAD + body + "\n}", schedule=schedule)(0.3, a, a.copy(), c).any()


def test_a_product_that_occurs_twice_is_rounded_twice() -> None:
    kernel = sair.compile("""def f(s: f32, A: f32[n], C: f32[n], P: f32[n], Y: f32[n]) {
      P[i] = s * A[n - 1 - i]
      Y[i] = A[i] * s + C[i]
    }""")
    a, c = RNG.standard_normal((2, 77), np.float32)
    products, sums = kernel(0.3, a, c)
    np.testing.assert_array_equal(sums, products[::-1] + c)


def test_equal_products_cancel_across_a_call() -> None:
    kernel = sair.compile("""
    func.func private @times(%x: f32, %y: f32) -> f32 {
      %p = arith.mulf %x, %y : f32
      func.return %p : f32
    }
    func.func @main(%x: f32, %y: f32) -> f32 {
      %p = arith.mulf %y, %x : f32
      %q = func.call @times(%x, %y) : (f32, f32) -> f32
      %r = arith.subf %p, %q : f32
      func.return %r : f32
    }""")
    assert kernel(0.3, 1.7) == 0


@pytest.mark.parametrize(
    ("body", "fused"),
    [
        ("Y[i] = A[i] * s + C[i]", 1),
        ("Y[i] = ((A[i] * 0.5 - 3) * A[i] + 2) * A[i] + 1", 3),
        ("Y[i] = sqrt(A[i] * A[i] + B[i] * B[i] + C[i] * C[i])", 2),
        ("Y[i] = sum[j](A[i] * B[j]) * sum[k](A[i] * B[k] * s)", 2),
        ("Y[i] = A[i] * s + B[i] * C[i]", 0),
        ("Y[i] = A[i] * s - 4 * B[i] + B[i] * C[i] / 2", 2),
        ("Y[i] = A[i] + B[i] / 3", 0),
    ],
)
def test_products_are_fused_where_that_is_safe(body: str, fused: int) -> None:
    loops = command("opt", "-", "--convert-sair-to-loop", *AVX2, input=HEAD + body + "\n}").stdout
    assert loops.count("math.fma") == fused


UNARY = ["exp", "exp2", "expm1", "log", "log2", "log10", "log1p", "sinh", "cosh", "tanh", "erf", "sin", "cos", "atan"]
CALLS = [f"{name}(@)" for name in [*UNARY, "rsqrt", "tan"]] + ["pow(@, e)", "pow(@, 2)"]


@pytest.mark.parametrize("element", ["f16", "bf16", "f32", "f64"])
def test_a_function_has_one_value_in_lanes_in_scalars_and_in_constants(element: str) -> None:
    """X[i, j] and Row[i] are equal, but only the first varies between lanes. Their first rows hold the literal."""
    literal = f"{element}(1.25)"
    lines = [f"e = {element}(exponent)"]
    for number, call in enumerate(CALLS):
        lanes, scalar, constant = (call.replace("@", x) for x in (f"{element}(X[i, j])", f"{element}(Row[i])", literal))
        lines.append(f"Y{number}[i, j] = {lanes} == {scalar} && {lanes.replace(', 2)', ', two)')} == {scalar}")
        lines[-1] += f" && (i > 0 || {lanes} == {constant})"
    outputs = ", ".join(f"Y{number}: i1[m, n]" for number in range(len(CALLS)))
    head = f"def f(exponent: f64, square: f64, X: f64[m, n], Row: f64[m], {outputs}) {{\ntwo = {element}(square)\n"
    row = np.concatenate([[1.25], RNG.uniform(0.01, 8, 300)])
    results = sair.compile(head + "\n".join(lines) + "\n}", threads=1)(1.7, 2, np.repeat(row[:, None], 37, 1), row)
    assert [call for call, agrees in zip(CALLS, results, strict=True) if not agrees.all()] == []


def test_a_scalar_root_takes_the_instruction_of_a_vector(tmp_path: Any) -> None:
    command("compile", "-", "-o", tmp_path / "f.s", *AVX512, input="def f(x: f32) -> f32 { return rsqrt(x) }")
    assert "vrsqrt14ps" in (tmp_path / "f.s").read_text()


@pytest.mark.parametrize(("element", "dtype"), [("f16", np.float16), ("f32", np.float32), ("f64", np.float64)])
def test_quotients_are_correctly_rounded(element: str, dtype: Any) -> None:
    info = np.finfo(dtype)
    exponents = RNG.integers(info.minexp - info.nmant, info.maxexp - 1, 150)
    special = [0, 49, info.smallest_subnormal, info.tiny, info.max, np.inf, np.nan]
    sizes = np.concatenate([np.ldexp(1 + RNG.random(150), exponents), special]).astype(dtype)
    values = np.concatenate([sizes, -sizes])
    kernel = sair.compile(f"def f(X: {element}[n], Q: {element}[n, n]) {{ Q[i, j] = X[j] / X[i] }}")
    with np.errstate(all="ignore"):
        np.testing.assert_array_equal(kernel(values), values / values[:, None])


CONVERSION = """
func.func @main(%X: memref<?xf64>, %Y: memref<{count}x?xi64>) {{
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %n = memref.dim %X, %c0 : memref<?xf64>
  scf.for %i = %c0 to %n step %c1 {{
    %wide = memref.load %X[%i] : memref<?xf64>
    %x = arith.{narrowing} %wide : f64 to {element}
    {body}
  }} {{sair.vectorize = {lanes}}}
  func.return
}}
"""
INTEGERS = [(bits, sign) for bits in (1, 8, 16, 32, 64) for sign in "su"]


def conversions(element: str, lanes: int) -> str:
    lines = []
    for row, (bits, sign) in enumerate(INTEGERS):
        widening = f"ext{sign}i" if bits < 64 else "bitcast"
        lines += [
            f"%y{row} = arith.fpto{sign}i %x : {element} to i{bits}",
            f"%z{row} = arith.{widening} %y{row} : i{bits} to i64",
            f"%at{row} = arith.constant {row} : index",
            f"memref.store %z{row}, %Y[%at{row}, %i] : memref<{len(INTEGERS)}x?xi64>",
        ]
    narrowing = "bitcast" if element == "f64" else "truncf"
    body = "\n".join(lines)
    return CONVERSION.format(count=len(INTEGERS), narrowing=narrowing, element=element, body=body, lanes=lanes)


def saturated(value: float, bits: int, sign: str) -> int:
    least = -(2 ** (bits - 1)) if sign == "s" else 0
    return 0 if np.isnan(value) else int(min(max(value, least), least + 2**bits - 1))


@pytest.mark.parametrize("options", [{}, {"fp": "strict"}, {"engine": "interpreter"}], ids=str)
@pytest.mark.parametrize("lanes", [1, 8])
@pytest.mark.parametrize(("element", "dtype"), [("f16", np.float16), ("f32", np.float32), ("f64", np.float64)])
def test_a_conversion_saturates(element: str, dtype: Any, lanes: int, options: Any) -> None:
    with np.errstate(over="ignore"):
        limits = np.ldexp(1.0, [0, 1, 7, 8, 15, 16, 31, 32, 63, 64]).astype(dtype)
        sizes = [limits, np.nextafter(limits, dtype(0)), np.nextafter(limits, dtype(np.inf)), [0, 2.7, np.inf, np.nan]]
    values = np.concatenate(sizes).astype(dtype).astype(np.float64)
    values = np.concatenate([values, -values])
    got = np.zeros((len(INTEGERS), len(values)), np.int64)
    sair.compile(conversions(element, lanes), **options)(values, got)
    for row, (bits, sign) in zip(got, INTEGERS, strict=True):
        assert row.view(np.int64 if sign == "s" else np.uint64).tolist() == [
            saturated(value, bits, sign) for value in values.tolist()
        ]


@pytest.mark.parametrize("integer", ["i8", "i32"])
def test_a_conversion_stays_in_vectors(integer: str, tmp_path: Any) -> None:
    kernel = f"def f(X: f32[1024], Y: {integer}[1024]) {{ Y[i] = {integer}(X[i]) }}"
    command("compile", "-", "-o", tmp_path / "f.s", *AVX2, input=kernel)
    assembly = (tmp_path / "f.s").read_text()
    assert "vcvttps2dq" in assembly
    assert "vcvttss2si" not in assembly
