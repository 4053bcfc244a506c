"""Reductions whose operands are packed as expressions, whose windows are padded, and whose triangles are tiled."""

import numpy as np
import pytest

import sair

TRIANGLES = {
    "lower": ("j in 0..i + 1", lambda i, j: j <= i),
    "strictly lower": ("j in 0..i", lambda i, j: j < i),
    "upper": ("j in i..n", lambda i, j: j >= i),
    "strictly upper": ("j in i + 1..n", lambda i, j: j > i),
}
# Rows, columns and depth: empty, less than a tile, ragged, and more than a block.
SIZES = [(0, 3, 5), (4, 0, 2), (3, 5, 0), (1, 1, 1), (7, 18, 5), (45, 70, 33), (131, 97, 420)]


def whole_numbers(*shape, dtype=np.float32):
    """Sums of their products are exact, in any order."""
    return np.random.default_rng(shape).integers(0 if np.dtype(dtype).kind == "u" else -4, 5, shape).astype(dtype)


@pytest.mark.parametrize("name", TRIANGLES)
def test_a_product_reads_nothing_of_the_other_triangle(name):
    bounds, is_inside = TRIANGLES[name]
    kernel = sair.compile(
        f"def f(A: f32[n, n], B: f32[n, m], C: f32[n, m]) {{ C[i, c] = sum[{bounds}](A[i, j] * B[j, c]) }}"
    )
    for n, m, _ in SIZES:
        A, B, inside = whole_numbers(n, n), whole_numbers(n, m), np.fromfunction(is_inside, (n, n))
        np.testing.assert_array_equal(kernel(np.where(inside, A, np.float32("nan")), B), (A * inside) @ B)


def test_an_infinity_reaches_only_the_rows_that_read_it():
    kernel = sair.compile(
        "def f(A: f32[n, n], B: f32[n, m], C: f32[n, m]) { C[i, c] = sum[j in 0..i + 1](A[i, j] * B[j, c]) }"
    )
    A, B = np.ones((90, 90), np.float32), np.ones((90, 64), np.float32)
    B[41] = np.inf
    np.testing.assert_array_equal(kernel(A, B), np.cumsum(B, axis=0))


@pytest.mark.parametrize("name", TRIANGLES)
def test_a_triangular_output_keeps_its_other_half(name):
    bounds, is_inside = TRIANGLES[name]
    kernel = sair.compile(f"def f(A: f32[n, k], C: f32[n, n]) {{ C[i, {bounds}] = sum[l](A[i, l] * A[j, l]) }}")
    for n, _, k in SIZES:
        A, C = whole_numbers(n, k), np.full((n, n), 0.5, np.float32)
        kernel(A, C)
        np.testing.assert_array_equal(C, np.where(np.fromfunction(is_inside, (n, n)), A @ A.T, 0.5))


def test_nothing_is_read_or_divided_for_an_empty_row():
    kernel = sair.compile("""
        def f(A: i32[n, k], C: i32[n, n]) {
          C[i, j in 0..i] = sum[l](A[i - 1, l] * A[j, l] + i32(1000 / (i - j))) / i32(i - j)
        }""")
    A, C = whole_numbers(70, 40, dtype=np.int32) + 4, np.zeros((70, 70), np.int32)
    kernel(A, C)
    i, j = np.tril_indices(70, -1)
    np.testing.assert_array_equal(C[i, j], ((A @ A.T)[i - 1, j] + 40 * (1000 // (i - j))) // (i - j))


def test_a_symmetric_operand_is_read_from_one_half():
    kernel = sair.compile(
        "def f(A: f64[n, n], B: f64[n, m], C: f64[n, m]) { C[i, j] = sum[k](A[max(i, k), min(i, k)] * B[k, j]) }"
    )
    for n, m, _ in SIZES:
        A, B = np.tril(whole_numbers(n, n, dtype=np.float64)), whole_numbers(n, m, dtype=np.float64)
        stored = np.where(np.tri(n, dtype=bool), A, np.nan)
        np.testing.assert_array_equal(kernel(stored, B), (A + np.tril(A, -1).T) @ B)
    assert ".packed" in kernel.explain()


@pytest.mark.parametrize(("name", "dtype"), [("u8", np.uint8), ("i8", np.int8), ("i16", np.int16)])
def test_narrow_operands_with_zero_points(name, dtype):
    kernel = sair.compile(
        f"def f(A: {name}[m, k], B: {name}[n, k], C: i32[m, n]) {{ "
        "C[i, j] = sum[l]((i32(A[i, l]) - 3) * i32(B[j, l])) }"
    )
    limits, random = np.iinfo(dtype), np.random.default_rng(1)
    for m, n, k in SIZES:
        A, B = (random.integers(limits.min, limits.max, (rows, k), dtype, endpoint=True) for rows in (m, n))
        np.testing.assert_array_equal(kernel(A, B), (A.astype(np.int32) - 3) @ B.astype(np.int32).T)


def test_a_gathered_operand_is_checked_only_if_the_product_has_points():
    kernel = sair.compile(
        "def f(T: f32[v, k], P: i32[m], B: f32[k, n], C: f32[m, n]) { C[i, j] = sum[l](T[P[i], l] * B[l, j]) }"
    )
    T, P, B = whole_numbers(9, 150), np.arange(100, dtype=np.int32) % 9, whole_numbers(150, 200)
    np.testing.assert_array_equal(kernel(T, P, B), T[P] @ B)
    P[77] = 9
    with pytest.raises(sair.Error):
        kernel(T, P, B)
    assert kernel(T, P, B[:, :0]).shape == (100, 0)


@pytest.mark.parametrize(("taps", "stride"), [(3, 1), (3, 2), (5, 2), (2, 3)])
def test_padded_windows(taps, stride):
    pad = taps // 2
    kernel = sair.compile(f"""
        def f(X: f32[nc, h, w], W: f32[no, nc, {taps}, {taps}], Y: f32[no, ny, nx]) {{
          Y[o, y, x] = sum[c, r, s]((X[c, {stride} * y + r - {pad}, {stride} * x + s - {pad}] else 2) * W[o, c, r, s])
        }}""")
    for channels, filters, height, width in [
        (0, 3, 4, 4),
        (2, 0, 4, 4),
        (1, 1, 2, 2),
        (5, 19, 9, 23),
        (24, 40, 14, 14),
    ]:
        X, W = whole_numbers(channels, height, width), whole_numbers(filters, channels, taps, taps)
        padded = np.pad(X, [(0, 0), (pad, pad), (pad, pad)], constant_values=2)
        windows = np.lib.stride_tricks.sliding_window_view(padded, (taps, taps), (1, 2))[:, ::stride, ::stride]
        expected = np.einsum("cyxrs,ocrs->oyx", windows, W)
        Y = np.empty_like(expected, order="C")
        kernel(X, W, Y)
        np.testing.assert_array_equal(Y, expected)
