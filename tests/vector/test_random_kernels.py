"""Scheduled and vectorised for any processor, a random kernel keeps its results, and stays inside its arrays."""

import os
from pathlib import Path

import numpy as np
import pytest
from harness import sair
from random_kernels import Kernel

SEEDS = int(os.environ.get("SAIR_KERNELS", "40"))
PASSES = ["--sair-auto-schedule", "--convert-sair-to-loop", "--sair-optimize-loops"]
TARGETS = [["--cpu", cpu, "--target", "x86_64-linux-gnu"] for cpu in ("znver4", "haswell", "x86-64")]


@pytest.mark.parametrize("seed", range(SEEDS))
def test_a_random_kernel_keeps_its_results(seed: int, tmp_path: Path) -> None:
    kernel = Kernel(seed)
    source, optimized, inputs, expected = (tmp_path / name for name in ("k.ix", "k.mlir", "in.npz", "expected.npz"))
    source.write_text(kernel.text)
    np.savez(inputs, **kernel.inputs)
    sair("run", source, "--inputs", inputs, "--engine", "interpreter", "--out", expected)
    sizes = ["--inputs", inputs] if seed % 2 else []
    assert not sair("opt", source, *sizes, *PASSES, *TARGETS[seed % len(TARGETS)], "-o", optimized).stderr
    # The interpreter checks every access.
    actual = tmp_path / "actual.npz"
    sair("run", optimized, "--inputs", inputs, "--engine", "interpreter", "--out", actual)
    assert np.array_equal(np.load(actual)[kernel.output], np.load(expected)[kernel.output])
    sair(
        "check",
        optimized if seed % 3 == 0 else source,
        "--inputs",
        inputs,
        "--expect",
        expected,
        "--rtol=0",
        "--atol=0",
    )
