"""Long sums stay accurate however they are written and scheduled. Equal terms, which all round alike, are hardest."""

from typing import Any

import numpy as np
import pytest
from harness import sair as command

import sair

TENTH = float(np.float32(0.1))


def assert_accurate(got: Any, want: Any, rtol: float = 1e-5) -> None:
    np.testing.assert_allclose(np.asarray(got, np.float64), want, rtol=rtol, atol=0)


@pytest.mark.parametrize("options", [{}, {"threads": 1}, {"schedule": "naive"}], ids=["threads", "serial", "naive"])
@pytest.mark.parametrize(
    ("output", "statement", "axes"),
    [
        ("b, c", "Y[j, k] = sum[i]", (0,)),
        ("a, c", "Y[i, k] = sum[j]", (1,)),
        ("a, b", "Y[i, j] = sum[k]", (2,)),
        ("b", "Y[j] = sum[i, k]", (0, 2)),
        ("1", "Y[z] = sum[i, j, k]", (0, 1, 2)),
    ],
)
def test_a_sum_is_accurate_along_any_axes(output: str, statement: str, axes: tuple[int], options: Any) -> None:
    kernel = sair.compile(f"def f(X: f32[a, b, c], Y: f32[{output}]) {{ {statement}(X[i, j, k]) }}", **options)
    for shape in (300_001, 2, 3), (3, 300_001, 2), (2, 3, 300_001), (5003, 1, 301), (130, 131, 129):
        x = np.full(shape, 0.1, np.float32)
        assert_accurate(kernel(x), x.sum(axes, np.float64))


@pytest.mark.parametrize("sizes", ["20000, 300", "300000, 5"])
def test_a_sum_of_static_size_is_accurate(sizes: str) -> None:
    rows, columns = map(int, sizes.split(","))
    kernel = sair.compile(f"def f(X: f32[{sizes}], Y: f32[{columns}]) {{ Y[j] = sum[i](X[i, j]) }}")
    assert_accurate(kernel(np.full((rows, columns), 0.1, np.float32)), rows * TENTH)


@pytest.mark.parametrize("term", ["X[i, j]", "X[i, j] * W[j]", "X[i, n - 1 - j] * W[j] * W[j]"])
def test_each_term_counts_once_where_blocks_meet(term: str) -> None:
    kernel = sair.compile(f"def f(X: f32[m, n], W: f32[n], Y: f32[m]) {{ Y[i] = sum[j]({term}) }}", threads=1)
    for length in [2**power + more for power in range(7, 14) for more in (-33, -1, 0, 1, 8, 32)]:
        x = np.arange(11 * length, dtype=np.float32).reshape(11, length) % 7
        np.testing.assert_array_equal(kernel(x, np.ones(length, np.float32)), x.sum(1))


def test_small_terms_count_after_a_large_one() -> None:
    x = np.full((100_000, 3), 2.0**-24, np.float32)
    x[0] = 1
    kernel = sair.compile("def f(X: f32[m, n], Y: f32[n]) { Y[j] = sum[i](X[i, j]) }", threads=1)
    assert_accurate(kernel(x), x.sum(0, np.float64))


def test_an_f64_sum_is_as_accurate_in_its_own_digits() -> None:
    kernel = sair.compile("def f(X: f64[m, n], Y: f64[n]) { Y[j] = sum[i](X[i, j]) }", threads=1)
    assert_accurate(kernel(np.full((10**6, 2), 0.1)), 10**5, 2e-14)


def test_the_rows_of_a_ragged_sum_are_accurate() -> None:
    kernel = sair.compile("""def f(Starts: index[m], X: f32[n], Y: f32[4]) {
      Y[i] = sum[p in Starts[i]..Starts[i + 1]](X[p])
    }""")
    starts = np.array([0, 3, 3, 1_000_003, 1_000_200])
    assert_accurate(kernel(starts, np.full(starts[-1], 0.1, np.float32)), np.diff(starts) * TENTH)


@pytest.mark.parametrize("engine", ["jit", "interpreter"])
@pytest.mark.parametrize("special", [np.inf, -np.inf, np.nan, 3e38])
def test_a_sum_keeps_infinity_and_nan(special: float, engine: Any) -> None:
    kernel = sair.compile("def f(X: f32[m, n], Y: f32[n]) { Y[j] = sum[i](X[i, j]) }", engine=engine)
    x = np.ones((1000, 2), np.float32)
    x[[5, 500], 0] = special
    with np.errstate(over="ignore"):
        np.testing.assert_array_equal(kernel(x), x.sum(0))


@pytest.mark.parametrize("depth", [700, 100_000])
def test_a_matrix_product_is_summed_in_blocks(depth: int) -> None:
    kernel = sair.compile("def f(A: f32[m, k], B: f32[k, n], C: f32[m, n]) { C[i, j] = sum[l](A[i, l] * B[l, j]) }")
    got = kernel(np.full((20, depth), 0.1, np.float32), np.ones((depth, 70), np.float32))
    assert_accurate(got, depth * TENTH)


LINALG = """
func.func @main(%X: memref<?x?xf32>, %Y: memref<?xf32>) {
  linalg.reduce { arith.addf } ins(%X : memref<?x?xf32>) outs(%Y : memref<?xf32>) dimensions = [0]
  func.return
}
"""

LOOPS = """
func.func @main(%X: memref<?x?xf32>, %Y: memref<?xf32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %zero = arith.constant 0.0 : f32
  %half = arith.constant 0.5 : f32
  %m = memref.dim %X, %c0 : memref<?x?xf32>
  %n = memref.dim %X, %c1 : memref<?x?xf32>
  %total = affine.for %i = 0 to %m iter_args(%rows = %zero) -> f32 {
    %row = scf.for %j = %c0 to %n step %c1 iter_args(%sum = %rows) -> f32 {
      %x = memref.load %X[%i, %j] : memref<?x?xf32>
      %next = arith.addf %x, %sum : f32
      scf.yield %next : f32
    }
    affine.yield %row : f32
  }
  %mean = arith.mulf %total, %half : f32
  memref.store %mean, %Y[%c0] : memref<?xf32>
  memref.store %mean, %Y[%c1] : memref<?xf32>
  func.return
}
"""

CHAIN = """
func.func @main(%X: memref<?x?xf32>, %Y: memref<?xf32>) {
  %c0 = arith.constant 0 : index
  %zero = arith.constant 0.0 : f32
  %m = memref.dim %X, %c0 : memref<?x?xf32>
  sair.program {
    %sm = sair.from_scalar %m : !sair.value<(), index>
    %s0 = sair.from_scalar %zero : !sair.value<(), f32>
    %sX = sair.from_scalar %X : !sair.value<(), memref<?x?xf32>>
    %sY = sair.from_scalar %Y : !sair.value<(), memref<?xf32>>
    %i = sair.dyn_range %sm : !sair.dyn_range
    %j = sair.static_range : !sair.static_range<2>
    %x = sair.from_memref %sX memref[d0:%i, d1:%j] {buffer_name = "X"}
      : #sair.shape<d0:dyn_range x d1:static_range<2>>, memref<?x?xf32>
    %init = sair.copy[d0:%j] %s0 : !sair.value<d0:static_range<2>, f32>
    %sum = sair.fby[d0:%j] %init(d0) then[d1:%i] %next(d0, d1) : !sair.value<d0:static_range<2> x d1:dyn_range, f32>
    %next = sair.map[d0:%j, d1:%i] %sum(d0, d1), %x(d1, d0) attributes {instances = [{loop_nest = [NEST]}]} {
    ^bb0(%at: index, %row: index, %a: f32, %b: f32):
      %r = arith.addf %a, %b : f32
      sair.return %r : f32
    } : #sair.shape<d0:static_range<2> x d1:dyn_range>, (f32, f32) -> f32
    %y = sair.proj_last[d0:%j] of[d1:%i] %next(d0, d1) : #sair.shape<d0:static_range<2> x d1:dyn_range>, f32
    sair.to_memref %sY memref[d0:%j] %y(d0) {buffer_name = "Y"} : #sair.shape<d0:static_range<2>>, memref<?xf32>
    sair.exit
  }
  func.return
}
"""


def scheduled(*loops: str) -> str:
    """Each loop is an expression, and after semicolons perhaps marks."""
    entries = []
    for number, loop in enumerate(loops):
        expression, *marks = loop.split(";")
        entries.append(",".join([f'{{name = "l{number}", iter = #sair.mapping_expr<{expression}>', *marks]) + "}")
    return CHAIN.replace("NEST", ", ".join(entries))


TILES, POINTS = "stripe(d1, [8])", "stripe(d1, [8, 1])"
SPELLINGS = {
    "linalg": LINALG,
    "loops": LOOPS,
    "in a register": scheduled("d0", "d1; unroll = 3"),
    "in memory": scheduled("d1", "d0"),
    "inside lanes": scheduled("d0; vectorize = 4", TILES, POINTS),
    "around lanes": scheduled(TILES, "d0", POINTS + "; vectorize = 4"),
    "along lanes": scheduled("d0", TILES + "; vectorize = 4", POINTS),
    "along threads and lanes": scheduled("d0", "d1; parallel; vectorize = 4"),
    "around threads": scheduled("d0", TILES, POINTS + "; parallel"),
    "around threads and lanes": scheduled(TILES, "d0; parallel", POINTS + "; vectorize = 8"),
}
TALL = np.full((30_001, 2), 0.1, np.float32)


@pytest.mark.parametrize("engine", ["jit", "interpreter"])
@pytest.mark.parametrize("spelling", SPELLINGS)
def test_a_sum_is_accurate_in_any_spelling(spelling: str, engine: Any) -> None:
    y = np.zeros(2, np.float32)
    sair.compile(SPELLINGS[spelling], engine=engine)(TALL, y)
    assert_accurate(y, len(TALL) * TENTH, 1e-5 if engine == "jit" else 2e-7)


@pytest.mark.parametrize("engine", ["jit", "interpreter"])
@pytest.mark.parametrize("spelling", ["linalg", "in a register", "in memory"])
def test_strict_floats_keep_the_written_order(spelling: str, engine: Any) -> None:
    y = np.zeros(2, np.float32)
    sair.compile(SPELLINGS[spelling], engine=engine, fp="strict")(TALL, y)
    np.testing.assert_array_equal(y, np.cumsum(TALL, 0)[-1])


@pytest.mark.parametrize("fp", ["relaxed", "strict"])
def test_check_agrees_on_a_long_sum(fp: str, tmp_path: Any) -> None:
    np.save(tmp_path / "x.npy", np.full((200_000, 2), 0.1, np.float32))
    assert "agrees" in command("check", "-", f"X={tmp_path / 'x.npy'}", "Y=zeros:2", "--fp", fp, input=LINALG).stdout
