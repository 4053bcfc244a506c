"""Times the example networks on one thread beside stock MLIR's loops at -O3, and prints a table in Markdown."""

import argparse
import ctypes
import os
import re
import subprocess
import sys
import tempfile
import time
import timeit
from collections.abc import Iterator
from pathlib import Path

os.environ["OPENBLAS_NUM_THREADS"] = "1"
sys.path.append(str(Path(__file__).resolve().parents[1] / "examples" / "models"))

import numpy as np
from model import Model, Tensor
from numpy.typing import NDArray
from resnet18 import ResNet18
from transformer import Transformer

BUFFERIZE = ["--one-shot-bufferize=bufferize-function-boundaries function-boundary-type-conversion=identity-layout-map"]
LOWER = """--convert-linalg-to-loops --buffer-deallocation-pipeline --expand-strided-metadata --lower-affine
    --convert-scf-to-cf --llvm-request-c-wrappers --convert-math-to-llvm --convert-math-to-libm
    --finalize-memref-to-llvm --convert-func-to-llvm --convert-to-llvm --reconcile-unrealized-casts"""


def networks() -> Iterator[tuple[str, Model, Tensor]]:
    for layout in ("nchw", "nhwc"):
        resnet = ResNet18(layout)
        yield f"ResNet-18, {layout.upper()}", resnet, resnet.classify(batch=1, size=224, width=64)
    transformer = Transformer("transformer")
    yield "transformer block", transformer, transformer.block(tokens=128, width=768, heads=12)


def pipe(text: str, *command: str | Path) -> str:
    return subprocess.run(command, input=text, stdout=subprocess.PIPE, text=True, check=True).stdout


def compile_with_mlir(source: Path, library: Path) -> None:
    buffers = pipe(source.read_text(), "mlir-opt-19", *BUFFERIZE)
    # A strided `memref.copy` would call MLIR's runner library, which copies element by element through `memcpy`.
    buffers = re.sub(r"memref\.copy (\S+), (\S+) : (.*) to (.*)", r"linalg.copy ins(\1 : \3) outs(\2 : \4)", buffers)
    code = pipe(pipe(buffers, "mlir-opt-19", *LOWER.split()), "mlir-translate-19", "--mlir-to-llvmir")
    pipe(code, "clang-19", "-O3", "-march=native", "-w", "-shared", "-fPIC", "-xir", "-", "-o", library, "-lm")


def descriptor(array: NDArray[np.float32]) -> ctypes.Array[ctypes.c_int64]:
    fields = [array.ctypes.data, array.ctypes.data, 0, *array.shape, *(s // array.itemsize for s in array.strides)]
    return (ctypes.c_int64 * len(fields))(*fields)


def time_library(library: Path, model: Model, expected: Tensor, calls: int) -> float:
    """The best time of a call, each of which must agree with NumPy."""
    function = ctypes.CDLL(str(library))[f"_mlir_ciface_{model.name}"]
    arrays = [argument.value.astype(np.float32) for argument in model.arguments]
    arguments, result = [descriptor(array) for array in arrays], descriptor(expected.value.astype(np.float32))
    times = []
    for _ in range(calls):
        times.append(timeit.timeit(lambda: function(result, *arguments), number=1))
        found = np.ctypeslib.as_array(ctypes.cast(result[1], ctypes.POINTER(ctypes.c_float)), expected.shape)
        np.testing.assert_allclose(found, expected.value, atol=1e-4 * np.abs(expected.value).max())
        ctypes.CDLL(None).free(ctypes.c_void_p(result[0]))
    return min(times)


def sgemm_gflops(size: int = 1024) -> float:
    matrix = np.ones((size, size), np.float32)
    return 2e-9 * size**3 / min(timeit.repeat(lambda: matrix @ matrix, number=1, repeat=10))


def measure(sair: str, model: Model, result: Tensor, folder: Path, with_mlir: bool) -> list[float]:
    model.save(result, folder)
    source, ours, theirs = folder / f"{model.name}.mlir", folder / "ours.so", folder / "theirs.so"
    start = time.perf_counter()
    subprocess.run([sair, "compile", source, "-o", ours], check=True)
    compile_seconds = time.perf_counter() - start
    seconds = time_library(ours, model, result, calls=10)
    gflops = 1e-9 * model.flops / seconds
    row = [compile_seconds, 1e3 * seconds, gflops, gflops / sgemm_gflops()]
    if with_mlir:
        compile_with_mlir(source, theirs)
        row.append(1e3 * time_library(theirs, model, result, calls=1))
    return row


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="time only the networks whose names match")
    parser.add_argument("--sair", default="build/bin/sair")
    parser.add_argument("--no-mlir", action="store_true", help="leave out stock MLIR, which takes seconds a call")
    options = parser.parse_args()
    titles = ["network", "compiling, s", "a call, ms", "GFLOP/s", "share of `sgemm`'s"]
    titles += [] if options.no_mlir else ["stock MLIR, ms"]
    print("|", " | ".join(titles), "|\n|" + " --- |" * len(titles))
    for name, model, result in networks():
        if re.search(options.pattern, name):
            with tempfile.TemporaryDirectory() as folder:
                row = measure(options.sair, model, result, Path(folder), not options.no_mlir)
            print(f"| {name} |", " | ".join(f"{cell:.3g}" if cell < 100 else f"{cell:.0f}" for cell in row), "|")


if __name__ == "__main__":
    main()
