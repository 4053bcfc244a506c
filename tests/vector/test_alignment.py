"""Long rows start their lanes at an aligned store, and no result depends on where an array lies."""

from pathlib import Path

import numpy as np
import pytest
from harness import sair
from loop_runs import optimized, results, target

SWEEPS = """def main(U: f32[m, n]) -> f32 {{
  total = f32(0)
  for t in 0..3 {{
    D[i in 1..m - 1, j in 1..n - 1] = U[i - 1, j] - U[i + 1, j]
    total += {fold}[i, j](abs(D[i, j]))
    U[i in 1..m - 1, j in 1..n - 1] += D[i, j] / total
  }}
  return total
}}"""


def scheduled(fold: str, shape: str) -> str:
    passes = ["--convert-linalg-to-sair", "--sair-auto-schedule", "--threads=1", *target("znver3")]
    return sair("opt", "-", f"U=zeros:{shape}", *passes, input=SWEEPS.format(fold=fold)).stdout


def test_only_long_rows_are_aligned() -> None:
    for shape, is_aligned in [("20x1000", True), ("200x100", False)]:
        assert (
            "extract_aligned_pointer" in optimized(scheduled("max", shape), "znver3", "--convert-sair-to-loop")
        ) == is_aligned


@pytest.mark.parametrize(("fold", "count"), [("max", 2), ("sum", 1)])
def test_lanes_that_sum_floats_keep_their_points(fold: str, count: int) -> None:
    loops = sair("opt", "-", "--convert-sair-to-loop", "--threads=1", input=scheduled(fold, "20x1000")).stdout
    assert loops.count("sair.align") == count


@pytest.mark.parametrize("columns", [3, 6, 13, 131])
def test_rows_of_any_length_and_phase_give_the_same_bits(columns: int, tmp_path: Path) -> None:
    start = np.random.default_rng(0).random((19, columns), np.float32)
    found = results(scheduled("max", "20x1000"), tmp_path, U=start)
    wanted = results(SWEEPS.format(fold="max"), tmp_path, "interpreter", U=start)
    for name, value in wanted.items():
        np.testing.assert_array_equal(found[name], value)
