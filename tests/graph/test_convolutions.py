"""Layouts, borders and Winograd's filters: what they compute, and that they happen."""

import re
from pathlib import Path

import numpy as np
import pytest
from harness import sair as command
from onnx import TensorProto, helper, numpy_helper
from random_networks import Network

import sair

TARGET = ["--target", "x86_64-linux-gnu", "--cpu", "znver3"]


def results(kernel: sair.Kernel, image: np.ndarray) -> tuple[np.ndarray, ...]:
    found = kernel(image)
    return found if isinstance(found, tuple) else (found,)


@pytest.mark.parametrize("seed", range(5))
def test_a_random_network_agrees_with_the_interpreter(seed: int) -> None:
    network = Network(seed)
    model = network.model().SerializeToString()
    image = np.random.default_rng(seed).standard_normal(network.shape, np.float32)
    expected = results(sair.compile(model, engine="interpreter"), image)
    for found, wanted in zip(results(sair.compile(model, threads=1 + seed % 2), image), expected, strict=True):
        np.testing.assert_allclose(found, wanted, rtol=0, atol=2e-5 * abs(wanted).max())


def two_layers(batch: int | str, size: int | str, first: np.ndarray, second: np.ndarray) -> bytes:
    """The first has one tap, and the second 3 x 3, with a border of zeros."""
    nodes = [helper.make_node("Conv", ["x", "a"], ["t"]), helper.make_node("Conv", ["t", "b"], ["y"], pads=[1] * 4)]
    image = helper.make_tensor_value_info("x", TensorProto.FLOAT, [batch, first.shape[1], size, size])
    weights = [numpy_helper.from_array(first, "a"), numpy_helper.from_array(second, "b")]
    graph = helper.make_graph(nodes, "layers", [image], [helper.make_empty_tensor_value_info("y")], weights)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 21)]).SerializeToString()


def convolve(image: np.ndarray, weights: np.ndarray) -> np.ndarray:
    padded = np.pad(image.astype(np.float64), [(0, 0), (0, 0), (1, 1), (1, 1)])
    windows = np.lib.stride_tricks.sliding_window_view(padded, (3, 3), (2, 3))
    with np.errstate(invalid="ignore"):
        return np.einsum("bcyxrs,ocrs->boyx", windows, weights)


def copying_layer(channels: int) -> np.ndarray:
    """Each channel becomes the only one of the image."""
    return np.ones((channels, 1, 1, 1), np.float32)


# Whole, an image at a time, in strips on threads, in strips of which the last is short, and along one axis.
@pytest.mark.parametrize(
    ("stated", "size", "channels", "threads"),
    [((1, 7), 7, 48, 1), (("n", 11), 11, 40, 1), ((2, 24), 24, 32, 4), (("n", "m"), 19, 112, 1), ((1, 7), 7, 192, 1)],
)
def test_a_filter_is_accurate_and_spoils_only_the_windows_of_what_is_not_finite(
    stated: tuple[int | str, int | str], size: int, channels: int, threads: int
) -> None:
    rng = np.random.default_rng(size)
    weights = rng.standard_normal((channels, channels, 3, 3), np.float32)
    image = rng.standard_normal((1 if stated[0] == 1 else 2, 1, size, size), np.float32)
    image[0, 0, 0, 1], image[0, 0, 4, 3], image[-1, 0, -1, -1] = np.nan, np.inf, -np.inf
    found = sair.compile(two_layers(*stated, copying_layer(channels), weights), threads=threads)(image)
    wanted = convolve(image, weights.sum(1, np.float64, keepdims=True))
    scale = convolve(abs(image), abs(weights).sum(1, keepdims=True))
    is_finite = np.isfinite(wanted)
    np.testing.assert_array_equal(np.isfinite(found), is_finite)
    assert (abs(found[is_finite] - wanted[is_finite]) <= 2e-6 * scale[is_finite]).all()


def test_a_dilated_filter_takes_its_phases_apart() -> None:
    network = Network(0)
    image = helper.make_tensor_value_info("x", TensorProto.FLOAT, [1, 32, 8, 12])
    name = network.add("Conv", "x", network.weights(32, 32, 3, 3), dilations=[2, 3], pads=[2, 3, 2, 3])
    graph = helper.make_graph(
        network.nodes, "layer", [image], [helper.make_empty_tensor_value_info(name)], network.constants
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 21)]).SerializeToString()
    x = np.random.default_rng(0).standard_normal((1, 32, 8, 12), np.float32)
    np.testing.assert_allclose(sair.compile(model)(x), sair.compile(model, engine="interpreter")(x), rtol=0, atol=1e-5)


def explanation(folder: Path, size: int, *options: str) -> str:
    path = folder / "layers.onnx"
    weights = np.random.default_rng(0).standard_normal((64, 64, 3, 3), np.float32)
    path.write_bytes(two_layers(1, size, weights[:, :8, :1, :1], weights))
    return command("explain", path, *TARGET, "--threads", 1, *options).stdout


def buffers(text: str) -> list[list[int]]:
    return [[*map(int, sizes.split(","))] for sizes in re.findall(r"buffer \S+ f32\[([\d, ]+)\]", text)]


def test_channels_go_last_and_a_layer_writes_inside_its_border(tmp_path: Path) -> None:
    shapes = buffers(explanation(tmp_path, 14, "--fp", "strict"))
    assert [16, 16, 64] in shapes
    assert [14, 14, 64] not in shapes


def test_a_large_image_is_filtered_in_strips(tmp_path: Path) -> None:
    text = explanation(tmp_path, 128)
    assert "fma(" in text
    assert sum(map(np.prod, buffers(text))) < 3 * 128 * 128 * 64


# The second filter's columns do not fill whole panels, so its product has two nodes.
@pytest.mark.parametrize("columns", [64, 40])
def test_a_filter_in_strips_finds_an_image_that_is_placed_at_a_variable_row(columns: int) -> None:
    rng = np.random.default_rng(0)
    weights, x = rng.standard_normal((3, 3, 64, columns), np.float32), rng.standard_normal((1, 66, 66, 64), np.float32)
    image, padded, result = (f"tensor<1x{size}xf32>" for size in ["66x66x64", "70x66x64", f"64x64x{columns}"])
    filters = f"tensor<3x3x64x{columns}xf32>"
    text = f"""
    func.func @main(%x: {image}, %row: index) -> ({result}, {padded}) {{
      %w = arith.constant dense<"0x{weights.tobytes().hex()}"> : {filters}
      %twice = linalg.add ins(%x, %x : {image}, {image}) outs(%x : {image}) -> {image}
      %zero = arith.constant 0.0 : f32
      %large = tensor.empty() : {padded}
      %border = linalg.fill ins(%zero : f32) outs(%large : {padded}) -> {padded}
      %p = tensor.insert_slice %twice into %border[0, %row, 0, 0] [1, 66, 66, 64] [1, 1, 1, 1] : {image} into {padded}
      %small = tensor.empty() : {result}
      %zeros = linalg.fill ins(%zero : f32) outs(%small : {result}) -> {result}
      %y = linalg.conv_2d_nhwc_hwcf ins(%twice, %w : {image}, {filters}) outs(%zeros : {result}) -> {result}
      return %y, %p : {result}, {padded}
    }}"""
    found, placed = sair.compile(text, threads=1)(x, 3)
    windows = np.lib.stride_tricks.sliding_window_view(2 * x, (3, 3), (1, 2))
    np.testing.assert_allclose(
        found, np.einsum("byxcrs,rsco->byxo", windows, weights, optimize=True), rtol=0, atol=2e-3
    )
    np.testing.assert_array_equal(placed, np.pad(2 * x, [(0, 0), (3, 1), (0, 0), (0, 0)]))


def test_an_empty_part_may_lie_outside_what_is_filled() -> None:
    text = """
    func.func @main(%x: tensor<?x?xf32>, %n: index) -> tensor<?x?xf32> {
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %seven = arith.constant 7.0 : f32
      %rows = tensor.dim %x, %c0 : tensor<?x?xf32>
      %columns = tensor.dim %x, %c1 : tensor<?x?xf32>
      %e = tensor.empty(%n, %n) : tensor<?x?xf32>
      %f = linalg.fill ins(%seven : f32) outs(%e : tensor<?x?xf32>) -> tensor<?x?xf32>
      %p = tensor.insert_slice %x into %f[3, 2] [%rows, %columns] [1, 1] : tensor<?x?xf32> into tensor<?x?xf32>
      %y = linalg.add ins(%p, %p : tensor<?x?xf32>, tensor<?x?xf32>) outs(%e : tensor<?x?xf32>) -> tensor<?x?xf32>
      func.return %y : tensor<?x?xf32>
    }
    """
    imported = command("opt", "-", "--convert-linalg-to-sair", input=text).stdout
    kernel, reference = (sair.compile(each, engine="interpreter") for each in (imported, text))
    for shape, n in [((2, 3), 6), ((3, 4), 6), ((0, 50), 6), ((50, 0), 6), ((0, 0), 1)]:
        x = np.ones(shape, np.float32)
        np.testing.assert_array_equal(kernel(x, n), reference(x, n))


def test_a_fault_names_the_dimension_that_was_written() -> None:
    text = """
    func.func @main(%x: tensor<16x24xf32>, %i: index) -> tensor<16xf32> {
      %e = tensor.empty() : tensor<24x16xf32>
      %t = linalg.generic {indexing_maps = [affine_map<(a, b) -> (b, a)>, affine_map<(a, b) -> (a, b)>],
                           iterator_types = ["parallel", "parallel"]}
          ins(%x : tensor<16x24xf32>) outs(%e : tensor<24x16xf32>) {
      ^bb0(%v: f32, %o: f32):
        %n = arith.negf %v : f32
        linalg.yield %n : f32
      } -> tensor<24x16xf32>
      %f = tensor.empty() : tensor<16xf32>
      %y = linalg.generic {indexing_maps = [affine_map<(b) -> (b)>], iterator_types = ["parallel"]}
          outs(%f : tensor<16xf32>) {
      ^bb0(%o: f32):
        %b = linalg.index 0 : index
        %v = tensor.extract %t[%i, %b] : tensor<24x16xf32>
        linalg.yield %v : f32
      } -> tensor<16xf32>
      func.return %y : tensor<16xf32>
    }
    """
    kernel, x = sair.compile(text), np.arange(16 * 24, dtype=np.float32).reshape(16, 24)
    np.testing.assert_array_equal(kernel(x, 20), -x[:, 20])
    with pytest.raises(sair.Error, match=r"index 24 is out of bounds for dimension 0 .* whose size is 24"):
        kernel(x, 24)
