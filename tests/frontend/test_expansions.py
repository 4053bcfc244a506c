"""The ops that Debian's MLIR does not know or cannot lower, against NumPy, in both engines."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pytest

import sair

Compile = Callable[[str], Any]
RANDOM = np.random.default_rng(0)


@pytest.fixture(params=["jit", "interpreter"])
def build(request: pytest.FixtureRequest) -> Compile:
    return lambda text: sair.compile(text, engine=request.param)


def whole(*shape: int, dtype: Any = np.float32) -> Any:
    return RANDOM.integers(-9, 10, shape).astype(dtype)


def shaped(kind: str, shape: Any, element: str) -> str:
    return f"{kind}<{''.join(f'{size}x' for size in shape)}{element}>"


def function(arguments: dict[str, str], results: list[str], body: str) -> str:
    """`body` defines the results as `%r`."""
    names = ", ".join(f"%r#{i}" for i in range(len(results)))
    listed = ", ".join(f"%{name}: {kind}" for name, kind in arguments.items())
    return f"func.func @f({listed}) -> ({', '.join(results)}) {{\n{body}\nreturn {names} : {', '.join(results)}\n}}"


def on_vectors(arguments: dict[str, tuple[Any, str]], result: tuple[Any, str], body: str) -> str:
    """`body` makes the vector `%v` from vectors; the function takes and gives tensors."""
    lines = ["%c0 = arith.constant 0 : index"]
    for name, (shape, element) in arguments.items():
        lines += [
            f"%{name}.pad = arith.constant {'0.0' if element[0] == 'f' else '0'} : {element}",
            f"%{name} = vector.transfer_read %{name}.in[{', '.join(['%c0'] * len(shape))}], %{name}.pad"
            f" : {shaped('tensor', shape, element)}, {shaped('vector', shape, element)}",
        ]
    tensor, zeros = shaped("tensor", *result), ", ".join(["%c0"] * len(result[0]))
    lines += [body, f"%out = tensor.empty() : {tensor}"]
    lines += [f"%r = vector.transfer_write %v, %out[{zeros}] : {shaped('vector', *result)}, {tensor}"]
    tensors = {f"{name}.in": shaped("tensor", *kind) for name, kind in arguments.items()}
    return function(tensors, [tensor], "\n".join(lines))


@pytest.mark.parametrize("depth", [3, 40])
@pytest.mark.parametrize(("kind", "fold"), [("add", np.add), ("maxsi", np.maximum), ("xor", np.bitwise_xor)])
def test_a_masked_contraction_of_narrow_batches(build: Compile, depth: int, kind: str, fold: Any) -> None:
    a, b, c = whole(2, depth, 3, dtype=np.int8), whole(4, 2, depth, dtype=np.int8), whole(4, 2, 3, dtype=np.int32)
    mask = RANDOM.random((2, 3, depth, 4)) < 0.7
    maps = ", ".join(f"affine_map<(n, i, k, j) -> ({dims})>" for dims in ("n, k, i", "j, n, k", "j, n, i"))
    body = f"""%v = vector.mask %m {{ vector.contract {{indexing_maps = [{maps}], kind = #vector.kind<{kind}>,
        iterator_types = ["parallel", "parallel", "reduction", "parallel"]}} %a, %b, %c
        : {shaped("vector", a.shape, "i8")}, {shaped("vector", b.shape, "i8")} into vector<4x2x3xi32>
      }} : {shaped("vector", mask.shape, "i1")} -> vector<4x2x3xi32>"""
    arguments = {"a": (a.shape, "i8"), "b": (b.shape, "i8"), "c": (c.shape, "i32"), "m": (mask.shape, "i1")}
    expected = c.copy()
    for k in range(depth):
        products = np.einsum("ni,jn->jni", a[:, k].astype(np.int32), b[..., k])
        expected = np.where(mask[:, :, k].transpose(2, 0, 1), fold(expected, products), expected)
    assert np.array_equal(build(on_vectors(arguments, (c.shape, "i32"), body))(a, b, c, mask), expected)


@pytest.mark.parametrize("inclusive", [True, False])
@pytest.mark.parametrize("dim", [0, 1, 2])
def test_vector_scan(build: Compile, dim: int, inclusive: bool) -> None:
    x = whole(2, 3, 4)
    start = x.take(0, dim) * 3
    body = f"""%v, %last = vector.scan <add>, %x, %start {{inclusive = {str(inclusive).lower()}, reduction_dim = {dim}}}
        : vector<2x3x4xf32>, {shaped("vector", start.shape, "f32")}"""
    kernel = build(on_vectors({"x": (x.shape, "f32"), "start": (start.shape, "f32")}, (x.shape, "f32"), body))
    assert np.array_equal(kernel(x, start), x.cumsum(dim) + (0 if inclusive else np.expand_dims(start, dim) - x))


def test_flat_matrices_lie_column_by_column(build: Compile) -> None:
    body = """%t = vector.flat_transpose %b {rows = 4 : i32, columns = 3 : i32} : vector<12xf32> -> vector<12xf32>
      %v = vector.matrix_multiply %a, %t {lhs_rows = 2 : i32, lhs_columns = 3 : i32, rhs_columns = 4 : i32}
          : (vector<6xf32>, vector<12xf32>) -> vector<8xf32>"""
    kernel, a, b = (
        build(on_vectors({"a": ([6], "f32"), "b": ([12], "f32")}, ([8], "f32"), body)),
        whole(2, 3),
        whole(4, 3),
    )
    assert np.array_equal(kernel(a.ravel("F"), b.ravel("F")), (a @ b.T).ravel("F"))


def test_a_memref_of_vectors_is_an_array_with_their_dimensions(build: Compile) -> None:
    kernel = build("""func.func @f(%x: memref<?xvector<2xf32>>, %y: memref<?xvector<2xf32>>, %i: index) {
      %padding = arith.constant dense<-1.0> : vector<2xf32>
      %v = vector.transfer_read %x[%i], %padding : memref<?xvector<2xf32>>, vector<3x2xf32>
      vector.transfer_write %v, %y[%i] : vector<3x2xf32>, memref<?xvector<2xf32>>
      return
    }""")
    x, y = whole(3, 2), np.zeros((5, 2), np.float32)
    kernel(x, y, 1)
    assert y.tolist() == [[0, 0], *x[1:].tolist(), [-1, -1], [0, 0]]


def test_a_large_contraction_goes_through_memory(build: Compile) -> None:
    maps = ", ".join(f"affine_map<(i, j, k) -> ({dims})>" for dims in ("i, k", "j, k", "i, j"))
    body = f"""%v = vector.contract {{indexing_maps = [{maps}], iterator_types = ["parallel", "parallel", "reduction"]}}
        %a, %b, %c : vector<16x80xf32>, vector<2x80xf32> into vector<16x2xf32>"""
    arrays = {"a": whole(16, 80), "b": whole(2, 80), "c": whole(16, 2)}
    kernel = build(on_vectors({name: (x.shape, "f32") for name, x in arrays.items()}, ((16, 2), "f32"), body))
    assert np.array_equal(kernel(*arrays.values()), arrays["c"] + arrays["a"] @ arrays["b"].T)


def test_a_block_load_and_a_position_are_checked(build: Compile) -> None:
    body = """%v = vector.load %x[%i, %i] : memref<3x4xf32>, vector<2x2xf32>
      %r = vector.extract %v[1, %j] : f32 from vector<2x2xf32>"""
    kernel, x = build(function({"x": "memref<3x4xf32>", "i": "index", "j": "index"}, ["f32"], body)), whole(3, 4)
    assert kernel(x, 1, 0) == x[2, 1]
    for i, j in (2, 0), (-1, 0), (0, 2):
        with pytest.raises(sair.Error, match="out of bounds"):
            kernel(x, i, j)


@pytest.mark.parametrize("slices", ["tensor<?x1x?x1xf32>", "tensor<?x?xf32>"])
def test_gather_and_scatter_select_slices(build: Compile, slices: str) -> None:
    array, table = "tensor<?x?x?xf32>", "tensor<?x2xi32>"
    body = f"""%rows = tensor.gather %x[%places] gather_dims([0, 2]) : ({array}, {table}) -> {slices}
      %negated = arith.negf %rows : {slices}
      %r = tensor.scatter %negated into %x[%places] scatter_dims([0, 2]) unique
          : ({slices}, {array}, {table}) -> {array}"""
    kernel = build(function({"x": array, "places": table}, [array], body))
    x, places = whole(3, 4, 5), np.int32([[2, 4], [0, 1]])
    expected = x.copy()
    expected[places[:, 0], :, places[:, 1]] *= -1
    assert np.array_equal(kernel(x, places), expected)
    for wrong in [3, 0], [0, -1]:
        with pytest.raises(sair.Error, match="out of bounds"):
            kernel(x, np.int32([wrong]))


def test_a_view_must_lie_in_its_bytes(build: Compile) -> None:
    body = """%view = memref.view %x[%shift][%n] : memref<?xi8> to memref<?x2xi32>
      %r = affine.load %view[0, 1] : memref<?x2xi32>"""
    kernel = build(function({"x": "memref<?xi8>", "shift": "index", "n": "index"}, ["i32"], body))
    x = np.arange(8, dtype=np.int32).view(np.int8)
    assert kernel(x, 8, 3) == 3
    for shift, n in (12, 3), (-4, 1), (36, 0), (0, -1), (0, 2**62):
        with pytest.raises(sair.Error):
            kernel(x, shift, n)


def test_a_reshape_must_keep_the_elements(build: Compile) -> None:
    body = """%view = memref.reshape %x(%shape) : (memref<?xf32>, memref<2xi64>) -> memref<?x?xf32>
      %r = affine.load %view[1, 0] : memref<?x?xf32>"""
    kernel, x = build(function({"x": "memref<?xf32>", "shape": "memref<2xi64>"}, ["f32"], body)), whole(12)
    assert kernel(x, np.int64([3, 4])) == x[4]
    for shape in [4, 4], [-3, -4], [2**62 + 3, 4]:
        with pytest.raises(sair.Error, match=r"asks for|cannot have the size"):
            kernel(x, np.int64(shape))


def test_a_reshape_may_take_and_give_any_rank(build: Compile) -> None:
    body = """%any = memref.cast %x : memref<?xf32> to memref<*xf32>
      %view = memref.reshape %any(%shape) : (memref<*xf32>, memref<?xi64>) -> memref<*xf32>
      %cube = memref.cast %view : memref<*xf32> to memref<?x?x?xf32>
      %r = affine.load %cube[1, 2, 0] : memref<?x?x?xf32>"""
    kernel, x = build(function({"x": "memref<?xf32>", "shape": "memref<?xi64>"}, ["f32"], body)), whole(12)
    assert kernel(x, np.int64([2, 3, 2])) == x[10]
    for shape, cause in ([2, 3, 3], "asks for"), ([3, 4], "rank|type"), ([1] * 16 + [12], "17 dimensions"):
        with pytest.raises(sair.Error, match=cause):
            kernel(x, np.int64(shape))


def test_linearize_undoes_delinearize(build: Compile) -> None:
    body = """%p:3 = affine.delinearize_index %i into (%n, 4) : index, index, index
      %r = affine.linearize_index disjoint [%p#2, %p#1, %p#0] by (4, %n, 10) : index"""
    kernel = build(function({"i": "index", "n": "index"}, ["index"], body))
    assert kernel(43, 3) == np.ravel_multi_index(np.unravel_index(43, (10, 3, 4))[::-1], (4, 3, 10))
    with pytest.raises(sair.Error, match="positive"):
        kernel(43, 0)


@pytest.mark.parametrize(("element", "dtype"), [("f16", np.float16), ("f32", np.float32), ("f64", np.float64)])
def test_the_classes_of_floats(build: Compile, element: str, dtype: Any) -> None:
    tiny = np.finfo(dtype).tiny
    x = np.array([0, 1, -tiny, tiny / 2, np.finfo(dtype).max, np.nan, np.inf, -np.inf], dtype)
    tests = {
        "nan": np.isnan(x),
        "inf": np.isinf(x),
        "finite": np.isfinite(x),
        "normal": np.isfinite(x) & (abs(x) >= tiny),
    }
    for name, expected in tests.items():
        kind = f"tensor<?x{element}>"
        assert np.array_equal(
            build(function({"x": kind}, ["tensor<?xi1>"], f"%r = math.is{name} %x : {kind}"))(x), expected
        )


def test_later_spellings_of_arithmetic(build: Compile) -> None:
    body = """%q = arith.divsi %a, %b exact : i32
      %f = arith.uitofp %q nneg : i32 to f32
      %s, %c = math.sincos %f : f32
      %r = math.clampf %f to [%c, %s] : f32"""
    assert build(function({"a": "i32", "b": "i32"}, ["f32"], body))(12, 6) == pytest.approx(np.sin(2))


def test_unsigned_tensors_keep_their_signedness_at_the_boundary(build: Compile) -> None:
    body = "%r = tensor.bitcast %x : tensor<?xf32> to tensor<?xui32>"
    x = np.float32([-1, 2])
    got = build(function({"x": "tensor<?xf32>"}, ["tensor<?xui32>"], body))(x)
    assert got.tolist() == x.view(np.uint32).tolist()


@pytest.mark.parametrize("first", [False, True])
def test_dealloc_frees_each_owned_buffer_once(build: Compile, first: bool) -> None:
    kernel = build("""func.func @f(%first: i1) -> (i1, i1) {
      %true = arith.constant true
      %a = memref.alloc() : memref<2xf32>
      %b = memref.alloc() : memref<2xf32>
      %c = memref.alloc() : memref<2xf32>
      %kept = arith.select %first, %a, %b : memref<2xf32>
      %r:2 = bufferization.dealloc (%a, %b, %a : memref<2xf32>, memref<2xf32>, memref<2xf32>) if (%true, %true, %true)
          retain (%kept, %c : memref<2xf32>, memref<2xf32>)
      bufferization.dealloc (%kept, %c : memref<2xf32>, memref<2xf32>) if (%r#0, %true)
      return %r#0, %r#1 : i1, i1
    }""")
    assert tuple(kernel(first)) == (True, False)


def test_an_atomic_update_in_a_forall_over_tensors(build: Compile) -> None:
    body = """%one = arith.constant 1 : i32
      %r = scf.forall (%i) in (6) shared_outs(%out = %x) -> tensor<6xi32> {
        %ticket = memref.atomic_rmw addi %one, %count[] : (i32, memref<i32>) -> i32
        %part = tensor.from_elements %ticket : tensor<1xi32>
        scf.forall.in_parallel {
          tensor.parallel_insert_slice %part into %out[%i] [1] [1] : tensor<1xi32> into tensor<6xi32>
        }
      }"""
    kernel = build(function({"x": "tensor<6xi32>", "count": "memref<i32>"}, ["tensor<6xi32>"], body))
    outputs = kernel(np.zeros(6, np.int32), np.array(10, np.int32))
    assert sorted((output.tolist() for output in outputs), key=np.ndim) == [16, list(range(10, 16))]


@pytest.mark.parametrize("inclusive", [True, False])
@pytest.mark.parametrize("dim", [0, 1, 2])
def test_tm_tensor_scan(build: Compile, dim: int, inclusive: bool) -> None:
    array, row = "tensor<?x?x?xf32>", "tensor<?x?xf32>"
    body = f"""%r:2 = tm_tensor.scan dimension({dim}) inclusive({str(inclusive).lower()})
        ins(%x : {array}) outs(%x, %start : {array}, {row}) {{
      ^bb0(%so_far: f32, %element: f32):
        %sum = arith.addf %so_far, %element : f32
        tm_tensor.yield %sum : f32
      }} -> {array}, {row}"""
    kernel, x = build(function({"x": array, "start": row}, [array, row], body)), whole(3, 4, 5)
    start = x.take(0, dim) * 3
    expected = x.cumsum(dim) + (0 if inclusive else np.expand_dims(start, dim) - x)
    running, total = kernel(x, start)
    assert np.array_equal(running, expected) and np.array_equal(total, expected.take(-1, dim))
    with pytest.raises(sair.Error, match="needs equal sizes"):
        kernel(x, start[1:])


def test_tm_tensor_scatter_updates_rows(build: Compile) -> None:
    array, table = "tensor<?x?xf32>", "tensor<?x1xi32>"
    body = f"""%r = tm_tensor.scatter {{dimension_map = array<i64: 0>}} unique_indices(false)
        ins(%rows, %places : {array}, {table}) outs(%x : {array}) {{
      ^bb0(%update: f32, %old: f32):
        %new = arith.subf %old, %update : f32
        tm_tensor.yield %new : f32
      }} -> {array}"""
    kernel = build(function({"x": array, "rows": array, "places": table}, [array], body))
    x, rows, places = whole(5, 20), whole(3, 20), np.int32([[4], [1], [4]])
    expected = x.copy()
    np.subtract.at(expected, places[:, 0], rows)
    assert np.array_equal(kernel(x, rows, places), expected)
    with pytest.raises(sair.Error, match="out of bounds"):
        kernel(x, rows, places + 1)


@pytest.mark.parametrize(("predicate", "sign"), [("ole", 1), ("ogt", -1), ("ule", 1)])
@pytest.mark.parametrize("dim", [0, 1])
def test_tm_tensor_sort_is_stable_and_puts_nan_last(build: Compile, dim: int, predicate: str, sign: int) -> None:
    kinds = ["tensor<?x?xf32>", "tensor<?x?xi64>"]
    body = f"""%r:2 = tm_tensor.sort dimension({dim}) outs(%x, %places : {", ".join(kinds)}) {{
      ^bb0(%a: f32, %b: f32, %i: i64, %j: i64):
        %in_order = arith.cmpf {predicate}, %a, %b : f32
        tm_tensor.yield %in_order : i1
      }} -> {", ".join(kinds)}"""
    kernel = build(function({"x": kinds[0], "places": kinds[1]}, kinds, body))
    for shape in (0, 3), (1, 2), (8, 77):
        x = whole(*shape)
        x[x == 7] = np.nan
        values, places = kernel(x, np.indices(shape)[dim])
        assert np.array_equal(places, np.argsort(sign * x, dim, kind="stable"))
        assert np.array_equal(values, np.take_along_axis(x, places, dim), equal_nan=True)


def test_tm_tensor_topk_prefers_the_first_of_equals(build: Compile) -> None:
    kinds = ["tensor<?x3xf32>", "tensor<?x3xi32>"]
    body = f"""%r:2 = tm_tensor.topk dimension(1) ins(%x : tensor<?x?xf32>) outs(%best, %places : {", ".join(kinds)}) {{
      ^bb0(%new: f32, %held: f32):
        %wins = arith.cmpf ogt, %new, %held : f32
        tm_tensor.yield %wins : i1
      }} -> {", ".join(kinds)}"""
    kernel, x = (
        build(function({"x": "tensor<?x?xf32>", "best": kinds[0], "places": kinds[1]}, kinds, body)),
        whole(4, 30),
    )
    best, places = kernel(x, np.full((4, 3), -np.inf, np.float32), np.zeros((4, 3), np.int32))
    assert np.array_equal(places, np.argsort(-x, kind="stable")[:, :3]) and np.array_equal(best, -np.sort(-x)[:, :3])


@pytest.mark.parametrize("mask", [None, "i1", "f32"])
def test_tm_tensor_attention(build: Compile, mask: str | None) -> None:
    array = "tensor<?x?x?xf32>"
    kinds = dict.fromkeys("qkv", array) | ({"mask": f"tensor<1x?x?x{mask}>"} if mask else {})
    body = f"""%r = tm_tensor.attention ins({", ".join("%" + name for name in kinds)} : {", ".join(kinds.values())})
        outs(%out : {array}) -> {array}"""
    q, k, v = whole(2, 5, 4) / 4, whole(2, 6, 4) / 4, whole(2, 6, 3)
    seen = np.tri(5, 6, -1, dtype=bool)[None] if mask else np.ones((1, 5, 6), bool)
    masks = {None: [], "i1": [seen], "f32": [np.where(seen, 0, -np.inf).astype(np.float32)]}[mask]
    weights = np.exp(q @ k.transpose(0, 2, 1) / 2) * seen
    expected = weights @ v / np.maximum(weights.sum(2, keepdims=True), 1e-30)
    got = build(function(kinds | {"out": array}, [array], body))(q, k, v, *masks, np.zeros((2, 5, 3), np.float32))
    assert np.allclose(got, expected, atol=1e-5)
