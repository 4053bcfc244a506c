"""Compiled code faults exactly where the interpreter does, however its checks were proved, hoisted or vectorised."""

import os
import random

import numpy as np
import pytest
from harness import sair as command
from random_indices import Writer

import sair

SEEDS = int(os.environ.get("SAIR_INDEX_SEEDS", "120"))
SCALARS = [0, 1, 2, 3, 5, 7, 12, 20, -1, -4, 2**31, 2**62, 2**63 - 1, -(2**63)]


def outcome(kernel, *arguments):
    try:
        return kernel(*arguments, np.zeros((20, 20), np.int64)).tolist()
    except sair.Error as error:
        assert "out of bounds" in str(error) or "zero" in str(error)
        return None


@pytest.mark.parametrize("part", range(4))
def test_random_indices_fault_in_both_engines_or_in_neither(part):
    outcomes = set()
    for seed in range(part, SEEDS, 4):
        text, draw = Writer(seed).function(), random.Random(seed)
        # The scheduler would drop a division whose result is not used, and its fault with it.
        compiled, reference = sair.compile(text, schedule="naive"), sair.compile(text, engine="interpreter")
        for _ in range(30):
            rows, columns = (draw.choice([0, 1, 4, 7, 12, 19, 20, 21, 40]) for _ in range(2))
            a, b = (draw.choice(SCALARS[: draw.choice([8, 10, 14])]) for _ in range(2))
            table = np.array([draw.randint(-1, 8) for _ in range(8)])
            arguments = a, b, table, np.arange(1, 1 + rows * columns).reshape(rows, columns)
            expected = outcome(reference, *arguments)
            assert outcome(compiled, *arguments) == expected, f"seed {seed}: {a=} {b=} {table=} {rows=} {columns=}"
            outcomes.add(expected is None)
    assert outcomes == {False, True}


def function(arguments, body):
    constants = "".join(f"%c{value} = arith.constant {value} : index\n" for value in (0, 1, 2))
    return f"func.func @main({arguments}) {{\n{constants}{body}\nreturn\n}}"


def assertions_in_loops_that_store(text, *flags):
    """The assertions left in those outermost loops that do any work."""
    passes = "--convert-linalg-to-sair", "--convert-sair-to-loop", "--sair-optimize-loops"
    lines = command("opt", "-", *passes, *flags, input=text).stdout.splitlines()
    count, nest = 0, None
    for line in lines:
        indent = len(line) - len(line.lstrip())
        if nest and indent <= nest[0]:
            count += "store" in nest[1] and nest[1].count("cf.assert")
            nest = None
        if nest:
            nest[1] += line
        elif "scf.for" in line or "scf.parallel" in line:
            nest = [indent, ""]
    return count


COPY = "%x = memref.load %X[%at] : memref<?xf32>\nmemref.store %x, %Y[%j] : memref<?xf32>"
INDICES = {
    "flattened": "%row = arith.muli %i, %n : index\n%at = arith.addi %row, %j : index",
    "triangle": "%at = arith.subi %i, %j : index",
    "quotient": "%at = arith.divsi %j, %c2 : index",
    "clamped": "%left = arith.subi %j, %c1 : index\n%at = arith.maxsi %left, %c0 : index",
    "narrow": """%i32 = arith.index_cast %i : index to i32
        %n32 = arith.index_cast %n : index to i32
        %row = arith.muli %i32, %n32 : i32
        %at = arith.index_cast %row : i32 to index""",
}


def nest(index):
    loops = f"scf.for %i = %c0 to %n step %c1 {{\nscf.for %j = %c0 to %i step %c1 {{\n{index}\n{COPY}\n}}\n}}"
    return function("%n: index, %I: memref<?xindex>, %X: memref<?xf32>, %Y: memref<?xf32>", loops)


@pytest.mark.parametrize("name", INDICES)
def test_index_arithmetic_leaves_no_check_in_its_loops(name):
    assert assertions_in_loops_that_store(nest(INDICES[name])) == 0


def test_an_index_from_data_is_checked_in_its_loop_unless_checks_are_off():
    gather = nest("%at = memref.load %I[%j] : memref<?xindex>")
    assert assertions_in_loops_that_store(gather) > 0
    assert assertions_in_loops_that_store(gather, "--no-check-bounds") == 0


def test_isl_proves_what_elimination_cannot():
    body = """scf.for %i = %c0 to %c16 step %c1 {
      %parity = arith.remui %i, %c2 : index
      %is_even = arith.cmpi eq, %parity, %c0 : index
      scf.if %is_even {
        %next = arith.addi %i, %c1 : index
        memref.store %v, %Y[%next] : memref<16xf32>
      }
    }"""
    text = function("%v: f32, %Y: memref<16xf32>", "%c16 = arith.constant 16 : index\n" + body)
    assert assertions_in_loops_that_store(text) == 0


@pytest.mark.parametrize(("end", "step"), [("%c0", "subi"), ("%last", "addi")])
def test_a_guard_that_excludes_an_end_of_the_range_proves_its_neighbour(end, step):
    body = f"""%n = memref.dim %Y, %c0 : memref<?xf32>
    %last = arith.subi %n, %c1 : index
    scf.for %i = %c0 to %n step %c1 {{
      %is_inner = arith.cmpi ne, %i, {end} : index
      scf.if %is_inner {{
        %next = arith.{step} %i, %c1 : index
        memref.store %v, %Y[%next] : memref<?xf32>
      }}
    }}"""
    text = function("%v: f32, %Y: memref<?xf32>", body)
    assert "cf.assert" not in command("opt", "-", "--convert-sair-to-loop", "--sair-optimize-loops", input=text).stdout


@pytest.mark.parametrize("sizes", [(2**62 + 2, 4), (-2, -4)])
def test_the_sizes_of_an_expanded_view_do_not_wrap_round(sizes):
    body = """%view = memref.expand_shape %Y [[0, 1]] output_shape [%m, %n] : memref<?xf32> into memref<?x?xf32>
    memref.store %v, %view[%c2, %c2] : memref<?x?xf32>"""
    kernel = sair.compile(function("%v: f32, %m: index, %n: index, %Y: memref<?xf32>", body))
    with pytest.raises(sair.Error, match="expanded"):
        kernel(1, *sizes, np.zeros(16, np.float32)[:8])


MASK = "%mask = vector.create_mask %n : vector<4xi1>\n%ones = arith.constant dense<1.0> : vector<4xf32>\n"
OFFSETS = "%offsets = arith.constant dense<[1, 0, 2, 3]> : vector<4xi32>\n"
PART = "memref<?xf32, strided<[1], offset: ?>>"
VIEW = f"%view = memref.reinterpret_cast %Y to offset: [%i], sizes: [%n], strides: [1] : memref<?xf32> to {PART}\n"
ONE = "%one = arith.constant 1.0 : f32\n"
FILL = f"linalg.fill ins(%one : f32) outs(%view : {PART})"
# Each writes `n` elements from `i` on.
WRITES = {
    "vector.store": MASK + "vector.store %ones, %Y[%i] : memref<?xf32>, vector<4xf32>",
    "maskedstore": MASK + "vector.maskedstore %Y[%i], %mask, %ones : memref<?xf32>, vector<4xi1>, vector<4xf32>",
    "scatter": MASK
    + OFFSETS
    + "vector.scatter %Y[%i][%offsets], %mask, %ones : memref<?xf32>, vector<4xi32>, vector<4xi1>, vector<4xf32>",
    "transfer": MASK + "vector.transfer_write %ones, %Y[%i], %mask {in_bounds = [true]} : vector<4xf32>, memref<?xf32>",
    "subview": ONE + f"%view = memref.subview %Y[%i] [%n] [1] : memref<?xf32> to {PART}\n" + FILL,
    "filled view": ONE + VIEW + FILL,
    "indexed view": ONE + VIEW + f"scf.for %j = %c0 to %n step %c1 {{ memref.store %one, %view[%j] : {PART} }}",
}


@pytest.mark.parametrize("name", WRITES)
def test_no_write_leaves_its_array(name):
    kernel = sair.compile(function("%i: index, %n: index, %Y: memref<?xf32>", WRITES[name]))
    memory = np.zeros(24, np.float32)
    for start in -1, 5, 8, 2**62, 2**63 - 2, -(2**63):
        with pytest.raises(sair.Error, match=r"out of bounds|needs|reaches"):
            kernel(start, 4, memory[8:16])
    assert not memory[:8].any()
    assert not memory[16:].any()
    assert kernel(4, 4, np.zeros(8, np.float32)).tolist() == [0] * 4 + [1] * 4
    if name != "vector.store":
        assert kernel(6, 2, np.zeros(8, np.float32)).tolist() == [0] * 6 + [1] * 2


@pytest.mark.parametrize("op", ["divsi", "divui", "remsi", "remui", "ceildivsi", "ceildivui", "floordivsi"])
def test_a_division_by_zero_is_a_fault_in_any_lane(op):
    divide = sair.compile(f"""func.func @main(%x: tensor<?xi16>) -> tensor<?xi16> {{
      %y = arith.{op} %x, %x : tensor<?xi16>
      return %y : tensor<?xi16>
    }}""")
    x = np.arange(1, 100, dtype=np.int16)
    assert divide(x).tolist() == [0 if "rem" in op else 1] * 99
    for place in 0, 37, 98:
        with pytest.raises(sair.Error, match="zero"):
            divide(np.where(x == place + 1, 0, x).astype(np.int16))
