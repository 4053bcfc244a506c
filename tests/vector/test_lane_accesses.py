"""Borders, tails and divided indices stay in whole vectors, and keep their results."""

import re
from pathlib import Path
from typing import Any

import numpy as np
import pytest
from loop_runs import Array, numbers, optimized, results

NAMES = {"int8": "i8", "int16": "i16", "int32": "i32", "int64": "index", "float32": "f32", "float64": "f64"}

# A loop over the columns of `%Y`, inside one over its rows.
NEST = """
func.func @main(%X: memref<?x?x{T}>, %Y: memref<?x?x{T}>, %p: index) {{
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %c3 = arith.constant 3 : index
  %seven = arith.constant {seven} : {T}
  %m = memref.dim %Y, %c0 : memref<?x?x{T}>
  %n = memref.dim %Y, %c1 : memref<?x?x{T}>
  %h = memref.dim %X, %c0 : memref<?x?x{T}>
  %w = memref.dim %X, %c1 : memref<?x?x{T}>
  scf.for %i = %c0 to %m step %c1 {{
    scf.for %j = %c0 to %n step %c1 {{
      {body}
      memref.store %x, %Y[%i, %j] : memref<?x?x{T}>
    }} {{sair.vectorize = {lanes}}}
  }}
  func.return
}}
"""
GUARDED = """
      %x = scf.if %ok -> {T} {{
        %e = memref.load %X[%row, %at] : memref<?x?x{T}>
        scf.yield %e : {T}
      }} else {{
        scf.yield %seven : {T}
      }}
"""
# Four rows of eight sums of 3 × 3 taps.
WINDOW = """
func.func @main(%X: memref<5x7xf32>, %Y: memref<4x8xf32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  %c4 = arith.constant 4 : index
  %c5 = arith.constant 5 : index
  %c7 = arith.constant 7 : index
  %c8 = arith.constant 8 : index
  %zero = arith.constant 0.0 : f32
  scf.for %r = %c0 to %c3 step %c1 {
    scf.for %s = %c0 to %c3 step %c1 {
      scf.for %y = %c0 to %c4 step %c1 {
        scf.for %x = %c0 to %c8 step %c1 {
          %row = arith.addi %y, %r : index
          %column = arith.addi %x, %s : index
          %has_row = arith.cmpi slt, %row, %c5 : index
          %has_column = arith.cmpi slt, %column, %c7 : index
          %ok = arith.andi %has_row, %has_column : i1
          %tap = scf.if %ok -> f32 {
            %e = memref.load %X[%row, %column] : memref<5x7xf32>
            scf.yield %e : f32
          } else {
            scf.yield %zero : f32
          }
          %before = memref.load %Y[%y, %x] : memref<4x8xf32>
          %sum = arith.addf %before, %tap : f32
          memref.store %sum, %Y[%y, %x] : memref<4x8xf32>
        } {sair.vectorize = 8}
      } {sair.unroll = 4}
    }
  }
  func.return
}
"""


def check_nest(body: str, lanes: int, cpu: str, folder: Path, x: Array, want: Array, p: int = 0) -> str:
    """The interpreter checks each access of the code for `cpu`, and the JIT runs the host's."""
    element = NAMES[x.dtype.name]
    text = NEST.format(T=element, lanes=lanes, seven=x.dtype.type(7), body=body.format(T=element))
    code = optimized(text, cpu)
    for program, engine in ((code, "interpreter"), (text, "jit")):
        assert np.array_equal(results(program, folder, engine, X=x, Y=np.zeros_like(want), p=np.int64(p))["Y"], want)
    return code


@pytest.mark.parametrize(
    ("cpu", "dtype", "stride", "shift"),
    [
        ("znver4", np.float32, 1, -3),
        ("znver3", np.float64, 2, -1),
        ("znver3", np.float32, 3, 5),
        ("znver3", np.int8, 2, -20),
        ("x86-64", np.int16, 4, -2),
        ("znver3", np.float32, 1, 2**63 - 5),
        ("znver3", np.int8, 1, -(2**63)),
        ("znver3", np.int32, 1, 2**32),
    ],
)
def test_a_padded_load_needs_no_gather(cpu: str, dtype: Any, stride: int, shift: int, tmp_path: Path) -> None:
    body = f"""
      %stride = arith.constant {stride} : index
      %scaled = arith.muli %j, %stride : index
      %at = arith.addi %scaled, %p : index
      %row = arith.subi %i, %c1 : index
      %has_column = arith.cmpi ult, %at, %w : index
      %has_row = arith.cmpi ult, %row, %h : index
      %ok = arith.andi %has_row, %has_column : i1"""
    x = numbers((2, 61), dtype)
    want = [[x[i, at] if 0 <= i < 2 and 0 <= at < 61 else 7 for at in range(shift, shift + 70 * stride, stride)]
            for i in range(-1, 3)]  # fmt: skip
    code = check_nest(body + GUARDED, 16, cpu, tmp_path, x, np.array(want, dtype), shift)
    assert "vector.gather" not in code
    assert "vector.reduction" not in code


@pytest.mark.parametrize("predicate", ["slt", "sle", "sgt", "sge"])
@pytest.mark.parametrize("sides", ["%j, %bound", "%bound, %j"])
def test_a_guard_inside_the_array_is_kept(predicate: str, sides: str, tmp_path: Path) -> None:
    body = f"""
      %row = arith.addi %i, %c0 : index
      %at = arith.addi %j, %c0 : index
      %bound = arith.addi %i, %p : index
      %ok = arith.cmpi {predicate}, {sides} : index"""
    x = numbers((26, 21), np.float32)
    places = {"%j": np.arange(21), "%bound": np.arange(-2, 24)[:, None]}
    compare = {"slt": np.less, "sle": np.less_equal, "sgt": np.greater, "sge": np.greater_equal}[predicate]
    want = np.where(compare(*(places[side] for side in sides.split(", "))), x, np.float32(7))
    assert "xindex>" not in check_nest(body + GUARDED, 8, "znver3", tmp_path, x, want, -2)


def test_the_rows_of_a_window_share_their_loads(tmp_path: Path) -> None:
    code = optimized(WINDOW, "znver3")
    assert code.count("vector.maskedload") == (4 + 2) * 3
    x = numbers((5, 7), np.float32)
    want = np.lib.stride_tricks.sliding_window_view(np.pad(x, ((0, 1), (0, 3))), (3, 3)).sum((2, 3))
    assert np.array_equal(results(code, tmp_path, "interpreter", X=x, Y=0 * want)["Y"], want)


@pytest.mark.parametrize(("cpu", "dtype", "lanes"), [("znver3", np.int8, 32), ("neoverse-n1", np.float32, 4)])
@pytest.mark.parametrize("width", [1, 3, 22, 63])
def test_a_tail_stays_in_vectors(cpu: str, dtype: Any, lanes: int, width: int, tmp_path: Path) -> None:
    x = numbers((3, width), dtype)
    code = check_nest("%x = memref.load %X[%i, %j] : memref<?x?x{T}>", lanes, cpu, tmp_path, x, x)
    assert not re.search(r"memref\.store .*%Y|vector\.masked", code)


@pytest.mark.parametrize(
    ("cpu", "dtype", "lanes"), [("znver4", np.float32, 32), ("znver3", np.int8, 128), ("znver3", np.int16, 16)]
)
@pytest.mark.parametrize(
    ("operation", "divisor"), [("divsi", "%c2"), ("divsi", "%c3"), ("divui", 129), ("remsi", "%c3"), ("remsi", -37)]
)
def test_repeated_elements(cpu: str, dtype: Any, lanes: int, operation: str, divisor: Any, tmp_path: Path) -> None:
    period = int(str(divisor).removeprefix("%c"))
    columns = np.arange(301) % abs(period) if operation == "remsi" else np.arange(301) // period
    body = f"""
      %at = arith.{operation} %j, {divisor if isinstance(divisor, str) else "%p"} : index
      %x = memref.load %X[%i, %at] : memref<?x?x{{T}}>"""
    x = numbers((2, columns.max() + 1), dtype)
    code = check_nest(body, lanes, cpu, tmp_path, x, x[:, columns], period)
    assert not re.search(r"arith\.(div|rem)[su]i .*vector", code)


@pytest.mark.parametrize("divisor", [1, -1, 5, -7, 127, 128, 200, 2**40, -(2**63)])
def test_quotients_and_remainders_of_the_lanes(divisor: int, tmp_path: Path) -> None:
    body = """
      %quotient = arith.divsi %j, %p : index
      %remainder = arith.remsi %j, %p : index
      %scaled = arith.muli %quotient, %n : index
      %x = arith.addi %scaled, %remainder : index"""
    want = [j // abs(divisor) * np.sign(divisor) * 700 + j % abs(divisor) for j in range(700)]
    check_nest(body, 128, "znver3", tmp_path, np.zeros((1, 1), np.int64), np.array([want]), divisor)


def test_an_index_that_is_overwritten_is_not_loaded_again(tmp_path: Path) -> None:
    body = """
      %old = memref.load %Y[%i, %j] : memref<?x?x{T}>
      memref.store %seven, %Y[%i, %j] : memref<?x?x{T}>
      %at = arith.index_cast %old : {T} to index
      %first = memref.load %X[%i, %at] : memref<?x?x{T}>
      %later = memref.load %Y[%c0, %j] : memref<?x?x{T}>
      %x = arith.addi %first, %later : {T}"""
    x = numbers((1, 8), np.int32)
    check_nest(body, 8, "znver3", tmp_path, x, np.full((1, 20), x[0, 0] + 7))
