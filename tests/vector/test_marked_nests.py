"""The loop passes keep the results of random nests, and touch nothing outside their arrays."""

import os
from pathlib import Path

import numpy as np
import pytest
from harness import sair
from marked_nests import Nest

SEEDS = int(os.environ.get("SAIR_NESTS", "24"))
TARGETS = [["--cpu", cpu, "--target", "x86_64-linux-gnu"] for cpu in ("znver4", "haswell", "x86-64")]


@pytest.mark.parametrize("seed", range(SEEDS))
def test_a_random_nest_keeps_its_results(seed: int, tmp_path: Path) -> None:
    nest = Nest(seed)
    scalar, optimized, expected = (tmp_path / name for name in ("scalar.mlir", "optimized.mlir", "expected.npz"))
    scalar.write_text(nest.program())
    sair("run", scalar, *nest.arguments(), "--engine", "interpreter", "--out", expected)
    sair("opt", scalar, "--sair-optimize-loops", *TARGETS[seed % len(TARGETS)], "-o", optimized)
    # The interpreter checks every access.
    sair("run", optimized, *nest.arguments(), "--engine", "interpreter", "--out", tmp_path / "actual.npz")
    assert np.array_equal(np.load(tmp_path / "actual.npz")["Out"], np.load(expected)["Out"])
    sair("check", scalar, *nest.arguments(), "--expect", expected)
