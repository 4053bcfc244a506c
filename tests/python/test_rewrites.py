"""Kernels whose axes merge, whose narrow operands are paired, and whose functions of broadcast values are lifted."""

import ml_dtypes
import numpy as np
import pytest
from harness import sair as command

import sair


def whole_numbers(*shape, dtype=np.float32, most=5):
    least = 0 if np.dtype(dtype).kind == "u" else -most
    return np.random.default_rng(shape).integers(least, most, shape).astype(dtype)


def scheduled(text, *options):
    return command("opt", "-", "--sair-auto-schedule", *options, input=text).stdout


PIXELS = "def f(X: f32[h, w, 3], Y: f32[m, n, 3]) { Y[i, j, c] = X[i + 1, j, c] - X[i, j + 2, c] }"


def test_the_channels_of_a_pixel_are_more_columns():
    kernel = sair.compile(PIXELS)
    for m, n in (0, 4), (3, 0), (1, 1), (5, 37):
        X, Y = whole_numbers(m + 2, n + 3, 3), np.zeros((m, n, 3), np.float32)
        kernel(X, Y)
        np.testing.assert_array_equal(Y, X[1 : m + 1, :n] - X[:m, 2 : n + 2])
    assert "for jc in 0..3 * n" in kernel.explain()


def test_a_merged_axis_keeps_the_message_about_its_part():
    with pytest.raises(sair.Error, match="X has 5 entries along dimension 1, but is indexed at 5"):
        sair.compile(PIXELS)(whole_numbers(9, 5, 3), np.zeros((4, 4, 3), np.float32))


@pytest.mark.parametrize(
    ("statement", "shape", "merges"),
    [
        ("Y[i, j, k] = X[i, j, k] + 1", "a, b, c", True),
        ("Y[k, i, j] = X[i, j, k] + 1", "c, a, b", True),
        ("Y[i, k, j] = X[i, j, k] + 1", "a, c, b", False),
        ("Y[i, j in 0..b - 1, k] = X[i, j, k] + f32(k)", "a, b, c", False),
        ("Y[i, j, k] = X[i, j, k] + (X[i, j - 1, k] else 0)", "a, b, c", False),
    ],
)
def test_axes_merge_only_where_every_array_agrees(statement, shape, merges):
    text = f"def f(X: f32[a, b, c], Y: f32[{shape}]) {{ {statement} }}"
    assert ("collapse_shape" in scheduled(text)) == merges
    X = whole_numbers(4, 5, 6)
    np.testing.assert_array_equal(sair.compile(text)(X), sair.compile(text, engine="interpreter")(X))


def test_a_view_with_gaps_does_not_merge():
    kernel = sair.compile("def f(X: f32[a, b, c], Y: f32[c]) { Y[k] = sum[i, j](X[i, j, k]) }")
    X = whole_numbers(6, 9, 20)
    for view in X, X[:, :7], X[::2], X.transpose(1, 0, 2):
        np.testing.assert_array_equal(kernel(view), view.sum((0, 1)))


@pytest.mark.parametrize("layout", ["k, n", "n, k"])
@pytest.mark.parametrize(("left", "right", "most"), [("u8", "i8", 128), ("i16", "i16", 32768)])
def test_a_narrow_product_is_exact_at_any_depth(left, right, most, layout):
    kernel = sair.compile(f"""def f(A: {left}[m, k], B: {right}[{layout}], C: i32[m, n]) {{
      C[i, j] = sum[l](i32(A[i, l]) * i32(B[{"l, j" if layout == "k, n" else "j, l"}])) }}""")
    dtypes = {"u8": np.uint8, "i8": np.int8, "i16": np.int16}
    for depth in 0, 1, 129, 130:
        A = whole_numbers(130, depth, dtype=dtypes[left], most=most)
        B = whole_numbers(depth, 139, dtype=dtypes[right], most=most)
        A[:, :2], B[:2] = np.iinfo(A.dtype).min, np.iinfo(B.dtype).min
        want = (A.astype(np.int64) @ B).astype(np.int32)
        np.testing.assert_array_equal(kernel(A, B if layout == "k, n" else B.T.copy()), want)


def product(element, wide):
    return f"""def f(A: {element}[m, k], B: {element}[k, n], C: {wide}[m, n]) {{
      C[i, j] = sum[l]({wide}(A[i, l]) * {wide}(B[l, j])) }}"""


@pytest.mark.parametrize(
    ("element", "wide", "cpu", "instruction"),
    [
        ("i8", "i32", "haswell", "vpmaddwd"),
        ("i16", "i32", "znver4", "vpdpwssd"),
        ("bf16", "f32", "znver4", "vdpbf16ps"),
    ],
)
def test_a_narrow_product_takes_the_dot_instruction(element, wide, cpu, instruction, scratch):
    command("compile", "-", "--target=x86_64-linux-gnu", f"--cpu={cpu}", "-o", "f.s", input=product(element, wide))
    with open("f.s") as assembly:
        assert assembly.read().count(instruction) >= 12


@pytest.mark.parametrize("scale", [1, 2.0**-70])
def test_tiny_bf16_numbers_do_not_reach_the_dot_instruction(scale):
    text = scheduled(product("bf16", "f32"), "--target=x86_64-linux-gnu", "--cpu=znver4")
    A, B = ((whole_numbers(*shape) * scale).astype(ml_dtypes.bfloat16) for shape in ((9, 33), (33, 70)))
    want = A.astype(np.float64) @ B.astype(np.float64)
    np.testing.assert_array_equal(sair.compile(text)(A, B, np.zeros((9, 70), np.float32)), want)

    # Only the version with pairs shifts, so spoiling that shows which one ran.
    spoiled = sair.compile(text.replace("arith.shrui", "arith.shli"))(A, B, np.zeros((9, 70), np.float32))
    assert np.array_equal(spoiled, want) == (scale != 1)


def test_a_function_of_a_broadcast_value_is_computed_once():
    kernel = sair.compile("def f(X: f32[m, n], R: f32[n], Y: f32[m, n]) { Y[i, j] = X[i, j] * exp(R[j]) + R[j] }")
    X, R = whole_numbers(300, 50), whole_numbers(50)
    np.testing.assert_allclose(kernel(X, R), X * np.exp(R) + R, rtol=1e-5, atol=1e-5)
    assert not any("exp(" in line and "X[" in line for line in kernel.explain().splitlines())
    assert kernel(X[:0], R).shape == (0, 50)


@pytest.mark.parametrize("threads", [1, 2])
def test_sparse_rows_of_any_length_need_no_array_of_bounds(threads):
    kernel = sair.compile(
        """def f(Starts: i32[r], Columns: i32[z], X: f32[k], Y: f32[m]) {
          Y[i] = sum[p in index(Starts[i])..index(Starts[i + 1])](X[index(Columns[p])]) }""",
        threads=threads,
    )
    for lengths in [0, 3, 1, 0] * 500 + [700], [37, 0, 64, 5, 1100]:
        Starts = np.cumsum([0, *lengths]).astype(np.int32)
        Columns, X = (np.arange(Starts[-1], dtype=np.int32) * 7) % 11, whole_numbers(11)
        Y = np.ones(len(lengths), np.float32)
        kernel(Starts, Columns, X, Y)
        np.testing.assert_array_equal(Y, np.diff(np.cumsum([0, *X[Columns]])[Starts]))
        assert "index[m]" not in kernel.explain()
        Columns[-1] = 11
        with pytest.raises(sair.Error, match="indexed at 11"):
            kernel(Starts, Columns, X, Y)


@pytest.mark.parametrize("element", ["f32", "f64"])
@pytest.mark.parametrize("length", [7, 24, 74, 1000])
@pytest.mark.parametrize("along_rows", [True, False])
def test_a_long_maximum_keeps_nans_and_the_signs_of_zeros(element: str, length: int, along_rows: bool) -> None:
    lines = np.full((4 * length, length), -0.0, element.replace("f", "float"))
    for kind, value in enumerate([0.0, np.nan, -np.nan, -1]):
        np.fill_diagonal(lines[kind * length :], value)
    element_at = "X[i, j]" if along_rows else "X[j, i]"
    text = f"def main(X: {element}[m, n], Y: {element}[k]) {{ Y[i] = max[j]({element_at}) }}"
    y = np.ones(len(lines), lines.dtype)
    sair.compile(text)(lines if along_rows else lines.T.copy(), y)
    np.testing.assert_array_equal(y, np.repeat([0, np.nan, np.nan, 0], length))
    assert not np.signbit(y[:length]).any()
    assert np.signbit(y[-length:]).all()
