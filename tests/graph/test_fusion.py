"""What the fuser decides for graphs, and that the fused forms compute the same."""

from pathlib import Path

import numpy as np
import pytest
from harness import sair as command
from onnx import TensorProto, helper, numpy_helper
from test_convolutions import TARGET, buffers

import sair

CHANNELS = 32


def model(nodes: list, inputs: dict[str, list], constants: dict[str, np.ndarray]) -> bytes:
    graph = helper.make_graph(
        nodes,
        "layers",
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, shape) for name, shape in inputs.items()],
        [helper.make_empty_tensor_value_info("y")],
        [numpy_helper.from_array(array, name) for name, array in constants.items()],
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 21)]).SerializeToString()


def largest_buffer(folder: Path, layers: bytes, batch: int = 1) -> int:
    path = folder / "layers.onnx"
    path.write_bytes(layers)
    text = command("explain", path, *TARGET, "--threads", 1).stdout
    return max(map(np.prod, buffers(text.replace("dim(x, 0)", str(batch)))))


def separable_block(shape: list, taps: int, stride: int) -> tuple[bytes, dict[str, np.ndarray]]:
    """Pointwise from two channels, depthwise with a border of zeros, and pointwise back to two."""
    rng = np.random.default_rng(taps)
    shapes = {"widen": (CHANNELS, 2, 1, 1), "bias": (CHANNELS,), "filter": (CHANNELS, 1, taps, taps)}
    weights = {name: rng.standard_normal(each, np.float32) for name, each in shapes.items()}
    weights["narrow"] = rng.standard_normal((2, CHANNELS, 1, 1), np.float32)
    nodes = [
        helper.make_node("Conv", ["x", "widen", "bias"], ["wide"]),
        helper.make_node("Conv", ["wide", "filter"], ["t"], group=CHANNELS, pads=[taps // 2] * 4, strides=[stride] * 2),
        helper.make_node("Conv", ["t", "narrow"], ["y"]),
    ]
    return model(nodes, {"x": shape}, weights), weights


def separable_reference(x: np.ndarray, weights: dict[str, np.ndarray], stride: int) -> np.ndarray:
    """The block is linear, so it is one filter, of the image and of a plane of ones for the bias."""
    taps = weights["filter"].shape[-1]
    planes = np.pad(np.concatenate([x, np.ones_like(x[:, :1])], 1), [(0, 0)] * 2 + [(taps // 2, taps // 2)] * 2)
    windows = np.lib.stride_tricks.sliding_window_view(planes, (taps, taps), (2, 3))[:, :, ::stride, ::stride]
    first = np.stack([*weights["widen"][..., 0, 0].T, weights["bias"]])
    filters = np.einsum("pc,crs,oc->oprs", first, weights["filter"][:, 0], weights["narrow"][..., 0, 0])
    return np.einsum("bpyxrs,oprs->boyx", windows, filters, optimize=True)


# Strips of rows, the same for any number of images, and strips of whole images.
@pytest.mark.parametrize(
    ("stated", "shape", "taps", "stride", "threads"),
    [(1, (1, 2, 720, 250), 3, 1, 1), ("n", (2, 2, 599, 300), 5, 2, 3), (200, (200, 2, 30, 30), 3, 2, 2)],
)
def test_a_depthwise_layer_joins_both_neighbours_when_its_input_outgrows_the_caches(
    tmp_path: Path, stated: int | str, shape: tuple[int, ...], taps: int, stride: int, threads: int
) -> None:
    layers, weights = separable_block([stated, *shape[1:]], taps, stride)
    x = np.random.default_rng(0).standard_normal(shape, np.float32)
    assert largest_buffer(tmp_path, layers, len(x)) < x[:, 0].size * CHANNELS / 2
    found = sair.compile(layers, threads=threads)(x)
    np.testing.assert_allclose(found, separable_reference(x, weights, stride), rtol=0, atol=2e-5 * abs(found).max())


def sum_of_products(name: str, maps: list[str], operands: str, types: list[str]) -> str:
    """`%name` sums the products of two operands over `k`, for each `y`, `x` and `c`."""
    left, right, result = (f"tensor<{each}xf32>" for each in types)
    indexing = ", ".join(f"affine_map<(y, x, c, k) -> ({each})>" for each in [*maps, "y, x, c"])
    return f"""
      %{name}_empty = tensor.empty() : {result}
      %{name}_zeros = linalg.fill ins(%zero : f32) outs(%{name}_empty : {result}) -> {result}
      %{name} = linalg.generic {{indexing_maps = [{indexing}],
                                iterator_types = ["parallel", "parallel", "parallel", "reduction"]}}
          ins({operands} : {left}, {right}) outs(%{name}_zeros : {result}) {{
        ^bb0(%left: f32, %right: f32, %sum: f32):
          %term = arith.mulf %left, %right : f32
          %next = arith.addf %sum, %term : f32
          linalg.yield %next : f32
      }} -> {result}"""


def test_windows_that_slide_sideways_from_row_to_row_read_the_right_columns() -> None:
    text = f"""
    func.func @main(%x: tensor<130x3128x2xf32>, %a: tensor<2x32xf32>, %b: tensor<3x32xf32>)
        -> tensor<128x3000x32xf32> {{
      %zero = arith.constant 0.0 : f32
      {sum_of_products("p", ["y, x, k", "k, c"], "%x, %a", ["130x3128x2", "2x32", "130x3128x32"])}
      {sum_of_products("y", ["y + k, x + y, c", "k, c"], "%p, %b", ["130x3128x32", "3x32", "128x3000x32"])}
      return %y : tensor<128x3000x32xf32>
    }}"""
    rng = np.random.default_rng(0)
    x, a, b = (rng.standard_normal(shape, np.float32) for shape in [(130, 3128, 2), (2, 32), (3, 32)])
    found = sair.compile(text, threads=1)(x, a, b)
    for y in (0, 50, 127):
        np.testing.assert_allclose(found[y], (x[y : y + 3, y : y + 3000] @ a * b[:, None]).sum(0), rtol=0, atol=1e-4)


def test_a_padded_product_keeps_its_elements_as_the_second_part_of_a_concatenation() -> None:
    nodes = [
        helper.make_node("Neg", ["first"], ["negated"]),
        helper.make_node("MatMul", ["x", "x"], ["square"]),
        helper.make_node("Pad", ["square", "pads"], ["padded"]),
        helper.make_node("Concat", ["negated", "padded"], ["y"], axis=0),
    ]
    kernel = sair.compile(model(nodes, {"first": [3, 6], "x": [4, 4]}, {"pads": np.ones(4, np.int64)}))
    first, x = np.ones((3, 6), np.float32), np.arange(16, dtype=np.float32).reshape(4, 4)
    np.testing.assert_array_equal(kernel(first, x), np.concatenate([-first, np.pad(x @ x, 1)]))


def test_rows_are_not_computed_twice_for_an_image_that_stays_in_the_cache(tmp_path: Path) -> None:
    layers, _ = separable_block([1, 2, 40, 40], 3, 1)
    assert largest_buffer(tmp_path, layers) == 42 * 42 * CHANNELS


def test_scores_join_their_softmax_and_not_the_scaling_of_their_keys(tmp_path: Path) -> None:
    length, nodes = 8192, []
    for layer, (queries, result) in enumerate(zip(["q", *"abcd"], [*"abcd", "y"], strict=True)):
        nodes += [
            helper.make_node("Mul", ["k", f"scale{layer}"], [f"keys{layer}"]),
            helper.make_node("MatMul", [queries, f"keys{layer}"], [f"scores{layer}"]),
            helper.make_node("Softmax", [f"scores{layer}"], [f"weights{layer}"]),
            helper.make_node("MatMul", [f"weights{layer}", "v"], [result]),
        ]
    inputs = {"q": [length, 32], "k": [32, length], "v": [length, 32]}
    scales = {f"scale{layer}": np.float32(1 / (layer + 2)) for layer in range(5)}
    assert largest_buffer(tmp_path, model(nodes, inputs, scales)) < length * length / 32
