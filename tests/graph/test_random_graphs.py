"""What becomes of a graph computes what the interpreter makes of its text."""

import random

import numpy as np
import pytest
from harness import sair as command
from random_graphs import Writer

import sair


def assert_agrees(writer: Writer, text: str, kernel: sair.Kernel, seed: int) -> None:
    reference, rng = sair.compile(text, engine="interpreter"), np.random.default_rng(seed)
    for m, n in [(3, 4), (random.Random(seed).choice([0, 1, 5]), 2)]:
        arrays = [rng.integers(-99, 99, shape, dtype=np.int32) for shape in writer.shapes(m=m, n=n)]
        for result, expected in zip(kernel(m, n, *arrays), reference(m, n, *arrays), strict=True):
            np.testing.assert_array_equal(result, expected)


@pytest.mark.parametrize(("seed", "places"), [(seed, seed >= 16) for seed in range(56)])
def test_the_imported_text_agrees(seed: int, places: bool) -> None:
    writer = Writer(seed, places)
    text = writer.function()
    imported = command("opt", "-", "--convert-linalg-to-sair", input=text).stdout
    assert_agrees(writer, text, sair.compile(imported, engine="interpreter"), seed)


@pytest.mark.parametrize("seed", range(30, 36))
def test_the_compiled_code_agrees(seed: int) -> None:
    writer = Writer(seed)
    text = writer.function()
    assert_agrees(writer, text, sair.compile(text, sizes={"m": 3, "n": 4}), seed)


LOOKED_UP_THEN_UPDATED = """
#all = affine_map<(i) -> (i)>
func.func @main(%x: tensor<4xi32>, %part: tensor<2xi32>) -> tensor<4xi32> {
  %table = arith.addi %x, %x : tensor<4xi32>
  %empty = tensor.empty() : tensor<4xi32>
  %found = linalg.generic {indexing_maps = [#all, #all], iterator_types = ["parallel"]}
      ins(%x : tensor<4xi32>) outs(%empty : tensor<4xi32>) {
  ^bb0(%at: i32, %unused: i32):
    %index = arith.index_cast %at : i32 to index
    %element = tensor.extract %table[%index] : tensor<4xi32>
    linalg.yield %element : i32
  } -> tensor<4xi32>
  %updated = tensor.insert_slice %part into %table[1] [2] [1] : tensor<2xi32> into tensor<4xi32>
  %sum = arith.addi %found, %updated : tensor<4xi32>
  return %sum : tensor<4xi32>
}
"""


def test_a_lookup_sees_its_table_as_it_was_before_an_update() -> None:
    result = sair.compile(LOOKED_UP_THEN_UPDATED)(np.int32([3, 2, 1, 0]), np.int32([100, 200]))
    assert result.tolist() == [6, 102, 204, 6]


def test_a_part_that_may_be_empty_is_inserted_along_a_dimension_of_one() -> None:
    kernel = sair.compile("""func.func @main(%x: tensor<1x2xi32>, %n: index, %k: i32) -> tensor<1x2xi32> {
      %twice = arith.addi %x, %x : tensor<1x2xi32>
      %part = tensor.splat %k[%n] : tensor<?x2xi32>
      %y = tensor.insert_slice %part into %twice[0, 0] [%n, 2] [1, 1] : tensor<?x2xi32> into tensor<1x2xi32>
      return %y : tensor<1x2xi32>
    }""")
    assert [kernel(np.int32([[1, 2]]), n, 7).tolist() for n in (0, 1)] == [[[2, 4]], [[7, 7]]]


@pytest.mark.parametrize("part", ["%wide", "%product"])
def test_an_empty_part_leaves_a_dimension_of_one_as_it_was_filled(part: str) -> None:
    rows, whole = "tensor<?x3000xi32>", "tensor<1x3002xi32>"
    kernel = sair.compile(f"""func.func @main(%x: tensor<?x2xi32>, %w: tensor<2x3000xi32>, %n: index) -> {whole} {{
      %one = arith.constant 1 : i32
      %seven = arith.constant 7 : i32
      %wide = tensor.splat %one[%n] : {rows}
      %product = linalg.matmul ins(%x, %w : tensor<?x2xi32>, tensor<2x3000xi32>) outs(%wide : {rows}) -> {rows}
      %empty = tensor.empty() : {whole}
      %filled = linalg.fill ins(%seven : i32) outs(%empty : {whole}) -> {whole}
      %y = tensor.insert_slice {part} into %filled[0, 1] [%n, 3000] [1, 1] : {rows} into {whole}
      return %y : {whole}
    }}""")
    for n in (1, 0):
        found = kernel(np.zeros((n, 2), np.int32), np.zeros((2, 3000), np.int32), n)
        assert found.tolist() == [[7, *[1 if n else 7] * 3000, 7]]
