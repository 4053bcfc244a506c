"""Measures what a small run costs, and how time and memory grow when a program becomes ten times as large.

Each shape is a function that writes a program of a given size. Times are CPU seconds over all threads. Growth leaves
out the cost of starting the compiler, which would make every small program look slow, and so every shape linear.
"""

import argparse
import os
import resource
import subprocess
import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import onnx

WIDTH = 64  # Of weights, and of the rows that they multiply.

# Index notation.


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


def stencils(count: int) -> str:
    """Two arrays take turns, inside one time loop."""
    steps = [
        f"{'YX'[at % 2]}[i, j] = {'XY'[at % 2]}[i, j] * {at}.5 + ({'XY'[at % 2]}[i - 1, j] else 0)"
        for at in range(count)
    ]
    return "\n".join(["def f(s: index, X: f32[m, n], Y: f32[m, n]) {", "for t in 0..s {", *steps, "}", "}"])


def time_loops(count: int) -> str:
    step = "for t in 0..n {\nstep(T0, Y)\nT0[i, j in 1..n] += f32(t) * Y[i, j - 1]\n}"
    return kernel([step] * count) + "\ndef step(A: f32[m, n], B: f32[m, n]) { B[i, j] += A[i, j] }"


def functions(count: int) -> str:
    return "\n".join(f"def f{at}(X: f32[n], Y: f32[n]) {{\nY[i] = X[i] * {at}.5\n}}" for at in range(count))


def live_arrays(count: int) -> str:
    """The second half reads the arrays of the first in reverse order, so all are live in the middle."""
    made = [f"T{at + 1}[i, j in 0..n] = T{at}[i, n - 1 - j] * {at}.5" for at in range(count)]
    return kernel([*made, *(f"Y[i, j] += T{at}[m - 1 - i, j]" for at in range(count, 0, -1))])


def parameters(count: int) -> str:
    """One loop reads all the arrays."""
    arrays, terms = (", ".join(f"A{at}: f32[m, n]" for at in range(count)), (f"A{at}[i, j]" for at in range(count)))
    return f"def f({arrays}, Y: f32[m, n]) {{\nY[i, j] = {' + '.join(terms)}\n}}"


def long_expression(count: int) -> str:
    return kernel(["Y[i, j] = " + " + ".join(f"(T0[i, j] - {at}.5) * X[i, j]" for at in range(count))])


def scalar_statements(count: int) -> str:
    steps = [f"s{at + 1} = s{at} * x + {at}.5" for at in range(count)]
    return "\n".join(["def f(x: f32) -> f32 {", "s0 = x", *steps, f"return s{count}", "}"])


def scalar_calls(count: int) -> str:
    steps = [f"T{at + 1}[i, j] = g{at}(T{at}[i, j])" for at in range(count)]
    callees = [f"def g{at}(x: f32) -> f32 {{ return x * x + {at}.5 }}" for at in range(count)]
    return "\n".join([kernel([*steps, f"Y[i, j] = T{count}[i, j]"]), *callees])


def branches(count: int) -> str:
    return kernel([f"if X[0, 0] > {at} {{\nY[i, j] += T0[i, j]\n}}" for at in range(count)])


def deep_loops(count: int) -> str:
    return kernel([*(f"for t{at} in 0..n {{\nY[0, t{at}] += T0[0, t{at}]" for at in range(count)), "}\n" * count])


# MLIR text.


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


def crossing_tensors(count: int, side: str = "^side$, ^next$\n^side$: cf.br ^next$", after: Iterable[str] = ()) -> str:
    """All the tensors are made in one block, and used in a distant one, which `after` follows.

    `side` has the successors of each branch on the way, and any block between that branch and the next.
    """
    made = [
        f"%a{at} = linalg.mul ins(%{f'a{at - 1}' if at else 'x'}, %x : T, T) outs(%x : T) -> T" for at in range(count)
    ]
    blocks = [f"cf.cond_br %c$, {side}\n^next$:".replace("$", str(at)) for at in range(count)]
    tests = [f"%k{at} = arith.constant {at} : index\n%c{at} = arith.cmpi eq, %i, %k{at} : index" for at in range(count)]
    used = [
        f"%e{at} = tensor.extract %a{at}[%i] : T\n%s{at + 1} = arith.addf %s{at}, %e{at} : f32" for at in range(count)
    ]
    header = "func.func @f(%x: T, %i: index, %s0: f32) -> f32 {"
    lines = [header, *made, *tests, *blocks, *used, f"return %s{count} : f32", *after, "}"]
    return "\n".join(lines).replace("T", "tensor<?xf32>")


RETURNING_BLOCK = "^side$: %r$ = tensor.extract %a$[%i] : T\nreturn %r$ : f32"


def early_returns(count: int) -> str:
    return crossing_tensors(count, f"^side$, ^next$\n{RETURNING_BLOCK}")


def returns_at_the_end(count: int) -> str:
    return crossing_tensors(count, "^side$, ^next$", (RETURNING_BLOCK.replace("$", str(at)) for at in range(count)))


def shared_return(count: int) -> str:
    return crossing_tensors(count, "^side0, ^next$", [RETURNING_BLOCK.replace("$", "0")])


def subviews(count: int) -> str:
    """Each is a view of the one before, and is read."""
    steps = [
        f"%v{at + 1} = memref.subview %v{at}[1] [%n] [1] : T to T\n"
        f"%e{at} = memref.load %v{at + 1}[%i] : T\n%s{at + 1} = arith.addf %s{at}, %e{at} : f32"
        for at in range(count)
    ]
    lines = ["func.func @f(%v0: T, %n: index, %i: index, %s0: f32) -> f32 {", *steps, f"return %s{count} : f32", "}"]
    return "\n".join(lines).replace("T", "memref<?xf32, strided<[1], offset: ?>>")


def projections(count: int) -> str:
    """Each takes the last value of the one before, along a dimension that it does not vary with."""
    steps = [
        f"%v{at + 1} = sair.proj_last of[d0:%i] %v{at} : #sair.shape<d0:static_range<4>>, f32" for at in range(count)
    ]
    return "\n".join(
        [
            "func.func @f(%x: f32) -> f32 {\n%y = sair.program {",
            "%i = sair.static_range : !sair.static_range<4>",
            "%v0 = sair.from_scalar %x : !sair.value<(), f32>",
            *steps,
            f"sair.exit %v{count} : f32\n}} : f32\nreturn %y : f32\n}}",
        ]
    )


def loop_nests(count: int, nest: str) -> str:
    """`nest` updates `%new` from `%old`, and two arrays take turns at being those."""
    nests = [nest.replace("%old", f"%a{at % 2}").replace("%new", f"%a{1 - at % 2}") for at in range(count)]
    constants = [f"%c{value} = arith.constant {value} : index" for value in (0, 1, 63)]
    lines = ["func.func @f(%a0: T, %a1: T) {", *constants, *nests, "return", "}"]
    return "\n".join(lines).replace("T", "memref<64x64xf32>")


def affine_nests(count: int) -> str:
    nest = """affine.for %i = 0 to 63 { affine.for %j = 0 to 63 {
      %x = affine.load %old[%i + 1, %j] : T
      %y = affine.load %old[%i, %j + 1] : T
      %z = arith.mulf %x, %y : f32
      affine.store %z, %new[%i, %j] : T
    } }"""
    return loop_nests(count, nest)


def scf_nests(count: int) -> str:
    nest = """scf.for %i = %c0 to %c63 step %c1 { scf.for %j = %c0 to %c63 step %c1 {
      %x = memref.load %old[%i, %j] : T
      %y = memref.load %new[%i, %j] : T
      %z = arith.mulf %x, %y : f32
      memref.store %z, %new[%i, %j] : T
    } }"""
    return loop_nests(count, nest)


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


def resources(count: int) -> str:
    step = "%w$ = arith.constant dense_resource<w$> : T\n%new = arith.mulf %old, %w$ : T"
    blobs = ",\n".join(f'w{at}: "0x04000000{weights(at).tobytes().hex()}"' for at in range(count))
    section = f"{{-# dialect_resources: {{ builtin: {{ {blobs} }} }} #-}}"
    return tensor_chain(count, step, section).replace("?", str(WIDTH))


def weights(seed: int) -> np.ndarray:
    return np.random.default_rng(seed).random(WIDTH, np.float32)


# ONNX.


def model(nodes: Iterable[str], outputs: list[str], inputs: Iterable[str] = (), initializers: int = 0) -> bytes:
    """The nodes can read `t0`, the flag `c`, the count `k`, the further `inputs`, and initializers from `w0` on."""
    ins, outs = (", ".join(f"float[n, {WIDTH}] {name}" for name in names) for names in (["t0", *inputs], outputs))
    body = "\n".join(nodes)
    text = f'<ir_version: 10, opset_import: ["": 21]> f (bool c, int64 k, {ins}) => ({outs}) {{ {body} }}'
    parsed = onnx.parser.parse_model(text)
    parsed.graph.initializer.extend(onnx.numpy_helper.from_array(weights(at), f"w{at}") for at in range(initializers))
    return parsed.SerializeToString()


def node_chain(count: int, step: str, initializers: int = 0) -> bytes:
    """`step` makes `NEW` from `OLD`. Its other names end in `$`."""
    steps = (step.replace("OLD", f"t{at}").replace("NEW", f"t{at + 1}").replace("$", str(at)) for at in range(count))
    return model(steps, [f"t{count}"], initializers=initializers)


def onnx_chain(count: int) -> bytes:
    return node_chain(count, "s$ = Mul(OLD, t0) NEW = Relu(s$)")


def onnx_layers(count: int) -> bytes:
    return node_chain(count, "s$ = Softmax(OLD) NEW = Add(s$, OLD)")


def onnx_initializers(count: int) -> bytes:
    return node_chain(count, "NEW = Mul(OLD, w$)", count)


def onnx_fan_out(count: int) -> bytes:
    """All the branches are live until one node sums them."""
    arms = [f"s{at} = Mul(t0, w{at}) a{at} = Softmax(s{at})" for at in range(count)]
    return model([*arms, f"y = Sum({', '.join(f'a{at}' for at in range(count))})"], ["y"], initializers=count)


def onnx_ports(count: int) -> bytes:
    inputs, outputs = ([f"{letter}{at}" for at in range(count)] for letter in "xy")
    return model((f"y{at} = Add(x{at}, t0)" for at in range(count)), outputs, inputs)


def onnx_ifs(count: int) -> bytes:
    arms = "then_branch = yes () => (a$) { a$ = Mul(OLD, t0) }, else_branch = no () => (b$) { b$ = Add(OLD, t0) }"
    return node_chain(count, f"NEW = If(c) <{arms}>")


def onnx_loops(count: int) -> bytes:
    body = "step (i$, go$, x$) => (on$, y$) { on$ = Identity(go$) y$ = Mul(x$, t0) }"
    return node_chain(count, f"NEW = Loop(k, c, OLD) <body = {body}>")


class Shape(NamedTuple):
    name: str
    write: Callable[[int], str | bytes]
    size: int  # Of the larger program.


SHAPES = [
    Shape("maps in a chain", chain, 3000),
    Shape("maps in a fan", fan_out, 3000),
    Shape("programs", programs, 100),
    Shape("time loops", time_loops, 100),
    Shape("stencils in a time loop", stencils, 50),
    Shape("functions", functions, 200),
    Shape("ragged sums", ragged, 30),
    Shape("live arrays", live_arrays, 200),
    Shape("arrays in one sum", parameters, 300),
    Shape("terms of an expression", long_expression, 2000),
    Shape("scalar statements", scalar_statements, 20000),
    Shape("scalar calls", scalar_calls, 2000),
    Shape("branches", branches, 100),
    Shape("nested loops", deep_loops, 20),
    Shape("tensor ops", tensor_ops, 5000),
    Shape("nested slices", nested_slices, 10000),
    Shape("slice updates", slice_updates, 1000),
    Shape("tensor calls", tensor_calls, 1500),
    Shape("tensors across blocks", crossing_tensors, 1000),
    Shape("tensors past early returns", early_returns, 300),
    Shape("tensors past returns at the end", returns_at_the_end, 300),
    Shape("tensors past one shared return", shared_return, 300),
    Shape("subviews", subviews, 3000),
    Shape("projections", projections, 10000),
    Shape("affine nests", affine_nests, 200),
    Shape("scf nests", scf_nests, 200),
    Shape("decided calls", decided_calls, 2000),
    Shape("stores", stores, 10000),
    Shape("MB of constant", constant, 20),
    Shape("resources", resources, 500),
    Shape("ONNX pairs of maps", onnx_chain, 2000),
    Shape("ONNX layers", onnx_layers, 500),
    Shape("ONNX initializers", onnx_initializers, 500),
    Shape("ONNX parallel arms", onnx_fan_out, 200),
    Shape("ONNX inputs and outputs", onnx_ports, 200),
    Shape("ONNX Ifs", onnx_ifs, 100),
    Shape("ONNX Loops", onnx_loops, 100),
]
COMMANDS = {"opt": ["opt", "--convert-linalg-to-sair", "--sair-auto-schedule"], "compile": ["compile"]}


class Cost(NamedTuple):
    seconds: float
    mebibytes: float  # At the peak.


def children_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def run_once(command: list[str]) -> Cost:
    """`time` measures the memory, since the peak of a direct child would include this process's."""
    start = children_seconds()
    report = subprocess.run(["time", "-f", "%M", *command], check=True, capture_output=True, text=True)
    return Cost(children_seconds() - start, int(report.stderr.split()[-1]) / 1024)


def measure(command: list[str]) -> Cost:
    """A short run is noisy, so it is the best of three."""
    first = run_once(command)
    return first if first.seconds > 0.1 else min(first, run_once(command), run_once(command))


def growth(floor: float, small: float, large: float, noise: float) -> str:
    """A dash if the small program costs too little to be measured."""
    return f"{(large - floor) / (small - floor):.1f}" if small - floor > noise else "-"


def write_program(folder: str, shape: Shape, size: int) -> str:
    program = shape.write(size)
    path = Path(folder, f"{size}.onnx" if isinstance(program, bytes) else f"{size}.txt")
    path.write_bytes(program if isinstance(program, bytes) else program.encode())
    return str(path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("words", nargs="*", help="only the shapes with one of these in their name")
    parser.add_argument("--sair", default="build/bin/sair")
    parser.add_argument("--scale", type=float, default=1, help="multiplies every size")
    options = parser.parse_args()
    example = Path(__file__).parents[1] / "examples" / "softmax.ix"
    start = measure([options.sair, "run", str(example), "X=random:8x100", "Y=zeros:8x100"])
    print(f"A small `sair run`: {start.seconds:.2f} s, {start.mebibytes:.0f} MiB\n")
    print("| program | `opt`, s | growth | `compile`, s | growth | MiB | growth |\n" + "| --- " * 7 + "|")
    with tempfile.TemporaryDirectory() as folder:
        commands = [[options.sair, *words, "-o", f"{folder}/out.o"] for words in COMMANDS.values()]
        trivial = write_program(folder, Shape("trivial", scalar_statements, 1), 1)
        floors = [measure([*command, trivial]) for command in commands]
        for shape in SHAPES:
            if options.words and not any(word in shape.name for word in options.words):
                continue
            tenth = max(1, round(shape.size * options.scale / 10))
            paths = [write_program(folder, shape, size) for size in (tenth, 10 * tenth)]
            cells = [f"{10 * tenth} {shape.name}"]
            for command, floor in zip(commands, floors, strict=True):
                small, large = (measure([*command, path]) for path in paths)
                cells += [f"{large.seconds:.2f}", growth(floor.seconds, small.seconds, large.seconds, 0.002)]
            cells += [f"{large.mebibytes:.0f}", growth(floor.mebibytes, small.mebibytes, large.mebibytes, 1)]
            print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
