"""Measures what a small run costs, and how time and memory grow when a program becomes ten times as large."""

import argparse
import os
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path
from time import perf_counter


def kernel(statements: list[str]) -> str:
    return "\n".join(["def f(X: f32[m, n], Y: f32[m, n]) {", "T0[i, j] = exp(X[i, j])", *statements, "}"])


def chain(count: int) -> str:
    steps = [f"T{at + 1}[i, j] = T{at}[i, j] * {at}.5 + X[i, j]" for at in range(count)]
    return kernel([*steps, f"Y[i, j] = T{count}[i, j]"])


def fan_out(count: int) -> str:
    steps = [f"T{at + 1}[i, j] = T{at}[i, j] + T0[i, j] * {at}.5" for at in range(count)]
    return kernel([*steps, f"Y[i, j] = T{count}[i, j]"])


def programs(count: int) -> str:
    """Each statement loads its neighbour's result at a shifted index, which ends a program."""
    steps = [f"T{at + 1}[i, j in 0..n] = exp(T{at}[i, n - 1 - j])" for at in range(count)]
    return kernel([*steps, f"Y[i, j] = T{count}[i, j]"])


def functions(count: int) -> str:
    return "\n".join(f"def f{at}(X: f32[n], Y: f32[n]) {{\nY[i] = X[i] * {at}.5\n}}" for at in range(count))


def constant(megabytes: int) -> str:
    shape = f"tensor<{megabytes * 250_000}xi32>"
    return f"""func.func @f(%i: index) -> i32 {{
      %table = arith.constant dense<"0x{os.urandom(megabytes * 1_000_000).hex()}"> : {shape}
      %x = tensor.extract %table[%i] : {shape}
      func.return %x : i32
    }}"""


SHAPES: list[tuple[str, Callable[[int], str], int]] = [
    ("chain of maps", chain, 1000),
    ("fan-out", fan_out, 1000),
    ("programs", programs, 50),
    ("functions", functions, 50),
    ("MB of constant", constant, 10),
]


def measure(command: list[str]) -> tuple[float, float]:
    """The seconds and the peak MiB of one run. A direct child's peak would count this process's memory too."""
    start = perf_counter()
    report = subprocess.run(["time", "-f", "%M", *command], check=True, capture_output=True, text=True)
    return perf_counter() - start, int(report.stderr.split()[-1]) / 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sair", default="build/bin/sair")
    sair = parser.parse_args().sair
    example = Path(__file__).parents[1] / "examples" / "softmax.ix"
    time, memory = measure([sair, "run", str(example), "X=random:8x100", "Y=zeros:8x100"])
    print(f"a small `sair run`: {time:.2f} s, {memory:.0f} MiB")
    print(f"{'program':22} {'command':8} {'seconds':>8} {'growth':>7} {'MiB':>6} {'growth':>7}")
    with tempfile.TemporaryDirectory() as folder:
        for name, write, size in SHAPES:
            sources = [Path(folder, "small"), Path(folder, "large")]
            sources[0].write_text(write(size))
            sources[1].write_text(write(10 * size))
            for words in (["opt", "--sair-auto-schedule", "-o", f"{folder}/out"], ["compile", "-o", f"{folder}/out.o"]):
                (small_time, small_memory), (time, memory) = (measure([sair, *words, str(path)]) for path in sources)
                print(
                    f"{f'{10 * size} {name}':22} {words[0]:8} {time:8.2f} {time / small_time:7.1f} "
                    f"{memory:6.0f} {memory / small_memory:7.1f}"
                )


if __name__ == "__main__":
    main()
