"""A long run of the notation's statements goes through a graph, and still means what it says."""

import numpy as np
import pytest
from harness import sair as command
from random_statements import network, shapes

import sair


def imported(text: str) -> str:
    return command("opt", "-", input=text).stdout


def assert_agrees(text: str, kernel: sair.Kernel, sizes: list[tuple[int, int]]) -> None:
    reference, rng = sair.compile(text, engine="interpreter"), np.random.default_rng(0)
    for n, d in sizes:
        arrays = [rng.integers(-99, 99, shape, dtype=np.int32) for shape in shapes(n, d)]
        result, expected = np.ones((2, n, d), np.int32)
        kernel(*arrays, 5, result)
        reference(*arrays, 5, expected)
        np.testing.assert_array_equal(result, expected)


@pytest.mark.parametrize("seed", range(6))
def test_the_imported_text_agrees(seed: int) -> None:
    text = network(seed)
    groups = imported(text)
    assert "sair.group" in groups
    assert_agrees(text, sair.compile(groups, engine="interpreter"), [(3, 4), (1, 1), (0, 2), (2, 0)])


def perceptron(layers: int, last: str = "") -> str:
    weights = "".join(f"W{i}: f32[d, d], " for i in range(layers))
    body = "".join(f"h{i + 1}[i, j] = max(sum[k](h{i}[i, k] * W{i}[k, j]), -1)\n" for i in range(layers))
    return f"def main(h0: f32[n, d], {weights}Y: f32[n, d], at: index) {{\n{body}Y[i, j] = h{layers}[i, j]{last}\n}}"


def test_equal_layers_share_their_functions() -> None:
    assert imported(perceptron(24)).count("func.func") == imported(perceptron(96)).count("func.func") > 1


def test_a_short_network_stays_one_program() -> None:
    assert imported(perceptron(12)).count("sair.program") == 1


def test_strict_floats_strided_weights_and_a_fault() -> None:
    text, rng = perceptron(24, " + h3[at, j]"), np.random.default_rng(0)
    arrays = [(rng.standard_normal((19, 19), np.float32) / 4).T for _ in range(25)]
    result, expected = np.zeros((2, 19, 19), np.float32)
    kernel = sair.compile(text, fp="strict")
    with pytest.raises(sair.Error, match="h3 has 19 rows, but is indexed at 19"):
        kernel(*arrays, result, 19)
    assert not result.any()
    kernel(*arrays, result, 2)
    sair.compile(text, engine="interpreter", fp="strict")(*arrays, expected, 2)
    np.testing.assert_array_equal(result, expected)


AFFINE_LAYER = """
%next = memref.alloc() : memref<5x7xi32>
affine.for %i = 0 to 5 {
  affine.for %j = 0 to 7 {
    %sum = affine.for %k = 0 to 7 iter_args(%held = %one) -> i32 {
      %x = affine.load %last[%i, %k] : memref<5x7xi32>
      %w = affine.load %W[%k, %j] : memref<7x7xi32>
      %product = arith.muli %x, %w : i32
      %total = arith.addi %held, %product : i32
      affine.yield %total : i32
    }
    affine.store %sum, %next[%i, %j] : memref<5x7xi32>
  }
}"""


def test_affine_loops_make_a_graph_too() -> None:
    layers = "".join(AFFINE_LAYER.replace("%next", f"%h{i + 1}").replace("%last", f"%h{i}") for i in range(40))
    text = f"""func.func @main(%h0: memref<5x7xi32>, %W: memref<7x7xi32>) -> memref<5x7xi32> {{
      %one = arith.constant 1 : i32 {layers}
      return %h40 : memref<5x7xi32>
    }}"""
    assert "sair.group" in command("opt", "-", "--convert-linalg-to-sair", input=text).stdout
    x, weights = np.split(np.random.default_rng(0).integers(-9, 9, (12, 7), dtype=np.int32), [5])
    expected = x
    for _ in range(40):
        expected = expected @ weights + 1
    np.testing.assert_array_equal(sair.compile(text)(x, weights), expected)
