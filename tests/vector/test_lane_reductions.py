"""Dot products and arg-maxes keep less in their lanes than they are written with, and keep their results."""

import re
from pathlib import Path
from typing import Any

import numpy as np
import pytest
from harness import execute, sair
from loop_runs import Array, numbers, optimized, results, target

DOT = """
func.func @main(%A: memref<?x{A}>, %B: memref<?x{B}>, %Sum: memref<1xi32>, %Lanes: memref<1xi32>) {{
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %width = arith.constant 32 : index
  %zero = arith.constant 0 : i32
  %n = memref.dim %A, %c0 : memref<?x{A}>
  %T = memref.alloca() : memref<32xi32>
  scf.for %l = %c0 to %width step %c1 {{
    memref.store %zero, %T[%l] : memref<32xi32>
  }} {{sair.vectorize = 32}}
  scf.for %k = %c0 to %n step %width {{
    %rest = arith.subi %n, %k : index
    %count = arith.minsi %rest, %width : index
    scf.for %l = %c0 to %count step %c1 {{
      %at = arith.addi %k, %l : index
      %a = memref.load %A[%at] : memref<?x{A}>
      %b = memref.load %B[%at] : memref<?x{B}>
      %x = arith.{widen_a} %a : {A} to i32
      %y = arith.{widen_b} %b : {B} to i32
      %product = arith.muli %x, %y : i32
      %t = memref.load %T[%l] : memref<32xi32>
      %sum = arith.addi %t, %product : i32
      memref.store %sum, %T[%l] : memref<32xi32>
    }} {{sair.vectorize = 32}}
  }}
  %all = vector.load %T[%c0] : memref<32xi32>, vector<32xi32>
  %total = vector.reduction <add>, %all : vector<32xi32> into i32
  memref.store %total, %Sum[%c0] : memref<1xi32>
  {more}
  func.return
}}
"""
DOT_CALLER = """
#include <stdio.h>
#include "dot.h"
int main(void) {
  int8_t values[] = {%s};
  int32_t sum, lanes;
  dot(values, values, 0, sizeof values, 1, values, values, 0, sizeof values, 1,
      &sum, &sum, 0, 1, 1, &lanes, &lanes, 0, 1, 1);
  printf("%%d", sum);
}
"""
ARGMAX = """
func.func @main(%X: memref<?x8xf32>, %Y: memref<8xindex>, %first: index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  %c8 = arith.constant 8 : index
  %zero = arith.constant 0.0 : f32
  %n = memref.dim %X, %c0 : memref<?x8xf32>
  %last = arith.addi %first, %n : index
  scf.for %l = %c0 to %c8 step %c1 {
    %best:2 = scf.for %k = %first to %last step %c1 iter_args(%top = %zero, %at = %c3) -> (f32, index) {
      %row = arith.subi %k, %first : index
      %x = memref.load %X[%row, %l] : memref<?x8xf32>
      %loses = arith.cmpf ole, %x, %top : f32
      %scaled = arith.muli %k, %c3 : index
      %place = arith.addi %scaled, %l : index
      %new_top = arith.select %loses, %top, %x : f32
      %new_at = arith.select %loses, %at, %place : index
      scf.yield %new_top, %new_at : f32, index
    }
    memref.store %best#1, %Y[%l] : memref<8xindex>
  } {sair.vectorize = 8}
  func.return
}
"""


def dot(a: Any, b: Any, more: str = "") -> str:
    types = {"A": f"i{8 * a().itemsize}", "B": f"i{8 * b().itemsize}"}
    widen_a, widen_b = ("extsi" if np.iinfo(dtype).min else "extui" for dtype in (a, b))
    return DOT.format(**types, widen_a=widen_a, widen_b=widen_b, more=more)


def dot_operand(dtype: Any) -> Array:
    """It starts with the values for which a saturating instruction would differ."""
    info = np.iinfo(dtype)
    values = np.random.default_rng(info.bits).integers(info.min, info.max, 205, dtype)
    values[:40] = info.min or info.max
    return values


@pytest.mark.parametrize(
    ("a", "b"), [(np.int8, np.int8), (np.uint8, np.int8), (np.int16, np.int16), (np.uint16, np.int16)]
)
@pytest.mark.parametrize("reads_a_lane", [False, True])
def test_a_dot_product_wraps_round_exactly(a: Any, b: Any, reads_a_lane: bool, tmp_path: Path) -> None:
    more = "%lane = memref.load %T[%c1] : memref<32xi32>\n  memref.store %lane, %Lanes[%c0] : memref<1xi32>"
    left, right, zero = dot_operand(a), dot_operand(b), np.zeros(1, np.int32)
    products = left.astype(np.int32) * right
    signed = {"A": left.view(f"i{left.itemsize}"), "B": right.view(f"i{right.itemsize}")}
    got = results(dot(a, b, more * reads_a_lane), tmp_path, **signed, Sum=zero, Lanes=zero)
    assert got["Sum"] == products.sum(dtype=np.int32)
    assert not reads_a_lane or got["Lanes"] == products[1::32].sum(dtype=np.int32)


@pytest.mark.parametrize(
    ("cpu", "dtype", "instruction"),
    [
        ("znver3", np.int16, "vpmaddwd"),
        ("znver4", np.int8, "vpdpwssd"),
        ("neoverse-n1", np.int8, "sdot"),
        ("neoverse-n1", np.uint8, "udot"),
    ],
)
def test_a_dot_product_takes_the_dot_instruction(cpu: str, dtype: Any, instruction: str, tmp_path: Path) -> None:
    sair("compile", "-", *target(cpu), "-o", tmp_path / "dot.s", input=dot(dtype, dtype))
    assembly = (tmp_path / "dot.s").read_text()
    assert instruction in assembly
    assert not re.search(r"vpmulld|vpmovsx[bw]d|[su]m[ul][la]l", assembly)


@pytest.mark.parametrize("dtype", [np.int8, np.uint8])
def test_a_dot_product_is_right_on_aarch64(dtype: Any, tmp_path: Path) -> None:
    values = dot_operand(dtype)
    (tmp_path / "main.c").write_text(DOT_CALLER % ", ".join(map(str, values.view(np.int8))))
    text = dot(dtype, dtype).replace("@main", "@dot")
    sair("compile", "-", *target("neoverse-n1"), "-o", "dot.o", "--header", "dot.h", input=text, cwd=tmp_path)
    execute("aarch64-linux-gnu-gcc", "-static", "main.c", "dot.o", "-lm", cwd=tmp_path)
    assert int(execute("qemu-aarch64", "a.out", cwd=tmp_path).stdout) == (values.astype(int) ** 2).sum()


@pytest.mark.parametrize("first", [0, -5, 2**40])
def test_an_arg_max_carries_its_moment_in_32_bits(first: int, tmp_path: Path) -> None:
    x = numbers((50, 8), np.float32)
    x[:, 2] = -1
    want = np.where(x.max(0) > 0, 3 * (first + x.argmax(0)) + np.arange(8), 3)
    assert re.search(r"iter_args.* -> \(vector<8xf32>, vector<8xi32>\)", optimized(ARGMAX, "znver3"))
    assert np.array_equal(results(ARGMAX, tmp_path, X=x, Y=0 * want, first=np.int64(first))["Y"], want)
