"""Quantised products run on integers, exactly, whatever their weights' range and their zero points."""

import numpy as np
import pytest
from harness import sair
from onnx import numpy_helper
from onnx_models import assert_same, compiled, parse, reference


def codes(dtype, *shape, most=256):
    """Half of them lie at the ends of their range, where an instruction that saturates would show."""
    limits = np.iinfo(dtype)
    return (
        np.random.default_rng(shape)
        .integers(-256, 256, shape)
        .clip(max(limits.min, -most), min(limits.max, most))
        .astype(dtype)
    )


def with_constants(text, **constants):
    model = parse(text)
    model.graph.initializer.extend(
        numpy_helper.from_array(np.asarray(value), name) for name, value in constants.items()
    )
    return model


def scales(count):
    return np.linspace(0.01, 0.02, count, dtype=np.float32)


@pytest.mark.parametrize("most", [64, 65, 128])
def test_an_integer_product_never_saturates(most):
    text = "g (uint8[n, 130] x, uint8 z) => (int32[] y) { y = MatMulInteger(x, w, z) }"
    model = with_constants(text, w=codes(np.int8, 130, 40, most=most))
    inputs = np.maximum(codes(np.uint8, 13, 130), np.uint8(250)), np.asarray(np.uint8(7))
    assert_same(compiled(model)(*inputs), reference(model, *inputs))


def convolution(zero, groups, channels):
    text = f"""g ({zero.dtype}[1, {groups * channels}, 5, 7] x) => (float[] y) {{
        image = DequantizeLinear(x, s, z)
        filter = DequantizeLinear<axis = 0>(w, t)
        y = Conv<group = {groups}, pads = [1, 0, 2, 1], strides = [2, 1]>(image, filter) }}"""
    return with_constants(text, s=np.float32(0.1), z=zero, w=codes(np.int8, 96, channels, 3, 3, most=64), t=scales(96))


@pytest.mark.parametrize(("zero", "groups", "channels"), [(np.int8(-100), 1, 5), (np.uint8(200), 2, 6)])
def test_a_dequantised_convolution_is_padded_with_its_zero_point(zero, groups, channels):
    model, x = convolution(zero, groups, channels), codes(zero.dtype, 1, groups * channels, 5, 7)
    assert_same(compiled(model)(x), reference(model, x))


def test_minimal_filtering_is_exact_on_bytes(tmp_path):
    """The first layer turns the channels last."""
    text = """g (uint8[1, 4, 19, 20] x) => (int32[] y) {
        p = ConvInteger(x, v)
        q = Cast<to = 2>(p)
        y = ConvInteger<pads = [1, 1, 1, 1]>(q, w, z) }"""
    model = with_constants(text, v=codes(np.int8, 64, 4, 1, 1), w=codes(np.int8, 64, 64, 3, 3), z=np.uint8(9))
    (tmp_path / "layers.onnx").write_bytes(model.SerializeToString())
    plan = sair("explain", tmp_path / "layers.onnx", "--target", "x86_64-linux-gnu", "--cpu", "znver3").stdout
    assert "^ 32768" in plan
    x = codes(np.uint8, 1, 4, 19, 20)
    assert_same(compiled(model)(x), reference(model, x))


def test_a_scale_that_changes_along_the_sum_stays_inside():
    text = """g (int8[9, 128] x) => (float[] y) {
        left = DequantizeLinear(x, s)
        right = DequantizeLinear<axis = 0>(w, t)
        y = MatMul(left, right) }"""
    model, x = with_constants(text, s=np.float32(0.1), w=codes(np.int8, 128, 32), t=scales(128)), codes(np.int8, 9, 128)
    assert_same(compiled(model)(x), reference(model, x))


@pytest.mark.parametrize(
    ("cpu", "most", "instruction"),
    [("haswell", 64, "vpmaddubsw"), ("haswell", 65, "vpmovsxbw"), ("znver4", 128, "vpdpbusd")],
)
def test_the_weights_and_the_processor_decide_the_instruction(tmp_path, cpu, most, instruction):
    text = """g (uint8[12, 128] x) => (float[] y) {
        left = DequantizeLinear(x, s, z)
        right = DequantizeLinear(w, t)
        y = MatMul(left, right) }"""
    model = with_constants(text, s=np.float32(0.1), z=np.uint8(3), w=codes(np.int8, 128, 64, most=most), t=scales(64))
    (tmp_path / "product.onnx").write_bytes(model.SerializeToString())
    sair(
        "compile", tmp_path / "product.onnx", "--target", "x86_64-linux-gnu", "--cpu", cpu, "-o", tmp_path / "product.s"
    )
    code = (tmp_path / "product.s").read_text()
    assert instruction in code
    assert ("vpmaddubsw" in code) == (instruction == "vpmaddubsw")
