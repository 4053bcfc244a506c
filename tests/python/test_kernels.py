"""The Python package: what a kernel takes, returns and refuses."""

import array
import doctest
import itertools
import multiprocessing
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt
import pytest
from harness import PYTHON, ROOT, execute
from harness import sair as command
from numpy.lib.stride_tricks import as_strided
from numpy.testing import assert_array_equal

import sair

Array = npt.NDArray[Any]
MATMUL = ROOT / "examples/matmul.ix"
A, B = np.arange(12, dtype=np.float32).reshape(3, 4), np.arange(20, dtype=np.float32).reshape(4, 5)
SPLIT = "def split(X: i32[n], Low: i32[n], High: i32[n]) {\n Low[i] = X[i] % 10\n High[i] = X[i] / 10\n}"
# Sets one flag and waits for another, which Python sets on seeing the first.
WAIT = """func.func @wait(%flags: memref<2xi8>) {
  %first = arith.constant 0 : index
  %second = arith.constant 1 : index
  %set = arith.constant 1 : i8
  memref.store %set, %flags[%first] : memref<2xi8>
  scf.while : () -> () {
    %flag = memref.load %flags[%second] : memref<2xi8>
    %waiting = arith.cmpi ne, %flag, %set : i8
    scf.condition(%waiting)
  } do { scf.yield }
  return
}"""


@pytest.fixture(scope="module", params=["jit", "interpreter"])
def matmul(request: pytest.FixtureRequest) -> sair.Kernel:
    return sair.compile(MATMUL, engine=request.param)


class Tensor:
    """Offers only DLPack."""

    def __init__(self, values: Array) -> None:
        self.__dlpack__ = values.__dlpack__


class OldTensor:
    def __init__(self, values: Array) -> None:
        self.__dlpack__ = lambda stream=None: values.__dlpack__()


class UnwillingTensor:
    def __dlpack__(self, **_: object) -> object:
        raise BufferError("it needs a gradient")


def misaligned(values: Array) -> Array:
    return np.frombuffer(bytearray(b"\0" + values.tobytes()), values.dtype, offset=1).reshape(values.shape)


def reversed_in_memory(values: Array) -> Array:
    return values[::-1, ::-1].copy()[::-1, ::-1]


def spread(values: Array) -> Array:
    return np.repeat(values, 2, axis=1)[:, ::2]


LAYOUTS = [np.copy, np.asfortranarray, misaligned, reversed_in_memory, spread]


def test_the_example_in_the_docstring_works() -> None:
    assert doctest.testmod(sair) == (0, 3)


def test_an_output_is_allocated_or_passed(matmul: sair.Kernel) -> None:
    assert_array_equal(matmul(A, B), A @ B, strict=True)
    assert_array_equal(matmul(B=B, A=A, C=None), A @ B)
    assert matmul(A[:0], B).shape == (0, 5)
    product = np.ones((3, 5), np.float32)
    assert matmul(A, B, C=product) is product
    assert_array_equal(product, A @ B)


@pytest.mark.parametrize("wrap", [lambda values: values, memoryview, Tensor, OldTensor])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_any_layout_is_read_and_written(matmul: sair.Kernel, layout: Any, wrap: Any) -> None:
    product = layout(np.zeros((3, 5), np.float32))
    matmul(wrap(layout(A)), wrap(layout(B)), wrap(product))
    assert_array_equal(product, A @ B)


def test_an_input_may_be_broadcast_byte_swapped_or_no_numpy_array(matmul: sair.Kernel) -> None:
    rows = np.broadcast_to(A[0], A.shape)
    assert_array_equal(matmul(rows, B.astype(">f4")), rows @ B)
    total = sair.compile("def total(X: f64[n]) -> f64 {\n t = sum[i](X[i])\n return t\n}")
    assert total(array.array("d", [1, 2])) == total([1.0, 2.0]) == 3


@pytest.mark.parametrize(
    ("layout", "view", "is_copied"),
    [
        ("", np.s_[:, :], False),
        ("", np.s_[:, :2], True),
        (", strided<[?, 1], offset: ?>", np.s_[1:, :2], False),
        (", strided<[?, 1], offset: ?>", np.s_[:, ::2], True),
        (", strided<[?, ?], offset: ?>", np.s_[::-1, ::2], False),
        (", strided<[1, ?]>", np.s_[:, :], True),
    ],
)
def test_an_array_is_copied_only_if_its_type_demands_it(layout: str, view: Any, is_copied: bool) -> None:
    kind = f"memref<?x?xf32{layout}>"
    peek = sair.compile(f"""func.func @peek(%X: {kind}, %i: index) -> (index, f32) {{
      %address = memref.extract_aligned_pointer_as_index %X : {kind} -> index
      %x = memref.load %X[%i, %i] : {kind}
      return %address, %x : index, f32
    }}""")
    address, element = peek(A[view], 1)
    assert element == A[view][1, 1]
    assert (address != A[view].ctypes.data) == is_copied


def test_a_large_array_is_copied_whole() -> None:
    values = np.arange(3 * 1001 * 999, dtype=float).reshape(1, 3, 1001, 999)[..., ::-1]
    copy = copier("memref<?x?x?x?xf64>", "memref<?x?x?x?xf64>")
    assert np.array_equal(copy(values, np.zeros(values.shape, order="F")), values)


def test_an_input_that_overlaps_the_output_is_read_first(matmul: sair.Kernel) -> None:
    square = B[:, :4].copy()
    want = square @ square
    assert_array_equal(matmul(square, square, square), want)


def test_outputs_may_interleave_but_not_overlap() -> None:
    split, digits = sair.compile(SPLIT), np.zeros((2, 2), np.int32)
    split(np.array([12, 34], np.int32), digits[:, 1], digits[:, 0])
    assert digits.tolist() == [[1, 2], [3, 4]]
    with pytest.raises(sair.Error, match="the outputs 'Low' and 'High' overlap"):
        split(np.array([12, 34], np.int32), digits[:, 1], digits[0])


def copier(source: str, target: str) -> sair.Kernel:
    return sair.compile(f"""func.func @copy(%From: {source}, %To: {target}) {{
      memref.copy %From, %To : {source} to {target}
      return
    }}""")


@pytest.mark.parametrize("layout", ["", ", strided<[?, ?]>"])
def test_an_output_may_be_woven_but_not_overlap_itself(layout: str) -> None:
    copy, room = copier("memref<?x?xf32>", f"memref<?x?xf32{layout}>"), np.zeros(32, np.float32)
    assert_array_equal(copy(A, as_strided(room, A.shape, (16, 12))), A)
    for strides in [(0, 4), (4, 4), (12, 4), (16, 2)]:
        with pytest.raises(sair.Error, match="elements of the output 'To' overlap one another"):
            copy(A, as_strided(room, A.shape, strides))


def test_an_array_must_fit_the_strides_of_its_type() -> None:
    plain, narrow = "memref<?x?xf32>", "memref<?x?xf32, strided<[2, 1]>>"
    read, write = copier(narrow, plain), copier(plain, narrow)
    windows = as_strided(A, A.shape, (8, 4)).copy()
    assert_array_equal(read(windows), windows)
    assert_array_equal(write(A[:, :2]), A[:, :2])
    for kernel in (read, write):
        with pytest.raises(sair.Error, match="is 3x4xf32, whose elements would overlap in"):
            kernel(A)


def test_a_float_may_be_rounded_but_must_fit() -> None:
    same = sair.compile("func.func @same(%x: f16) -> f16 { return %x : f16 }")
    assert (same(0.1), same(65504), same(-np.inf)) == (np.float16(0.1), 65504, -np.inf)
    with pytest.raises(sair.Error, match="argument 'x' is 70000, which does not fit f16"):
        same(70000)


def test_a_shape_follows_from_an_integer_as_the_function_reads_it() -> None:
    ones = sair.compile("def ones(n: i8, Y: f32[m]) { Y[i in 0..n] = 1 }")
    assert (ones(3).size, ones(-1).size) == (3, 0)


def test_outputs_come_before_results() -> None:
    text = "def f(X: f32[n], by: f32, Y: f32[n]) -> f32 {\n Y[i] = by * X[i]\n t = max[i](Y[i])\n return t\n}"
    scaled, largest = sair.compile(text)(A[0], 2)
    assert (scaled.tolist(), largest, type(largest)) == ([0, 2, 4, 6], 6, np.float32)
    assert sair.compile("func.func @nothing() { return }")() is None


def test_a_tensor_result_is_a_new_array() -> None:
    kernel = sair.compile("func.func @f(%x: tensor<?x4xf32>) -> tensor<?x4xf32> { return %x : tensor<?x4xf32> }")
    result = kernel(A)
    assert_array_equal(result, A, strict=True)
    assert result.flags.writeable and not np.shares_memory(result, A)


@pytest.mark.parametrize("engine", ["jit", "interpreter"])
def test_memref_results_that_share_memory_are_separate_arrays(engine: Any) -> None:
    kind = "memref<2xf32>"
    text = f"""func.func @f(%given: {kind}) -> ({kind}, {kind}, {kind}) {{
      %new = memref.alloc() : {kind}
      memref.copy %given, %new : {kind} to {kind}
      return %new, %new, %given : {kind}, {kind}, {kind}
    }}"""
    given = np.array([1, 0, 2], np.float32)[::2]
    results = sair.compile(text, engine=engine)(given)
    assert [result.tolist() for result in results] == [[1, 2]] * 3
    assert not any(np.shares_memory(*pair) for pair in itertools.combinations([given, *results], 2))


@pytest.mark.parametrize("engine", ["jit", "interpreter"])
@pytest.mark.parametrize(
    "kind", ["memref<*xf32>", "memref<3x4xf32, strided<[9, 2], offset: 5>>", "memref<3x4xf32, strided<[-4, ?]>>"]
)
def test_an_array_is_laid_out_as_its_type_says(kind: str, engine: Any) -> None:
    plain = "memref<?x?xf32, strided<[?, ?], offset: ?>>"
    text = f"""func.func @f(%From: {kind}, %To: {kind}) {{
      %from = memref.cast %From : {kind} to {plain}
      %to = memref.cast %To : {kind} to {plain}
      memref.copy %from, %to : {plain} to {plain}
      return
    }}"""
    assert_array_equal(sair.compile(text, engine=engine)(A, np.zeros_like(A)), A)


def test_a_shape_follows_from_linalg_and_from_arithmetic() -> None:
    linalg = sair.compile("""func.func @f(%A: memref<?x?xf32>, %B: memref<?x?xf32>, %C: memref<?x?xf32>) {
      linalg.matmul ins(%A, %B : memref<?x?xf32>, memref<?x?xf32>) outs(%C : memref<?x?xf32>)
      return
    }""")
    assert_array_equal(linalg(A, B), A @ B)
    differences = sair.compile("def f(X: f32[n], D: f32[m]) { D[i in 0..n - 1] = X[i + 1] - X[i] }")
    assert differences(A[0]).tolist() == [1, 1, 1]
    with pytest.raises(sair.Error, match="'Y' is missing, and its size along dimension 0 does not follow"):
        sair.compile("def f(x: f32, Y: f32[n]) { Y[i] = x }")(1)


@pytest.mark.parametrize(
    ("positional", "named", "message"),
    [
        ((A.astype(float), B), {}, "argument 'A' is f64[3, 4], expected f32[m, k]"),
        ((A.astype(complex), B), {}, "argument 'A' is c128[3, 4], expected f32[m, k]"),
        ((A[0], B), {}, "argument 'A' is f32[4]"),
        ((1.5, B), {}, "argument 'A' is f64"),
        (("text", B), {}, "argument 'A' is str"),
        (([[1], [1, 2]], B), {}, "argument 'A' is no array"),
        ((10**400, B), {}, "argument 'A' is int"),
        ((UnwillingTensor(), B), {}, "argument 'A' does not share its memory: it needs a gradient"),
        ((A, A), {}, "B has 3 rows"),
        ((A,), {}, "argument 'B' is missing"),
        ((A, B, None, None), {}, "takes 3 arguments, but got 4"),
        ((A, B), {"A": A}, "argument 'A' is given twice"),
        ((A, B), {"D": A}, "has no argument 'D'"),
        ((A, B, np.broadcast_to(A[0, 0], (3, 5))), {}, "argument 'C' is an output, but is read-only"),
        ((A, B, Tensor(np.broadcast_to(A[0, 0], (3, 5)))), {}, "argument 'C' is an output, but is read-only"),
        ((A, B, np.zeros((3, 5), ">f4")), {}, "argument 'C' is an output"),
    ],
)
def test_a_refusal_names_the_argument(
    matmul: sair.Kernel, positional: tuple[object, ...], named: dict[str, object], message: str
) -> None:
    with pytest.raises(sair.Error) as refusal:
        matmul(*positional, **named)
    assert message in str(refusal.value)


@pytest.mark.parametrize(
    "options",
    [{"threads": 0}, {"threads": None}, {"fp": "fast"}, {"entry": "other"}]
    + [{"sizes": sizes} for sizes in ({"A": [3]}, {"A": [3, -1]}, {"A": [3, 2**70]}, {"A": A}, {"Z": 3})],
)
def test_wrong_options_are_refused(options: dict[str, Any]) -> None:
    with pytest.raises(sair.Error):
        sair.compile(MATMUL, **options)


def test_a_refused_program_gets_the_commands_message(tmp_path: Path) -> None:
    path = tmp_path / "wröng.ix"
    with pytest.raises(sair.Error, match="cannot read"):
        sair.compile(str(path))
    path.write_text("def f(Y: f32[n]) { Y[i] = X[i] }")
    with pytest.raises(sair.Error) as refusal:
        sair.compile(str(path))
    assert f"{refusal.value}\n" == command("opt", path, status=1).stderr


def test_explain_is_the_commands() -> None:
    kernel = sair.compile(MATMUL, sizes={"m": 300, "k": 7, "n": 90})
    assert kernel.explain() == command("explain", MATMUL, "A=zeros:300x7", "B=zeros:7x90", "C=zeros:300x90").stdout
    assert kernel.explain(dot=True).startswith("digraph")


def test_a_kernel_shows_its_signature(matmul: sair.Kernel) -> None:
    assert matmul.arguments[2] == ("C", "f32[m, n]", True)
    assert repr(matmul) == "<sair.Kernel matmul(A: f32[m, k], B: f32[k, n], C: f32[m, n])>"


@pytest.mark.parametrize("wrap", [lambda values: values, Tensor, np.ndarray.tolist])
def test_a_call_keeps_no_reference(wrap: Any) -> None:
    copy, values = sair.compile("def copy(X: f64[n], Y: f64[n]) { Y[i] = X[i] }"), np.ones(3)
    references = [weakref.ref(values), weakref.ref(copy(wrap(values))), weakref.ref(copy)]
    with pytest.raises(sair.Error):
        copy(wrap(values), np.zeros(2))
    del values, copy
    assert [reference() for reference in references] == [None] * 3


def test_a_call_lets_other_threads_run() -> None:
    flags = np.zeros(2, np.int8)
    thread = threading.Thread(target=sair.compile(WAIT, engine="interpreter"), args=[flags])
    thread.start()
    while not flags[0]:
        assert thread.is_alive()
    flags[1] = 1
    thread.join()


def test_threads_compile_and_call_at_once(matmul: sair.Kernel) -> None:
    def work(number: int) -> bool:
        own = sair.compile(f"def add(X: f32[m, n], Y: f32[m, n]) {{ Y[i, j] = X[i, j] + {number} }}")
        return all(np.array_equal(matmul(own(A), B), (A + number) @ B) for _ in range(50))

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(work, range(12)))


@pytest.mark.filterwarnings("ignore:.*multi-threaded:DeprecationWarning")
def test_a_forked_child_can_use_threads_after_its_parent() -> None:
    kernel, ones = sair.compile(MATMUL, threads=2), np.ones((500, 500), np.float32)
    kernel(ones, ones)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert_array_equal(pool.apply_async(kernel, (ones, ones)).get(60), 500 * ones)


def test_it_works_beside_another_llvm_and_openmp() -> None:
    script = f"""
import ctypes
for name in ("libLLVM-19.so", "libomp.so.5", "libgomp.so.1"):
    ctypes.CDLL(name, ctypes.RTLD_GLOBAL)
import numpy as np, sair
print(sair.compile({str(MATMUL)!r}, threads=2)(*[np.ones((500, 500), np.float32)] * 2).min())"""
    assert execute(*PYTHON, "-c", script).stdout == "500.0\n"


def test_the_dask_example_runs_on_a_local_cluster(tmp_path: Path) -> None:
    assert "400000 of 400000" in execute(*PYTHON, ROOT / "examples/nearest_on_dask.py", cwd=tmp_path).stdout
