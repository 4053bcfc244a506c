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


def ragged(count: int) -> str:
    steps = [f"T{at + 1}[i, j] = T{at}[i, j] + sum[k in 0..j](X[i, k] * {at}.5)" for at in range(count)]
    return kernel([*steps, f"Y[i, j] = T{count}[i, j]"])


def time_loops(count: int) -> str:
    step = "for t in 0..n {\nstep(T0, Y)\nT0[i, j in 1..n] += f32(t) * Y[i, j - 1]\n}"
    return kernel([step] * count) + "\ndef step(A: f32[m, n], B: f32[m, n]) { B[i, j] += A[i, j] }"


def functions(count: int) -> str:
    return "\n".join(f"def f{at}(X: f32[n], Y: f32[n]) {{\nY[i] = X[i] * {at}.5\n}}" for at in range(count))


def tensor_chain(count: int, step: str, more: str = "") -> str:
    """`step` makes `%new` from `%old`. Its other names end in `$`, and `T` is the type of all."""
    steps = [
        step.replace("%old", f"%t{at}").replace("%new", f"%t{at + 1}").replace("$", str(at)) for at in range(count)
    ]
    lines = ["func.func @f(%t0: T, %x: T, %n: index) -> T {", *steps, f"return %t{count} : T", "}", more]
    return "\n".join(lines).replace("T", "tensor<?xf32>")


def tensor_ops(count: int) -> str:
    return tensor_chain(count, "%new = linalg.mul ins(%old, %x : T, T) outs(%old : T) -> T")


def nested_slices(count: int) -> str:
    return tensor_chain(count, "%new = tensor.extract_slice %old[1] [%n] [1] : T to T")


def slice_updates(count: int) -> str:
    return tensor_chain(count, "%new = tensor.insert_slice %x into %old[$] [%n] [1] : T into T")


def tensor_calls(count: int) -> str:
    callee = "func.func private @g(%x: T) -> T {\n%y = arith.mulf %x, %x : T\nreturn %y : T\n}"
    return tensor_chain(count, "%new = call @g(%old) : (T) -> T", callee)


def stores(count: int) -> str:
    steps = [
        f"%i{at} = arith.constant {at} : index\nmemref.store %x, %to[%i{at}] : memref<?xf32>" for at in range(count)
    ]
    return "\n".join(["func.func @f(%to: memref<?xf32>, %x: f32) {", *steps, "return", "}"])


def decided_calls(count: int) -> str:
    """Each map calls a function of its own, in a loop that is marked by hand."""
    maps = [
        f"""%v{at + 1} = sair.map[d0:%i] %v{at}(d0) attributes {{instances = [{{loop_nest = [
          {{name = "i{at}", iter = #sair.mapping_expr<d0>, vectorize = 4}}]}}]}} {{
        ^bb0(%at: index, %x: f32):
          %y = func.call @f{at}(%x) : (f32) -> f32
          sair.return %y : f32
        }} : #sair.shape<d0:static_range<64>>, (f32) -> f32"""
        for at in range(count)
    ]
    square = "(%x: f32) -> f32 {\n%y = arith.mulf %x, %x : f32\nreturn %y : f32\n}"
    array = "#sair.shape<d0:static_range<64>>, memref<64xf32>"
    start = f"""func.func @main(%A: memref<64xf32>) {{ sair.program {{
      %a = sair.from_scalar %A : !sair.value<(), memref<64xf32>>
      %i = sair.static_range : !sair.static_range<64>
      %v0 = sair.from_memref %a memref[d0:%i] {{buffer_name = "old"}} : {array}"""
    end = f'sair.to_memref %a memref[d0:%i] %v{count}(d0) {{buffer_name = "new"}} : {array}\nsair.exit }}\nreturn }}'
    return "\n".join([start, *maps, end, *(f"func.func private @f{at}{square}" for at in range(count))])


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
    ("time loops", time_loops, 30),
    ("functions", functions, 50),
    ("ragged sums", ragged, 30),
    ("tensor ops", tensor_ops, 1000),
    ("nested slices", nested_slices, 1000),
    ("slice updates", slice_updates, 100),
    ("tensor calls", tensor_calls, 150),
    ("decided calls", decided_calls, 200),
    ("stores", stores, 5000),
    ("MB of constant", constant, 10),
]
OPT = ["opt", "--convert-linalg-to-sair", "--sair-auto-schedule"]


def run_once(command: list[str]) -> tuple[float, float]:
    """The seconds and the peak MiB of one run. A direct child's peak would count this process's memory too."""
    start = perf_counter()
    report = subprocess.run(["time", "-f", "%M", *command], check=True, capture_output=True, text=True)
    return perf_counter() - start, int(report.stderr.split()[-1]) / 1024


def measure(command: list[str]) -> tuple[float, float]:
    return min(run_once(command), run_once(command))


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
            for words in ([*OPT, "-o", f"{folder}/out"], ["compile", "-o", f"{folder}/out.o"]):
                (small_time, small_memory), (time, memory) = (measure([sair, *words, str(path)]) for path in sources)
                print(
                    f"{f'{10 * size} {name}':22} {words[0]:8} {time:8.2f} {time / small_time:7.1f} "
                    f"{memory:6.0f} {memory / small_memory:7.1f}"
                )


if __name__ == "__main__":
    main()
