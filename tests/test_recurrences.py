"""Which recurrences are restructured. The programs in `programs/recurrences` check the results."""

import pytest
from harness import ROOT, sair

PROGRAMS = ROOT / "tests" / "programs" / "recurrences"


def imported(text: str, *arguments: str) -> str:
    return sair("opt", "-", "--convert-linalg-to-sair", "--cpu=haswell", *arguments, input=text).stdout


def definition(file: str, name: str) -> str:
    return "def " + next(part for part in (PROGRAMS / file).read_text().split("def ") if part.startswith(name + "("))


@pytest.mark.parametrize("name", ["backward", "sides", "parts"])
def test_the_terms_before_a_block_are_a_product(name: str) -> None:
    assert "%partial" in imported(definition("solvers.ix", name))


def test_strict_floats_block_a_sum_only_in_its_own_order() -> None:
    assert "%partial" in imported(definition("solvers.ix", "sides"), "--fp=strict")
    assert "%partial" not in imported(definition("solvers.ix", "backward"), "--fp=strict")


def test_results_that_are_stored_again_are_not_reduced_ahead() -> None:
    text = "def f(X: f32[n]) {\n for t in 1..n {\n X[t] = sum[k in 0..t](X[k])\n X[0] += 1\n }\n}"
    assert "%partial" not in imported(text)


def test_a_slow_chain_takes_a_wavefront_and_a_quick_one_does_not() -> None:
    text = definition("sweeps.ix", "warp")
    assert "%front" in imported(text)
    assert "%front" not in imported(text.replace("f32", "i32"))


def test_sweeps_along_rows_share_transposed_strips() -> None:
    assert imported(definition("sweeps.ix", "both_ways")).count(".strip = memref.alloc") == 3


def test_a_mirrored_update_needs_no_temporary() -> None:
    assert "memref.alloc" not in imported(definition("sweeps.ix", "reflect"))


def test_a_factorisation_by_columns_works_on_transposed_copies() -> None:
    assert imported(definition("solvers.ix", "project")).count(".transposed = memref.alloc") == 2


@pytest.mark.parametrize("name", ["closure", "in_place"])
def test_rows_take_a_block_of_pivots_at_a_time(name: str) -> None:
    text = imported(definition("solvers.ix", name))
    assert "memref<8x?xi32>" in text
    assert "scf.parallel" in text


def test_a_residual_keeps_a_sweep_in_order_only_under_strict_floats() -> None:
    assert "%front" in imported(definition("sweeps.ix", "relax"))
    assert "%front" not in imported(definition("sweeps.ix", "relax"), "--fp=strict")


def test_the_temporary_of_one_row_becomes_a_strip() -> None:
    assert "%c.strip" in imported(definition("sweeps.ix", "batch"))


def test_an_elimination_delays_its_updates_only_where_no_step_reads_them() -> None:
    text = definition("solvers.ix", "eliminate")
    assert "sair.map_reduce" in imported(text)
    assert "sair.map_reduce" not in imported(text.replace("1 + A[k, k]", "1 + A[m - 1, n - 1]"))


def test_scans_share_a_loop_unless_the_second_looks_ahead() -> None:
    for name, loops in [("tridiagonal", 2), ("ahead", 2)]:
        shown = sair("explain", "-", "--cpu=haswell", input=definition("sweeps.ix", name)).stdout
        assert shown.count("for i in") == loops


def test_a_block_of_an_ensemble_takes_all_its_steps() -> None:
    text = "def f(steps: index, X: f64[n], V: f64[n]) {\n for t in 0..steps {\n V[i] -= X[i]\n X[i] += V[i]\n }\n}"
    assert "scf.parallel (%start)" in imported(text)
    assert "scf.parallel" not in imported(text.replace("V[i] -= X[i]", "V[i] -= X[i + 1] else 0"))
    assert "scf.parallel" not in imported(text.replace("V[i] -= X[i]", "V[i] -= 1"))


def test_channels_that_fill_no_vectors_get_a_plane_each() -> None:
    text = (
        "def f(steps: index, F: f32[m, n, 9]) {\n for t in 0..steps {\n F[y, x, q] = old F[y, mod(x - q, n), q]\n }\n}"
    )
    assert "memref<9x?x?xf32>" in imported(text)
    assert "memref<8x?x?xf32>" not in imported(text.replace("9", "8"))


def test_a_volume_that_is_updated_point_by_point_keeps_one_buffer() -> None:
    text = """def f(steps: index, U: f32[l, m, n], V: f32[l, m, n]) {
      for t in 0..steps {
        V[i in 1..l, j, k] += U[i - 1, j, k] - U[i, j, k]
        U[i, j, k] += V[i, j, k]
      }
    }"""
    loops = imported(text, "steps=50", "U=zeros:40x64x64", "V=zeros:40x64x64")
    assert "%U.next" in loops
    assert "%V.next" not in loops


BANDS = """func.func private @band(%F: memref<SHAPE>, %first: index, %steps: index) {
  affine.for %t = 0 to %steps {
    %T = memref.alloc() : memref<SHAPE>
    affine.for %y = affine_map<(d) -> (d)>(%first) to affine_map<(d) -> (d + 40)>(%first) {
      affine.for %x = 0 to 64 {
        affine.for %q = 0 to CHANNELS {
          %shifted = arith.addi %x, %steps : index
          %period = arith.constant 64 : index
          %from = arith.remui %shifted, %period : index
          %value = memref.load %F[%y, %from, %q] : memref<SHAPE>
          memref.store %value, %T[%y, %x, %q] : memref<SHAPE>
        }
      }
    }
    affine.for %y = affine_map<(d) -> (d)>(%first) to affine_map<(d) -> (d + 40)>(%first) {
      affine.for %x = 0 to 64 {
        affine.for %q = 0 to CHANNELS {
          %value = memref.load %T[%y, %x, %q] : memref<SHAPE>
          memref.store %value, %F[%y, %x, %q] : memref<SHAPE>
        }
      }
    }
    memref.dealloc %T : memref<SHAPE>
  }
  return
}
func.func @main(%F: memref<SHAPE>, %steps: index) {
  LOOP {
    func.call @band(%F, %first, %steps) : (memref<SHAPE>, index, index) -> ()
  }
  return
}"""


@pytest.mark.parametrize(("channels", "copy"), [(5, "%F.planes"), (8, "%F.next")])
def test_a_function_that_threads_call_writes_back_no_whole_array(channels: int, copy: str) -> None:
    text = BANDS.replace("SHAPE", "80x64xCHANNELSxi32").replace("CHANNELS", str(channels))
    assert copy in imported(text.replace("LOOP", "affine.for %first = 0 to 80 step 40"))
    assert copy not in imported(text.replace("LOOP", "affine.parallel (%first) = (0) to (80) step (40)"))


INTERLEAVED = """func.func private @sweeps(%A: memref<16x200xf32>, %parity: index) {
  affine.for %i = 0 to 16 {
    SWEEP
    SWEEP
  }
  return
}
func.func @main(%A: memref<16x200xf32>) {
  LOOP {
    func.call @sweeps(%A, %parity) : (memref<16x200xf32>, index) -> ()
  }
  return
}"""
SWEEP = """affine.for %j = 1 to 100 {
      %before = affine.load %A[%i, 2 * %j + symbol(%parity) - 2] : memref<16x200xf32>
      %own = affine.load %A[%i, 2 * %j + symbol(%parity)] : memref<16x200xf32>
      %ratio = arith.divf %own, %before : f32
      affine.store %ratio, %A[%i, 2 * %j + symbol(%parity)] : memref<16x200xf32>
    }"""


def test_threads_that_interleave_their_columns_write_back_no_strip() -> None:
    text = INTERLEAVED.replace("SWEEP", SWEEP)
    assert "%A.strip" in imported(text.replace("LOOP", "affine.for %parity = 0 to 2"))
    assert "%A.strip" not in imported(text.replace("LOOP", "affine.parallel (%parity) = (0) to (2)"))
