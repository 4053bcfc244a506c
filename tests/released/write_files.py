"""Wrote the files in `written/`, with the release of commit 9920251. They are a record: never write them again.

    PYTHONPATH=RELEASE/build/python python3 tests/released/write_files.py RELEASE/build/bin/sair

For each program in `programs/`, on an x86-64 machine with AVX2, the release wrote into `written/NAME/`:

    STAGE.mlir      what `sair opt` printed at that stage, unless an earlier stage had printed the same
    tuned.sair      the schedule that `sair tune` chose
    results.npz     the outputs of `sair run` for `inputs.npz`, which NumPy wrote
    kernels.pickle  a dictionary of kernels, compiled with each kind of option
"""

import os
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np

import sair

rng = np.random.default_rng(0)


def random(*shape: int) -> np.ndarray:
    return rng.uniform(-1, 1, shape).astype(np.float32)


ELEMENTS = {"Half": np.float16, "Brain": np.uint16, "Byte": np.int8, "Long": np.int64, "Flag": np.bool_}
INPUTS = {
    "matmul.ix": {"A": random(13, 21), "B": random(21, 19), "C": random(13, 19)},
    "softmax.ix": {"X": random(5, 43), "Y": random(5, 43)},
    "dense_layer.mlir": {"X": random(9, 12), "W": random(12, 10), "bias": random(10)},
    "elements.ix": {"X": rng.uniform(-1, 1, 37)} | {name: np.zeros(37, dtype) for name, dtype in ELEMENTS.items()},
    "alloc_per_row.sair": {"A": rng.integers(16, size=(5, 9), dtype=np.int32), "Distinct": np.zeros(5, np.int32)},
    "parallel_memref.sair": {"A": random(4, 37), "B": random(4, 37)},
}
IMPORT = ["--convert-linalg-to-sair"]
LOOPS = [*IMPORT, "--sair-auto-schedule", "--convert-sair-to-loop"]
STAGES = {
    "generic": ["--mlir-print-op-generic"],
    "imported": ["--canonicalize", *IMPORT],
    "naive": [*IMPORT, "--sair-lower-map-reduce", "--sair-default-lowering-attributes"],
    "scheduled": [*IMPORT, "--sair-auto-schedule"],
    "loops": LOOPS,
    "vectorized": [*LOOPS, "--sair-optimize-loops"],
}
EVERY_STAGE = ("softmax.ix", "dense_layer.mlir")  # The others keep only their schedule, to save space.


def kernels(program: Path, inputs: dict[str, np.ndarray]) -> dict[str, sair.Kernel]:
    found = {"from a file": sair.compile(program)}
    if program.name in EVERY_STAGE:
        text = program.read_text()
        found["tuned"] = sair.compile(Path("written", program.stem, "tuned.sair"), threads=3)
        found["strict"] = sair.compile(text, program.stem, 1, "strict", check_bounds=True)
        found["naive"] = sair.compile(text, schedule="naive")
        found["interpreted"] = sair.compile(text, engine="interpreter")
        found["with sizes"] = sair.compile(text, sizes={name: array.shape for name, array in inputs.items()})
    return found


def write(command: Path, program: Path, inputs: dict[str, np.ndarray], protocol: int) -> None:
    def run(verb: str, *words: object) -> str:
        return subprocess.check_output([command, verb, program, "--threads", "3", *map(str, words)], text=True)

    folder = Path("written", program.stem)
    folder.mkdir(parents=True)
    np.savez(folder / "inputs.npz", **inputs)
    run("run", "--inputs", folder / "inputs.npz", "--out", folder / "results.npz")
    run("tune", "--inputs", folder / "inputs.npz", "--budget", 0.5, "-o", folder / "tuned.sair")
    printed = set()
    for stage in STAGES if program.name in EVERY_STAGE else ["scheduled"]:
        if (text := run("opt", *STAGES[stage])) not in printed:
            printed.add(text)
            (folder / f"{stage}.mlir").write_text(text)
    (folder / "kernels.pickle").write_bytes(pickle.dumps(kernels(program, inputs), protocol))


if __name__ == "__main__":
    release = Path(sys.argv[1]).resolve()
    os.chdir(Path(__file__).parent)
    for protocol, (name, inputs) in enumerate(INPUTS.items()):
        write(release, Path("programs", name), inputs, protocol)
