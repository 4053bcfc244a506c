"""An outside judge: Debian's MLIR verifies the loop IR, and runs some of it to the interpreter's results."""

import re

import pytest
from harness import ROOT, execute, sair

PROGRAMS = ROOT / "tests" / "programs"
RUN = {
    "language": ["delay", "fibonacci", "lower_bound", "tetrahedral", "triangular_value", "in_place_transpose_direct"],
    "kernels": ["argmax", "gemm", "matmul_int8", "summed_area", "trmm"],
    "decisions": ["block_sums_unstriped", "matmul_tuned", "pipeline_rematerialized_tile", "scan_tiled_both"],
    "loops": ["split_sums", "split_arg_max"],
}
INEXACT = ["language/triangular_value"]  # Its sums round, so their bits depend on their order.
STAGES = {
    "scalar": ["--convert-sair-to-loop"],
    "vector": ["--sair-auto-schedule", "--convert-sair-to-loop", "--sair-optimize-loops"],
}
TO_LLVM = [
    *("--convert-vector-to-scf", "--convert-scf-to-cf", "--expand-strided-metadata", "--lower-affine"),
    *("--arith-expand", "--convert-vector-to-llvm", "--convert-math-to-llvm", "--finalize-memref-to-llvm"),
    *("--convert-func-to-llvm", "--reconcile-unrealized-casts"),
]


@pytest.mark.parametrize("stage", STAGES)
@pytest.mark.parametrize("folder", RUN)
def test_mlir_verifies_the_loops(folder: str, stage: str) -> None:
    modules = [sair("opt", path, *STAGES[stage]).stdout for path in sorted((PROGRAMS / folder).glob("*.sair"))]
    verified = execute("mlir-opt-19", "--split-input-file", input="// -----\n".join(modules)).stdout
    assert verified.count("func.func") >= len(modules) > 0


def loop_nest(sizes: list[str], body: str) -> str:
    """Runs `body` at each point. It updates the i64 in %cell from %old to %new."""
    body = f"%old = memref.load %cell[] : memref<i64>\n{body}\nmemref.store %new, %cell[] : memref<i64>"
    for dim, size in enumerate(sizes):
        body = f"%n{dim} = arith.constant {size} : index\nscf.for %i{dim} = %c0 to %n{dim} step %c1 {{\n{body}\n}}"
    return f"scf.if %true {{\n{body}\n}}\n"


def from_i64(value: str, element: str) -> str:
    if element == "i64":
        return f"arith.addi {value}, %zero : i64"
    cast = "sitofp" if element[0] == "f" else "index_cast" if element == "index" else "trunci"
    return f"arith.{cast} {value} : i64 to {element}"


def mix(value: str, element: str) -> str:
    """Mixes a scalar into the checksum."""
    if element == "i64":
        wide = f"arith.addi {value}, %zero : i64"
    elif element[0] == "f":
        wide = f"arith.fptosi %scaled : {element} to i64"
    else:
        wide = f"arith.{'index_cast' if element == 'index' else 'extsi'} {value} : {element} to i64"
    scale = f"%by = arith.constant 16.0 : {element}\n%scaled = arith.mulf {value}, %by : {element}\n"
    update = "%t = arith.muli %old, %prime : i64\n%new = arith.addi %t, %wide : i64"
    return f"{scale if element[0] == 'f' else ''}%wide = {wide}\n{update}"


def array_code(name: str, kind: str, sizes: list[str]) -> tuple[str, str]:
    """Code that makes an array of small random integers, and code that mixes it into the checksum."""
    element = re.split(r"(?<=[?\d])x|<", kind[:-1])[-1]
    static = f"memref<{''.join(size + 'x' for size in sizes)}{element}>"
    at = f"%{name}[{', '.join(f'%i{dim}' for dim in range(len(sizes)))}] : {kind}"
    draw = (
        "%t = arith.muli %old, %prime : i64\n%new = arith.addi %t, %prime : i64\n"
        f"%top = arith.shrsi %new, %shift : i64\n%x = {from_i64('%top', element)}\nmemref.store %x, {at}"
    )
    make = f"%{name}.static = memref.alloc() : {static}\n%{name} = memref.cast %{name}.static : {static} to {kind}\n"
    return make + loop_nest(sizes, draw), loop_nest(sizes, f"%x = memref.load {at}\n{mix('%x', element)}")


def with_main(text: str) -> str:
    """Adds a function that calls the program as its last `check` line does, and returns a checksum of all outputs."""
    signature = re.search(r"func\.func (@\w+)\((.*?)\)\s*(?:->\s*\(?(.*?)\)?\s*)?\{", text, re.DOTALL)
    assert signature
    given = dict(word.split("=") for word in re.findall(r"// check:(.*)", text)[-1].split() if "=" in word)
    kinds = dict(re.findall(r"%(\w+): ([^,\s]+)", signature[2]))
    results = re.findall(r"\w+", signature[3] or "")
    before, after = "", ""
    for name, kind in kinds.items():
        if kind.startswith("memref"):
            make, checksum = array_code(f"arg.{name}", kind, re.findall(r"\d+", "".join(given[name].split(":")[1:2])))
            before, after = before + make, after + checksum
        else:
            before += f"%arg.{name} = arith.constant {float(given[name]) if kind[0] == 'f' else given[name]} : {kind}\n"
    after += "".join(loop_nest([], mix(f"%out#{i}", kind)) for i, kind in enumerate(results))
    call = f"func.call {signature[1]}({', '.join('%arg.' + name for name in kinds)})"
    return f"""{text}
        func.func @main() -> i64 {{
          %c0 = arith.constant 0 : index
          %c1 = arith.constant 1 : index
          %true = arith.constant true
          %zero = arith.constant 0 : i64
          %shift = arith.constant 61 : i64
          %prime = arith.constant 6364136223846793005 : i64
          %cell = memref.alloca() : memref<i64>
          memref.store %zero, %cell[] : memref<i64>
          {before}
          {f"%out:{len(results)} =" if results else ""} {call} : ({", ".join(kinds.values())}) -> ({", ".join(results)})
          {after}
          %checksum = memref.load %cell[] : memref<i64>
          func.return %checksum : i64
        }}"""


@pytest.mark.parametrize("stage", STAGES)
@pytest.mark.parametrize("name", [f"{folder}/{name}" for folder, names in RUN.items() for name in names])
def test_mlir_runs_the_loops_to_the_same_results(name: str, stage: str) -> None:
    text = with_main((PROGRAMS / f"{name}.sair").read_text())
    fp = "--fp=strict" if name in INEXACT else "--fp=relaxed"
    expected = sair("run", "-", "--engine", "interpreter", fp, input=text).stdout.split()[-1]
    lowered = execute("mlir-opt-19", *TO_LLVM, input=sair("opt", "-", *STAGES[stage], fp, input=text).stdout).stdout
    assert execute("mlir-cpu-runner-19", "--entry-point-result=i64", input=lowered).stdout.strip() == expected
