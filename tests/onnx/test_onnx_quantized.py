"""Quantised products run on integers, exactly, whatever their weights' range and their zero points."""

import numpy as np
import pytest
from harness import execute, sair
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


def target_options(cpu):
    return "--target", "aarch64" if cpu.startswith("neoverse") else "x86_64", "--cpu", cpu


@pytest.mark.parametrize(
    ("cpu", "most", "instruction"),
    [
        ("haswell", 64, "vpmaddubsw"),
        ("haswell", 65, "vpmovsxbw"),
        ("alderlake", 128, "{vex}\tvpdpbusd"),
        ("znver4", 128, "\n\tvpdpbusd"),
        ("neoverse-n1", 128, "\tsdot"),
        ("neoverse-v2", 128, "usdot"),
    ],
)
def test_the_weights_and_the_processor_decide_the_instruction(tmp_path, cpu, most, instruction):
    text = """g (uint8[12, 128] x) => (float[] y) {
        left = DequantizeLinear(x, s, z)
        right = DequantizeLinear(w, t)
        y = MatMul(left, right) }"""
    model = with_constants(text, s=np.float32(0.1), z=np.uint8(3), w=codes(np.int8, 128, 64, most=most), t=scales(64))
    (tmp_path / "product.onnx").write_bytes(model.SerializeToString())
    sair("compile", "product.onnx", *target_options(cpu), "-o", "product.s", cwd=tmp_path)
    code = (tmp_path / "product.s").read_text()
    assert instruction in code
    assert ("vpmaddubsw" in code) == (instruction == "vpmaddubsw")


FILE_CALLER = """#include <stdio.h>
#include "g.h"
int main(void) {
  static uint8_t x[22 * 5 * 7], z = 201;
  static int32_t y[32 * 5 * 7];
  return !fread(x, sizeof x, 1, fopen("x", "r")) || g(x, &z, y, NULL) || !fwrite(y, sizeof y, 1, fopen("y", "w"));
}"""


@pytest.mark.parametrize("cpu", ["neoverse-n1", "neoverse-v2"])
def test_bytes_of_either_sign_multiply_exactly_on_aarch64(tmp_path, cpu):
    text = """g (uint8[1, 22, 5, 7] x, uint8 z) => (int32[] y) {
        a = ConvInteger<pads = [1, 1, 1, 1]>(x, signed, z)
        b = ConvInteger<pads = [1, 1, 1, 1]>(x, unsigned, z)
        c = ConvInteger<pads = [1, 1, 1, 1]>(x, signed)
        d = ConvInteger<pads = [1, 1, 1, 1]>(x, signed, known)
        e = Add(a, b)
        f = Sub(c, d)
        y = BitwiseXor(e, f) }"""
    weights = {"signed": codes(np.int8, 32, 22, 3, 3), "unsigned": codes(np.uint8, 32, 22, 3, 3)}
    model, x = with_constants(text, known=np.uint8(5), **weights), codes(np.uint8, 1, 22, 5, 7)
    (tmp_path / "g.onnx").write_bytes(model.SerializeToString())
    (tmp_path / "main.c").write_text(FILE_CALLER)
    x.tofile(tmp_path / "x")
    sair("compile", "g.onnx", *target_options(cpu), "-o", "g.o", "--header", "g.h", cwd=tmp_path)
    execute("aarch64-linux-gnu-gcc", "-static", "main.c", "g.o", "-lm", cwd=tmp_path)
    execute("qemu-aarch64", "a.out", cwd=tmp_path)
    assert_same(np.fromfile(tmp_path / "y", np.int32).reshape(1, 32, 5, 7), reference(model, x, np.uint8(201)))


def explained(tmp_path, model, *options):
    (tmp_path / "model.onnx").write_bytes(model.SerializeToString())
    return " ".join(sair("explain", tmp_path / "model.onnx", *target_options("haswell"), *options).stdout.split())


@pytest.mark.parametrize(("first", "second"), [(np.int8(-7), np.uint8(121)), (np.uint8(255), np.int8(0))])
@pytest.mark.parametrize("scale", [0.03, 0.07])
def test_a_second_quantisation_is_skipped_only_if_it_changes_nothing(tmp_path, first, second, scale):
    text = """g (float[2000] x) => (float[] y) {
        p = QuantizeLinear(x, s, first)
        real = DequantizeLinear(p, s, first)
        q = QuantizeLinear(real, t, second)
        y = DequantizeLinear(q, t, second) }"""
    model = with_constants(text, s=np.float32(0.03), t=np.float32(scale), first=first, second=second)
    x = np.linspace(-10, 10, 2000, dtype=np.float32)
    np.testing.assert_array_equal(compiled(model)(x), reference(model, x)[0])
    assert (explained(tmp_path, model).count("x[d0] /") == 4) == (scale == 0.03 and first == -7)


@pytest.mark.parametrize("source", ["float", "int8"])
def test_an_activation_between_two_codes_becomes_a_table(tmp_path, source):
    text = f"""g ({source}[4096] x) => (uint8[] y) {{
        p = {"QuantizeLinear(x, s, z)" if source == "float" else "Identity(x)"}
        real = DequantizeLinear(p, s, z)
        gate = Sigmoid(real)
        product = Mul(real, gate)
        q = QuantizeLinear(product, t, zero)
        y = BitwiseXor(q, noise) }}"""
    constants = {"s": np.float32(0.04), "z": np.int8(-21), "t": np.float32(0.023), "zero": np.uint8(13)}
    model = with_constants(text, noise=codes(np.uint8, 4096), **constants)
    x = np.linspace(-7, 7, 4096, dtype=np.float32) if source == "float" else np.arange(4096).astype(np.int8)
    assert_same(compiled(model)(x), reference(model, x))
    assert "exp(" not in explained(tmp_path, model)


def test_only_relaxed_floats_fold_a_quantisation_into_its_product(tmp_path):
    text = """g (uint8[12, 128] x) => (uint8[] y) {
        left = DequantizeLinear(x, s, z)
        right = DequantizeLinear(w, t)
        sums = MatMul(left, right)
        shifted = Add(sums, bias)
        positive = Relu(shifted)
        y = QuantizeLinear(positive, out, z) }"""
    constants = {"s": np.float32(0.1), "z": np.uint8(90), "t": scales(64), "out": np.float32(1.7)}
    model = with_constants(text, w=codes(np.int8, 128, 64), bias=scales(64) * 999, **constants)
    x = codes(np.uint8, 12, 128)
    errors = np.abs(np.asarray(compiled(model)(x)).astype(int) - reference(model, x)[0])
    assert errors.max() <= 1
    assert errors.sum() <= 2
    assert "/ 1.7" not in explained(tmp_path, model)
    assert "/ 1.7" in explained(tmp_path, model, "--fp=strict")
