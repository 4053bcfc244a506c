"""Sums that hand-written loops keep in memory, in vectors, or through `scf.while`."""

from typing import Any

import numpy as np
import pytest

import sair

TENTH = float(np.float32(0.1))
X, Y, TILE, PART = (
    "memref<?x?xf32>",
    "memref<?xf32>",
    "memref<?x?xf32, strided<[?, 1], offset: ?>>",
    "memref<?xf32, strided<[?], offset: ?>>",
)


def function(body: str) -> str:
    return f"""func.func @main(%X: {X}, %Y: {Y}) {{
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c8 = arith.constant 8 : index
  %zero = arith.constant 0.0 : f32
  %m = memref.dim %X, %c0 : {X}
  %n = memref.dim %X, %c1 : {X}
  {body}
  func.return
}}"""


def loop(index: str, end: str, body: str, step: str = "%c1", start: str = "%c0") -> str:
    return f"scf.for {index} = {start} to {end} step {step} {{ {body} }}"


TERM = f"%x = memref.load %X[%i, %j] : {X}\n"
ADD = f"""{TERM} %y = memref.load %Y[%j] : {Y}
  %s = arith.addf %y, %x : f32
  memref.store %s, %Y[%j] : {Y}"""
EXTENTS = """%h = affine.min affine_map<(i)[m] -> (8, m - i)>(%i)[%m]
  %w = affine.min affine_map<(j)[n] -> (8, n - j)>(%j)[%n]"""
REDUCE_TILE = f"""{EXTENTS}
  %x = memref.subview %X[%i, %j] [%h, %w] [1, 1] : {X} to {TILE}
  %y = memref.subview %Y[%j] [%w] [1] : {Y} to {PART}
  linalg.reduce {{ arith.addf }} ins(%x : {TILE}) outs(%y : {PART}) dimensions = [0]""".replace("[?], ", "[1], ")

# Each adds the columns of X to Y.
SPELLINGS = {
    "rows outside": loop("%i", "%m", loop("%j", "%n", ADD)),
    "rows inside": loop("%j", "%n", loop("%i", "%m", ADD)),
    "affine": f"""affine.for %i = 0 to %m {{ affine.for %j = 1 to affine_map<()[n] -> (n + 1)>()[%n] {{
      %x = affine.load %X[%i, %j - 1] : {X}
      %y = affine.load %Y[%j - 1] : {Y}
      %s = arith.addf %x, %y : f32
      affine.store %s, %Y[%j - 1] : {Y} }} }}""",
    "guarded": loop(
        "%i",
        "%m",
        "%e = arith.addi %n, %c8 : index\n"
        + loop("%j", "%e", f"%c = arith.cmpi slt, %j, %n : index\n scf.if %c {{ {ADD} }}"),
    ),
    "two loops of rows": loop(
        "%t",
        "%m",
        "%e = affine.min affine_map<(t)[m] -> (t + 8, m)>(%t)[%m]\n"
        + loop("%j", "%n", loop("%i", "%e", ADD, start="%t")),
        "%c8",
    ),
    "threads": f"scf.parallel (%j) = (%c0) to (%n) step (%c1) {{ {loop('%i', '%m', ADD)} }}",
    "threads inside": loop("%i", "%m", f"scf.parallel (%j) = (%c0) to (%n) step (%c1) {{ {ADD} }}"),
    "every eighth column": f"""scf.parallel (%t) = (%c0) to (%c8) step (%c1) {{
      {loop("%i", "%m", loop("%j", "%n", ADD, "%c8", "%t"))} }}""",
    "backwards": loop(
        "%i", "%m", loop("%k", "%n", f"%j = affine.apply affine_map<(k)[n] -> (n - 1 - k)>(%k)[%n]\n {ADD}")
    ),
    "i32 counter": f"""%first = arith.constant 0 : i32
      %one = arith.constant 1 : i32
      %end = arith.index_cast %m : index to i32
      scf.for %w = %first to %end step %one : i32 {{
        %i = arith.index_cast %w : i32 to index
        {loop("%j", "%n", ADD)} }}""",
    "while around rows": f"""%r = scf.while (%k = %c0) : (index) -> index {{
        %more = arith.cmpi slt, %k, %m : index
        scf.condition(%more) %k : index
      }} do {{
      ^bb0(%i: index):
        {loop("%j", "%n", ADD)}
        %next = arith.addi %i, %c1 : index
        scf.yield %next : index
      }}""",
    "atomic": f"""scf.parallel (%i, %j) = (%c0, %c0) to (%m, %n) step (%c1, %c1) {{
      {TERM} %old = memref.atomic_rmw addf %x, %Y[%j] : (f32, {Y}) -> f32 }}""",
    "tiles, rows outside": loop("%i", "%m", loop("%j", "%n", REDUCE_TILE, "%c8"), "%c8"),
    "tiles, rows inside": loop("%j", "%n", loop("%i", "%m", REDUCE_TILE, "%c8"), "%c8"),
    "tiles of tensors": f"""%a = bufferization.to_tensor %X restrict : {X}
      %b = bufferization.to_tensor %Y restrict : {Y}
      %r = scf.for %i = %c0 to %m step %c8 iter_args(%all = %b) -> tensor<?xf32> {{
        %q = scf.for %j = %c0 to %n step %c8 iter_args(%to = %all) -> tensor<?xf32> {{
          {EXTENTS}
          %x = tensor.extract_slice %a[%i, %j] [%h, %w] [1, 1] : tensor<?x?xf32> to tensor<?x?xf32>
          %y = tensor.extract_slice %to[%j] [%w] [1] : tensor<?xf32> to tensor<?xf32>
          %s = linalg.reduce {{ arith.addf }} ins(%x : tensor<?x?xf32>) outs(%y : tensor<?xf32>) dimensions = [0]
          %z = tensor.insert_slice %s into %to[%j] [%w] [1] : tensor<?xf32> into tensor<?xf32>
          scf.yield %z : tensor<?xf32>
        }}
        scf.yield %q : tensor<?xf32>
      }}
      bufferization.materialize_in_destination %r in writable %Y : (tensor<?xf32>, {Y}) -> ()""",
    "any stride": f"""%one = arith.minsi %m, %c1 : index
      %y = memref.subview %Y[0] [%n] [%one] : {Y} to memref<?xf32, strided<[?]>>
      linalg.reduce {{ arith.addf }} ins(%X : {X}) outs(%y : memref<?xf32, strided<[?]>>) dimensions = [0]""",
    "while": loop(
        "%j",
        "%n",
        f"""%y = memref.load %Y[%j] : {Y}
      %r:2 = scf.while (%k = %c0, %a = %y) : (index, f32) -> (f32, index) {{
        %more = arith.cmpi slt, %k, %m : index
        scf.condition(%more) %a, %k : f32, index
      }} do {{
      ^bb0(%b: f32, %i: index):
        {TERM} %s = arith.addf %b, %x : f32
        %next = arith.addi %i, %c1 : index
        scf.yield %next, %s : index, f32
      }}
      memref.store %r#0, %Y[%j] : {Y}""",
    ),
    "do while": loop(
        "%j",
        "%n",
        f"""%y = memref.load %Y[%j] : {Y}
      %r:2 = scf.while (%i = %c0, %a = %y) : (index, f32) -> (index, f32) {{
        {TERM} %s = arith.addf %a, %x : f32
        %next = arith.addi %i, %c1 : index
        %more = arith.cmpi slt, %next, %m : index
        scf.condition(%more) %next, %s : index, f32
      }} do {{
      ^bb0(%k: index, %b: f32):
        scf.yield %k, %b : index, f32
      }}
      memref.store %r#1, %Y[%j] : {Y}""",
    ),
    "vectors": f"""%y = vector.load %Y[%c0] : {Y}, vector<11xf32>
      %r = scf.for %i = %c0 to %m step %c1 iter_args(%a = %y) -> vector<11xf32> {{
        %x = vector.load %X[%i, %c0] : {X}, vector<11xf32>
        %s = arith.addf %a, %x : vector<11xf32>
        scf.yield %s : vector<11xf32>
      }}
      vector.store %r, %Y[%c0] : {Y}, vector<11xf32>""",
    "vector.reduction": loop(
        "%j",
        "%n",
        f"""%y = memref.load %Y[%j] : {Y}
      %r = scf.for %i = %c0 to %m step %c8 iter_args(%a = %y) -> f32 {{
        %x = vector.transfer_read %X[%i, %j], %zero {{permutation_map = affine_map<(i, j) -> (i)>}} : {X}, vector<8xf32>
        %s = vector.reduction <add>, %x, %a : vector<8xf32> into f32
        scf.yield %s : f32
      }}
      memref.store %r, %Y[%j] : {Y}""",
    ),
}


@pytest.mark.parametrize("engine", ["jit", "interpreter"])
@pytest.mark.parametrize("spelling", SPELLINGS)
def test_a_long_sum_is_accurate_and_counts_each_term_once(spelling: str, engine: Any) -> None:
    kernel = sair.compile(function(SPELLINGS[spelling]), engine=engine)
    rows = 300_001 if engine == "jit" else 10_001
    y = np.ones(11, np.float32)
    kernel(np.full((rows, 11), 0.1, np.float32), y)
    np.testing.assert_allclose(y, 1 + rows * TENTH, rtol=1e-5 if engine == "jit" else 2e-7)
    for rows in 1, 127, 128, 129, 256, 1000:
        x, y = np.arange(rows * 11, dtype=np.float32).reshape(rows, 11) % 7, np.ones(13, np.float32)
        x[0, 3] = np.inf
        kernel(x, y[:11] if "tensors" in spelling else y)
        np.testing.assert_array_equal(y, [*(1 + x.sum(0)), 1, 1])


@pytest.mark.parametrize("engine", ["jit", "interpreter"])
@pytest.mark.parametrize("spelling", ["rows outside", "rows inside", "any stride", "while", "vectors"])
def test_strict_floats_keep_the_written_order(spelling: str, engine: Any) -> None:
    x, y = np.full((3000, 11), 0.1, np.float32), np.zeros(11, np.float32)
    sair.compile(function(SPELLINGS[spelling]), engine=engine, fp="strict")(x, y)
    np.testing.assert_array_equal(y, np.cumsum(x, 0)[-1])


@pytest.mark.parametrize("engine", ["jit", "interpreter"])
def test_a_total_that_the_loop_reads_is_whole_in_every_trip(engine: Any) -> None:
    running = f"{ADD}\n %seen = memref.load %Y[%j] : {Y}\n memref.store %seen, %X[%i, %j] : {X}"
    x = np.full((3000, 2), 0.1, np.float32)
    want = np.cumsum(x, 0)
    sair.compile(function(loop("%i", "%m", loop("%j", "%n", running))), engine=engine)(x, np.zeros(2, np.float32))
    np.testing.assert_array_equal(x, want)


@pytest.mark.parametrize(
    ("second", "arrays"),
    [
        ("Y[k in 1..n] += X[i, k] * 2", 1),
        ("if X[i, 1] > 0 {\nY[k in 1..n] += X[i, k]\n}", 1),
        ("Y[k in 0..n] += X[i, k]", 2),
        ("Y[k in 1..n - 1] += X[i, k]", 2),
        ("Y[k - 1] += X[i, k] where k in 1..n", 2),
        ("Y[n - k] += X[i, k] where k in 1..n", 2),
    ],
)
def test_sums_into_the_same_elements_share_their_partial_sums(second: str, arrays: int) -> None:
    text = f"def f(X: f32[m, n], Y: f32[n]) {{\nfor i in 0..m {{\nY[j in 1..n] += X[i, j]\n{second}\n}}\n}}"
    kernel, x = sair.compile(text), np.arange(11_000, dtype=np.float32).reshape(1000, 11) % 7
    np.testing.assert_array_equal(kernel(x), sair.compile(text, engine="interpreter")(x))
    assert kernel.explain().count("f32[") == arrays
    long = np.full((100_000, 11), 0.1, np.float32)
    np.testing.assert_allclose(kernel(long), 100 * kernel(long[:1000]), rtol=1e-5)


def test_a_view_that_repeats_one_element_gets_every_term() -> None:
    y = np.zeros(1, np.float32)
    text = function(SPELLINGS["any stride"].replace("minsi %m, %c1", "minsi %m, %c0"))
    sair.compile(text)(np.full((50_000, 3), 0.1, np.float32), y)
    np.testing.assert_allclose(y, 150_000 * TENTH, rtol=1e-5)


def updating(subscript: str, guard: str = "") -> str:
    """Adds X[i, j] to Y[subscript]."""
    place = f"%k = affine.apply affine_map<(j) -> ({subscript})>(%j)\n"
    return function(loop("%i", "%m", guard + loop("%j", "%n", place + ADD.replace("%Y[%j]", "%Y[%k]"))))


def test_elements_that_the_loop_leaves_alone_keep_their_bits() -> None:
    signalling_nan = 0x7F800001
    y = np.full(7, signalling_nan, np.uint32)
    y[::3] = 0
    sair.compile(updating("3 * j"))(np.full((100_000, 3), 0.1, np.float32), y.view(np.float32))
    np.testing.assert_allclose(y.view(np.float32)[::3], 100_000 * TENTH, rtol=1e-5)
    assert list(np.delete(y, [0, 3, 6])) == [signalling_nan] * 4


def test_a_fault_leaves_each_total_with_its_start_and_some_of_its_terms() -> None:
    guard = f"""%v = memref.load %X[%i, %c0] : {X}
      %ok = arith.cmpf ogt, %v, %zero : f32
      cf.assert %ok, "negative"
    """
    x, y = np.ones((300, 2), np.float32), np.full(4, 1000, np.float32)
    x[200] = -1
    with pytest.raises(sair.Error, match="negative"):
        sair.compile(updating("2 * j", guard))(x, y)
    assert all(1000 <= total <= 1200 for total in y[::2])
    assert list(y[1::2]) == [1000, 1000]


@pytest.mark.parametrize("term", [1, -0.0])
def test_a_total_outside_its_array_is_a_fault(term: float) -> None:
    with pytest.raises(sair.Error, match="out of bounds"):
        sair.compile(updating("2 * j"))(np.full((300, 3), term, np.float32), np.zeros(4, np.float32))


def test_a_loop_that_adds_nothing_writes_nothing() -> None:
    idle = loop("%i", "%m", loop("%j", "%count", ADD.replace("%Y[%j]", "%Y[%c0]")))
    text = function(f"""scf.parallel (%t) = (%c0) to (%c8) step (%c1) {{
      %count = affine.max affine_map<(t) -> (0, 1 - t)>(%t)\n {idle} }}""")
    y = np.zeros(1, np.float32)
    sair.compile(text, threads=2)(np.ones((2_000_000, 1), np.float32), y)
    assert y[0] == 2_000_000


@pytest.mark.parametrize("columns", [5, 200])
def test_inner_loops_that_overlap_count_each_term_once(columns: int) -> None:
    add = "%k = arith.addi %j, %l : index\n" + ADD.replace("%Y[%j]", "%Y[%k]")
    x, y = np.ones((300, columns), np.float32), np.zeros(2 * columns - 1, np.float32)
    sair.compile(function(loop("%i", "%m", loop("%j", "%n", loop("%l", "%n", add)))))(x, y)
    np.testing.assert_array_equal(y, 300 * np.convolve(x[0], x[0]))


def test_the_columns_of_a_triangle_are_accurate() -> None:
    width = "%e = affine.min affine_map<(i)[n] -> (i + 1, n)>(%i)[%n]\n"
    x, y = np.full((300_000, 11), 0.1, np.float32), np.zeros(11, np.float32)
    sair.compile(function(loop("%i", "%m", width + loop("%j", "%e", ADD))))(x, y)
    np.testing.assert_allclose(y, (300_000 - np.arange(11)) * TENTH, rtol=1e-5)
