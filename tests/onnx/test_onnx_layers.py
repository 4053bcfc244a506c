"""The layers of networks, each against the standard's reference, or against NumPy where that lacks a feature."""

import numpy as np
import pytest
from onnx import TensorProto
from onnx_models import agree, assert_same, check, compiled, ints, one_node, parse, random, reference, refusal, run


def floats(*values):
    return np.array(values, np.float32)


def codes(*shape, dtype=np.uint8):
    return np.random.default_rng(shape).integers(0, 256, shape).astype(dtype)


def standard(op, *inputs, **attributes):
    return reference(one_node(op, *inputs, **attributes), *(each for each in inputs if each is not None))[0]


def case(op, *inputs, **settings):
    return pytest.param(op, inputs, settings, id=op)


IMAGE = random(2, 4, 7, 9)
LABELS = np.random.default_rng(0).choice([0, 1, 2, 3, -100], (2, 7, 9))
SCALE, ZERO = np.float32(0.05), np.uint8(120)
HEADS = random(2, 4, 3, 8), random(2, 2, 5, 8), random(2, 2, 5, 6)
CASES = [
    case("Conv", IMAGE, random(6, 2, 3, 2), random(6), group=2, strides=[2, 1], dilations=[1, 2], pads=[1, 0, 2, 1]),
    case("Conv", random(1, 3, 10), random(3, 1, 4), group=3, strides=[3], auto_pad="SAME_LOWER", dynamic=True),
    case("ConvTranspose", IMAGE, random(4, 3, 3, 2), strides=[2, 3], dilations=[1, 2], pads=[1, 0, 0, 1]),
    case("DeformConv", IMAGE, random(2, 4, 2, 2), random(2, 8, 6, 8), random(2), random(2, 4, 6, 8)),
    case("Col2Im", random(1, 8, 6), ints(4, 4), ints(2, 2), strides=[2, 1], constant=(1, 2)),
    case("CausalConvWithState", random(2, 3, 5), random(3, 1, 3), None, random(2, 3, 4), dilation=2, outputs=2),
    case("MaxPool", IMAGE, kernel_shape=[3, 2], strides=[2, 2], pads=[1, 0, 1, 0], ceil_mode=1),
    case("AveragePool", IMAGE, kernel_shape=[3, 3], strides=[2, 2], pads=[1, 1, 1, 1], dynamic=True),
    case("LpPool", IMAGE, kernel_shape=[2, 2], p=3),
    case("MaxUnpool", random(1, 1, 2, 2), ints(1, 6, 9, 15).reshape(1, 1, 2, 2), kernel_shape=[2, 2], strides=[2, 2]),
    case("BatchNormalization", IMAGE, random(4), random(4), random(4), abs(random(4))),
    case("LayerNormalization", IMAGE, random(7, 9), random(9), axis=2, outputs=3, dynamic=True),
    case("RMSNormalization", IMAGE.astype(np.float16), random(9, dtype=np.float16)),
    case("GroupNormalization", IMAGE, random(4), random(4), num_groups=2),
    case("LpNormalization", IMAGE, axis=1),
    case("NegativeLogLikelihoodLoss", IMAGE, LABELS, abs(random(4)), ignore_index=-100, dynamic=True),
    case("NegativeLogLikelihoodLoss", random(3, 5), ints(4, -1, 0), ignore_index=-1, reduction="none", constant=(1,)),
    case("SoftmaxCrossEntropyLoss", IMAGE, LABELS, ignore_index=-100, outputs=2),
    case("SoftmaxCrossEntropyLoss", random(2, 5), np.int32([4, 1]), random(5), reduction="sum", constant=(0, 1)),
    case("Resize", IMAGE, None, floats(1, 1, 2, 1.5), constant=(2,)),
    case("Resize", IMAGE, None, None, ints(3, 12), axes=[2, 3], mode="cubic", antialias=1, dynamic=True),
    case("GridSample", IMAGE, random(2, 3, 2, 2), padding_mode="reflection"),
    case("AffineGrid", random(2, 2, 3), ints(2, 1, 3, 4), constant=(1,)),
    case("RoiAlign", IMAGE, floats(1, 1, 6, 5, -1, 2, 9, 4).reshape(2, 4), ints(1, 0), output_height=2, output_width=3),
    case("QuantizeLinear", IMAGE * 9, abs(random(4)), codes(4)),
    case("DequantizeLinear", codes(3, 7), random(3, 2), codes(3, 2), block_size=4),
    case("DynamicQuantizeLinear", IMAGE, outputs=3),
    case("QLinearMatMul", codes(2, 3, 9), SCALE, ZERO, codes(9, 4), SCALE, ZERO, np.float32(0.7), ZERO),
    case("ConvInteger", codes(1, 2, 5, 5), codes(3, 2, 3, 3), ZERO, codes(3), pads=[1, 1, 1, 1]),
    case("GRU", random(4, 2, 3), random(1, 15, 3), random(1, 15, 5), random(1, 30), hidden_size=5, outputs=2),
    case("Attention", *HEADS, random(3, 4) > -1, None, None, ints(4, 2), is_causal=1, softcap=2.0),
    case("Attention", *HEADS, None, random(2, 2, 1, 8), random(2, 2, 1, 6), left_window_size=1, outputs=4),
    case(
        "RotaryEmbedding",
        HEADS[0],
        random(9, 2),
        -random(9, 2),
        ints(0, 8, 3)[None].repeat(2, 0),
        rotary_embedding_dim=4,
    ),
    case(
        "LinearAttention",
        random(1, 3, 8),
        random(1, 3, 4),
        random(1, 3, 5),
        None,
        -abs(random(1, 3, 1)),
        random(1, 3, 1),
        q_num_heads=2,
        kv_num_heads=1,
        outputs=3,
    ),
    case("TopK", random(3, 40, 2, dtype=np.int32), ints(7), axis=1, outputs=2),
    case(
        "NonMaxSuppression",
        abs(random(2, 20, 4)),
        random(2, 3, 20),
        ints(4),
        floats(0.1),
        floats(0),
        center_point_box=1,
    ),
    case("DFT", random(2, 5, 2), np.int64(7), np.int64(1), inverse=1, constant=(2,)),
    case("STFT", random(2, 40, 1), np.int64(7), random(12), np.int64(12), constant=(1, 3)),
    case("BlackmanWindow", np.int64(9), periodic=0),
    case("MelWeightMatrix", np.int64(5), np.int64(64), np.int64(8000), np.float32(20), np.float32(3000)),
]


@pytest.mark.parametrize(("op", "inputs", "settings"), CASES)
def test_a_layer_agrees_with_the_reference(op, inputs, settings):
    """The formulas are judged here, so only those that build loops of their own are compiled."""
    model = one_node(op, *inputs, **settings)
    passed = [each for at, each in enumerate(inputs) if each is not None and at not in settings.get("constant", ())]
    engine = "jit" if op in {"NonMaxSuppression", "RoiAlign", "TopK"} else "interpreter"
    assert_same(compiled(model, engine=engine)(*map(np.asarray, passed)), reference(model, *passed))


def test_one_kernel_slides_its_windows_over_images_of_any_size():
    model = parse("""g (float[n, 2, h, w] x, float[3, 2, 3, 3] k) => (float[] y) {
        c = Conv<strides = [2, 2], auto_pad = "SAME_UPPER">(x, k)
        y = GlobalAveragePool(c) }""")
    agree(model, *([random(1, 2, *size), random(3, 2, 3, 3)] for size in [(1, 1), (6, 9)]))


def test_a_maximum_is_found_in_the_image_and_not_in_its_padding():
    x = floats(-np.inf, -np.inf, 3, 3).reshape(1, 1, 4)
    want = [floats(-np.inf, 3, 3)[None, None], ints(0, 2, 3)[None, None]]
    check("MaxPool", x, kernel_shape=[2], strides=[2], pads=[1, 1], outputs=2, want=want)


def test_a_variance_survives_a_large_mean():
    x = floats(-1, 1, -1, 1)[None]
    check("LayerNormalization", x + 1e5, np.ones(4, np.float32), epsilon=0.0, want=x)


def test_cross_entropy_survives_large_scores_and_refuses_a_label_that_is_no_class():
    scores = floats(1000, 0, -np.inf, np.nan, 0, 0).reshape(2, 3)
    kernel = compiled(one_node("SoftmaxCrossEntropyLoss", scores, ints(0, 0), ignore_index=-100))
    assert_same(kernel(scores, ints(1, -100)), np.float32(1000))
    assert np.isnan(kernel(scores, ints(-100, -100)))
    for label in (-1, 3):
        model = one_node("SoftmaxCrossEntropyLoss", scores, ints(0, 0), reduction="none")
        assert f"index {label} is out of bounds" in refusal(model, scores, ints(0, label))


def test_weights_of_four_bits_saturate():
    model = parse(f"""g (float[4] x, float s) => (float[] y) {{
        q = QuantizeLinear<output_dtype = {TensorProto.INT4}>(x, s)
        y = DequantizeLinear(q, s) }}""")
    assert_same(run(model, floats(-20, 1, 3, 20), np.float32(2)), floats(-16, 0, 4, 14))


def test_each_sequence_of_an_lstm_has_its_own_length_in_both_directions():
    x, weights, recurrence = random(4, 2, 3), random(2, 8, 3), random(2, 8, 2)
    want = np.zeros((4, 2, 2, 2), np.float32)
    for row, length in enumerate([4, 2]):
        for way, step in enumerate([1, -1]):
            part = x[:length, row : row + 1][::step], weights[way : way + 1], recurrence[way : way + 1]
            want[:length, way, row] = standard("LSTM", *part, hidden_size=2)[::step, 0, 0]
    check("LSTM", x, weights, recurrence, None, np.int32([4, 2]), direction="bidirectional", want=want)


def test_a_quantised_lstm_is_close_to_its_float_one():
    x, weights = random(3, 2, 4), [codes(1, 4, 8, dtype=np.int8), codes(1, 2, 8, dtype=np.int8)]
    scale, zero = floats(0.004), np.int8([5])
    want = standard("LSTM", x, *((each.swapaxes(1, 2) - np.float32(zero)) * scale for each in weights), hidden_size=2)
    inputs = [x, *weights, *[None] * 5, scale, zero, scale, zero]
    model = one_node("com.microsoft.DynamicQuantizeLSTM", *inputs)
    found = compiled(model, engine="interpreter")(*(each for each in inputs if each is not None))
    np.testing.assert_allclose(found, want, atol=0.005)


def test_unique_rows_keep_the_order_in_which_they_appear():
    x = ints(2, 1, 0, 5, 2, 1, 2, 0, 0, 5).reshape(5, 2)
    want = [x[[0, 1, 3]], ints(0, 1, 3), ints(0, 1, 0, 2, 1), ints(2, 2, 1)]
    check("Unique", x, axis=0, sorted=0, outputs=4, want=want)


def test_grouped_attention_writes_into_a_cache_with_room_to_spare():
    query, key, value = random(1, 1, 16), random(1, 1, 8), -random(1, 1, 8)
    caches = [random(1, 1, 4, 8), random(1, 1, 4, 8) + 1]
    past = [cache[:, :, :2] for cache in caches]
    want = [standard("Attention", query, key, value, None, *past, q_num_heads=2, kv_num_heads=1)]
    want += [np.concatenate([old, new[None], 0 * new[None]], 2) for old, new in zip(past, [key, value], strict=True)]
    inputs = query, key, value, *caches, np.int32([2]), np.int32(3)
    check("com.microsoft.GroupQueryAttention", *inputs, num_heads=2, kv_num_heads=1, outputs=3, want=want)


def test_a_skip_is_added_before_its_normalisation():
    x, skip, scale, bias = random(2, 3, 8), random(3, 8), random(8), -random(8)
    want = standard("LayerNormalization", x + skip + bias, scale, epsilon=1e-12)
    check("com.microsoft.SkipLayerNormalization", x, skip, scale, None, bias, want=want)


def test_packed_weights_have_a_scale_for_each_block():
    x, packed, scales = random(3, 32), codes(5, 2, 8), random(5, 2)
    weights = (np.stack([packed & 15, packed >> 4], -1).reshape(5, 2, 16) - np.float32(8)) * scales[..., None]
    want = x @ weights.reshape(5, 32).T
    check("com.microsoft.MatMulNBits", x, packed, scales, K=32, N=5, block_size=16, want=want)


@pytest.mark.parametrize(
    ("message", "op", "inputs", "settings"),
    [
        ("numbers of channels", "Conv", (IMAGE, random(2, 3, 1, 1)), {}),
        ("does not fit dimension 2", "Conv", (IMAGE, random(2, 4, 8, 1)), {"dynamic": True}),
        ("'strides' from 1", "MaxPool", (IMAGE,), {"kernel_shape": [2, 2], "strides": [0, 1]}),
        ("either scales or sizes", "Resize", (IMAGE,), {}),
        ("asks for 10 elements of 9", "TopK", (IMAGE, ints(10)), {}),
        ("the activation 'Swish'", "RNN", (random(1, 1, 1),) * 3, {"activations": ["Swish"]}),
        ("batch index", "RoiAlign", (IMAGE, random(1, 4), ints(2)), {}),
    ],
)
def test_an_inconsistent_layer_is_an_error_at_its_node(message, op, inputs, settings):
    error = refusal(one_node(op, *inputs, **settings), *inputs)
    assert message in error
    assert "only" in error


def test_noise_has_its_distribution_and_each_node_has_its_own():
    model = parse("""g (float[n] x) => (float[n] a, float[n] b, double[9999] c) {
        a = RandomNormalLike<mean = 3.0, scale = 2.0>(x)
        b = RandomNormalLike(x)
        c = RandomUniform<shape = [9999], low = -1.0, high = 3.0, dtype = 11, seed = 5.0>() }""")
    a, b, c = run(model, random(9999))
    found = [a.mean(), a.std(), np.mean(abs(b) < 1), np.corrcoef(a, b)[0, 1], c.min(), np.median(c), c.max()]
    np.testing.assert_allclose(found, [3, 2, 0.68, 0, -1, 1, 3], atol=0.06)
