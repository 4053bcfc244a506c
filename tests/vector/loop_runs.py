"""Optimises and runs loops that are marked by hand."""

from pathlib import Path
from typing import Any

import numpy as np
from harness import sair
from numpy.typing import NDArray

Array = NDArray[Any]
X86 = "x86_64-linux-gnu"
CPUS = {"znver4": X86, "znver3": X86, "x86-64": X86, "neoverse-n1": "aarch64-linux-gnu"}


def target(cpu: str) -> list[str]:
    return ["--target", CPUS[cpu], "--cpu", cpu]


def optimized(text: str, cpu: str, *passes: str) -> str:
    return sair("opt", "-", *passes, "--sair-optimize-loops", "--threads=1", *target(cpu), input=text).stdout


def results(text: str, folder: Path, engine: str = "jit", **arguments: Any) -> Any:
    np.savez(folder / "in.npz", **arguments)
    sair("run", "-", "--inputs", folder / "in.npz", "--engine", engine, "--out", folder / "out.npz", input=text)
    return dict(np.load(folder / "out.npz"))


def numbers(shape: tuple[int, ...], dtype: Any) -> Array:
    return np.random.default_rng(0).integers(-100, 100, shape).astype(dtype)
