"""Every element-wise op, on every type and its awkward values, gives the interpreter's bits on every processor."""

import itertools
import platform
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pytest
from harness import ROOT, execute, sair

INTEGERS = {"i1": 1, "i8": 8, "i16": 16, "i32": 32, "i64": 64}
FLOATS = {"f16": 16, "bf16": 16, "f32": 32, "f64": 64}
BITS = INTEGERS | FLOATS
VALUES = 24  # Each op sees all pairs of them.
COUNT = VALUES * VALUES
LANES = 8

# The name, syntax, types and traits of each element-wise op, so that a new row is tested at once.
ROWS = re.findall(
    r'"(\S+)", +SYNTAX_(UNARY|BINARY|TERNARY), +TYPES_(INTEGER|FLOAT), +([^,]+),',
    (ROOT / "sair/ops/scalar_ops.h").read_text(),
)
OPERANDS = {"UNARY": "%a", "BINARY": "%a, %b", "TERNARY": "%a, %b, %a"}

DRIVER = """
#include "code.h"
#include <stdio.h>
static int64_t out[SIZE];
int main(void) {
  SairMemref_1d_i64 memref = sair_memref_1d_i64(out, SIZE);
  _mlir_ciface_all_ops(&memref);
  return !fwrite(out, sizeof out, 1, fopen("out.bin", "wb"));
}
"""


def awkward_bits(element: str) -> list[int]:
    bits = BITS[element]
    if element in INTEGERS:
        top = 1 << (bits - 1)
        # The last ones lie just above a tie of a 16-bit float, which rounding twice would miss.
        chosen = [0, 1, -1, 2, -2, 3, 7, -7, bits - 1, bits, top, top - 1, top + 1]
        chosen += [(top >> 1) + (top >> 9) + 1, -(top >> 1) - (top >> 9) - 1, (top >> 1) + (top >> 9)]
    else:
        values = [0.0, -0.0, 1, -1, 0.5, -2.5, 3.5, np.inf, -np.inf, np.nan, 300, 1 + 2**-8 + 2**-40]
        values += [1 + 2**-11 + 2**-40, -1 - 2**-11 + 2**-40, 65519.999999]
        width = 32 if element == "bf16" else bits
        chosen = [int(x) >> (width - bits) for x in np.array(values, f"f{width // 8}").view(f"u{width // 8}")] + [1]
    random = np.random.default_rng(bits).integers(0, 2**63, VALUES - len(chosen))
    return [int(x) % (1 << bits) for x in [*chosen, *random]]


def cases(element: str, with_library: bool) -> Iterator[tuple[str, str]]:
    """Yields ops and their result types. <T> is the type T, or a vector of it."""
    same = f": <{element}>"
    for name, syntax, types, traits in ROWS:
        if (types == "FLOAT") == (element in FLOATS) and (with_library or "APPROXIMATED" not in traits):
            yield f"{name} {'%a, %nonzero' if 'MAY_FAIL' in traits else OPERANDS[syntax]} {same}", element
    if element in INTEGERS:
        yield from ((f"arith.cmpi {p}, %a, %b {same}", "i1") for p in ["eq", "slt", "sge", "ult", "ugt"])
    else:
        yield from ((f"arith.cmpf {p}, %a, %b {same}", "i1") for p in ["oeq", "olt", "one", "ord", "ueq", "uge"])
    if element in FLOATS and with_library:
        yield f"math.fpowi %a, %b_bits {same}, <i{BITS[element]}>", element
    for target in BITS:
        yield from ((f"arith.{op} %a {same} to <{target}>", target) for op in conversions(element, target))


def conversions(source: str, target: str) -> list[str]:
    if (source in FLOATS) != (target in FLOATS):
        return ["fptosi", "fptoui"] if source in FLOATS else ["sitofp", "uitofp"]
    if BITS[target] > BITS[source]:
        return ["extf"] if source in FLOATS else ["extsi", "extui"]
    return [] if BITS[target] == BITS[source] else ["truncf" if source in FLOATS else "trunci"]


def loop(element: str, op: str, result: str, start: int, lanes: int) -> str:
    """Stores the bits of the op's results from `start` on, with all NaNs alike."""
    integer, result_integer, access = f"i{BITS[element]}", f"i{BITS[result]}", "vector" if lanes > 1 else "memref"
    wide = ", <i64>" if lanes > 1 else ""
    lines = [f"scf.for %i = %c0 to %count step %c{lanes} {{"]
    for name in "ab":
        lines += [f"%{name}_wide = {access}.load %{name}_all[%i] : memref<{COUNT}xi64>{wide}"]
        cut = "bitcast" if integer == "i64" else "trunci"
        lines += [f"%{name}_bits = arith.{cut} %{name}_wide : <i64> to <{integer}>"]
        lines += [f"%{name} = arith.bitcast %{name}_bits : <{integer}> to <{element}>"]
    one = "dense<1>" if lanes > 1 else "1"
    lines += [f"%one = arith.constant {one} : <{integer}>", f"%nonzero = arith.maxui %b_bits, %one : <{integer}>"]
    lines += [f"%r = {op}", f"%bits = arith.bitcast %r : <{result}> to <{result_integer}>"]
    lines += [f"%wide = arith.{'bitcast' if result_integer == 'i64' else 'extui'} %bits : <{result_integer}> to <i64>"]
    lines += [f"%ok = arith.cmp{'f ord' if result in FLOATS else 'i eq'}, %r, %r : <{result}>"]
    lines += [f"%nan = arith.constant {one} : <i64>", "%kept = arith.select %ok, %wide, %nan : <i1>, <i64>"]
    lines += [f"%start = arith.constant {start} : index", "%at = arith.addi %start, %i : index"]
    text = "\n".join([*lines, f"{access}.store %kept, %out[%at] : memref<?xi64>{wide}", "}\n"])
    if lanes == 1:
        text = text.replace(": <i1>, <i64>", ": <i64>")
    for name in BITS:
        text = text.replace(f"<{name}>", f"vector<{lanes}x{name}>" if lanes > 1 else name)
    return text


def write_program(path: Path, element: str, with_library: bool) -> list[str]:
    """Returns what each run of COUNT outputs is."""
    pairs = np.array(list(itertools.product(awkward_bits(element), repeat=2)), np.uint64).view(np.int64)
    runs = list(itertools.product(cases(element, with_library), [1, LANES]))
    table = f"memref<{COUNT}xi64>"
    text = "".join(f"memref.global constant @{n} : {table} = dense<{c.tolist()}>\n" for n, c in zip("ab", pairs.T))
    text += "func.func @all_ops(%out: memref<?xi64>) {\n"
    text += "".join(f"%{name}_all = memref.get_global @{name} : {table}\n" for name in "ab")
    text += "".join(f"%c{n} = arith.constant {n} : index\n" for n in (0, 1, LANES))
    text += f"%count = arith.constant {COUNT} : index\n"
    text += "".join(loop(element, *case, i * COUNT, lanes) for i, (case, lanes) in enumerate(runs))
    path.write_text(text + "return\n}\n")
    return [f"{op} on {lanes} lanes" for (op, _), lanes in runs]


def run(program: Path, size: int, *options: str) -> np.ndarray:
    sair("run", program, f"out=zeros:{size}", "--out", program.with_suffix(".npz"), *options)
    return np.asarray(np.load(program.with_suffix(".npz"))["out"])


def assert_interpreter_agrees(program: Path, runs: list[str], got: np.ndarray) -> None:
    wrong = (got != run(program, got.size, "--engine=interpreter")).reshape(len(runs), COUNT)
    assert not [(name, np.flatnonzero(row)[:3]) for name, row in zip(runs, wrong) if row.any()]


def test_the_rows_of_the_op_table_are_found() -> None:
    assert {"arith.addi", "math.ipowi", "arith.addf", "math.fma", "math.copysign"} <= {name for name, *_ in ROWS}


@pytest.mark.parametrize("element", BITS)
def test_strict_code_gives_the_bits_of_the_interpreter(tmp_path: Path, element: str) -> None:
    program = tmp_path / "ops.mlir"
    runs = write_program(program, element, with_library=True)
    assert_interpreter_agrees(program, runs, run(program, len(runs) * COUNT, "--fp=strict"))


PROCESSORS = {
    "baseline": (["--cpu=x86-64"], "cc", ["qemu-x86_64", "-cpu", "Nehalem"]),
    "avx2": (["--cpu=x86-64-v3"], "cc", ["qemu-x86_64", "-cpu", "max"]),
    "aarch64": (["--target=aarch64-linux-gnu"], "aarch64-linux-gnu-gcc", ["qemu-aarch64"]),
}


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the cross tools are those of an x86 host")
@pytest.mark.parametrize("element", ["i1", "i64", "f16", "bf16", "f32"])
@pytest.mark.parametrize("processor", PROCESSORS)
def test_other_processors_give_the_same_bits(tmp_path: Path, processor: str, element: str) -> None:
    options, compiler, emulator = PROCESSORS[processor]
    program = tmp_path / "ops.mlir"
    runs = write_program(program, element, with_library=False)
    (tmp_path / "main.c").write_text(DRIVER)
    sair("compile", program, "--fp=strict", "-o", "code.o", "--header", "code.h", *options, cwd=tmp_path)
    execute(compiler, "-static", f"-DSIZE={len(runs) * COUNT}", "main.c", "code.o", "-lm", cwd=tmp_path)
    execute(*emulator, "./a.out", cwd=tmp_path)
    assert_interpreter_agrees(program, runs, np.fromfile(tmp_path / "out.bin", np.int64))


@pytest.mark.parametrize("extension", ["extsi", "extui"])
@pytest.mark.parametrize("narrow", ["i8", "i16"])
def test_products_of_widened_integers_are_exact(narrow: str, extension: str) -> None:
    text = f"""func.func @f(%A: memref<32x{narrow}>, %y: {narrow}, %out: memref<32xi32>) {{
      %c0 = arith.constant 0 : index
      %offset = arith.constant dense<-128> : vector<32xi32>
      %x = vector.load %A[%c0] : memref<32x{narrow}>, vector<32x{narrow}>
      %wide_x = arith.{extension} %x : vector<32x{narrow}> to vector<32xi32>
      %wide_y = arith.{extension} %y : {narrow} to i32
      %ys = vector.broadcast %wide_y : i32 to vector<32xi32>
      %shifted = arith.addi %wide_x, %offset : vector<32xi32>
      %first = arith.muli %ys, %wide_x : vector<32xi32>
      %second = arith.muli %shifted, %ys : vector<32xi32>
      %both = arith.xori %first, %second : vector<32xi32>
      vector.store %both, %out[%c0] : memref<32xi32>, vector<32xi32>
      return
    }}"""
    least = -(1 << (BITS[narrow] - 1))
    sair("check", "-", f"A=random:32:{least}..{least + 100}", f"y={least + 1}", "out=zeros", input=text)


@pytest.mark.parametrize("cpu", ["native", "x86-64-v3"] if platform.machine() == "x86_64" else ["native"])
def test_relaxed_reciprocal_roots_are_within_four_ulp(tmp_path: Path, cpu: str) -> None:
    (tmp_path / "code.mlir").write_text("""
      func.func @roots(%x: memref<32xf32>) {
        %c0 = arith.constant 0 : index
        %v = vector.load %x[%c0] : memref<32xf32>, vector<32xf32>
        %r = math.rsqrt %v : vector<32xf32>
        vector.store %r, %x[%c0] : memref<32xf32>, vector<32xf32>
        return
      }""")
    (tmp_path / "main.c").write_text("""
      #include "code.h"
      #include <stdio.h>
      int main(void) {
        float x[32];
        FILE *in = fopen("in.bin", "rb"), *out = fopen("out.bin", "wb");
        while (fread(x, sizeof x, 1, in)) roots(x, x, 0, 32, 1), fwrite(x, sizeof x, 1, out);
      }""")
    special = np.array([0, -0.0, np.inf, -np.inf, np.nan, -1, -1e-40, 1e-45] * 4, np.float32)
    x = np.concatenate([special, (np.arange(1 << 16, dtype=np.uint32) * 32639).view(np.float32)])
    x.tofile(tmp_path / "in.bin")
    sair("compile", "code.mlir", "--cpu", cpu, "-o", "code.o", "--header", "code.h", cwd=tmp_path)
    execute("cc", "main.c", "code.o", cwd=tmp_path)
    execute(*([] if cpu == "native" else PROCESSORS["avx2"][2]), "./a.out", cwd=tmp_path)
    with np.errstate(all="ignore"):
        exact = (1 / np.sqrt(x.astype(np.float64))).astype(np.float32)
    got = np.fromfile(tmp_path / "out.bin", np.float32)
    assert (np.isnan(got) == np.isnan(exact)).all()
    np.testing.assert_array_max_ulp(got[~np.isnan(got)], exact[~np.isnan(got)], maxulp=4)
