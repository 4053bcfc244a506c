"""The rows of the tables, many to a graph, since tracing is what takes time."""

import math

import pytest
import torch
import torch.nn.functional as F
from eager import assert_same, check
from torch import nn, randn, tensor

aten = torch.ops.aten
each_kind_of_size = pytest.mark.parametrize("dynamic", [False, True])
SPECIAL = [0, -0.5, 0.25, 0.5, 1, -1, 1.5, 2.5, -7.25, 30, math.inf, -math.inf, math.nan]


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64, torch.bfloat16])
def test_functions(dtype):
    names = "abs acos acosh asin asinh atan atanh ceil cos cosh erf exp expm1 floor log log1p neg reciprocal relu round"
    names += " sigmoid sin sinh sqrt tan tanh rsqrt trunc sign isnan isinf isfinite log2 log10 exp2 square"
    functions = [getattr(torch, name) for name in names.split()]
    check(lambda x: [f(x) for f in functions], tensor(SPECIAL, dtype=dtype))


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64, torch.float16])
def test_activations(dtype):
    functions = [F.mish, F.hardswish, F.silu, F.gelu, F.hardsigmoid, F.leaky_relu, F.elu, F.selu, F.relu6, F.softplus]
    functions += [F.glu, F.logsigmoid, lambda x: F.gelu(x, approximate="tanh"), lambda x: F.prelu(x, x[0, :1])]
    check(lambda x: [f(x) for f in functions], randn(3, 8, dtype=dtype) * 4)


@pytest.mark.parametrize("dtype", [torch.float32, torch.int64, torch.int8])
def test_arithmetic(dtype):
    def f(a, b):
        return [
            [a + b, a - b, a * b, a / b, a // b, a % b, a // -3, a % -3, 7 % b, 5 - a, a.fmod(b), a.fmod(3)],
            [a.div(b, rounding_mode="trunc"), a.div(b, rounding_mode="floor"), a.div(2, rounding_mode="floor")],
            [a.add(b, alpha=2), a.sub(b, alpha=3), a**2, a**3, a**0, a**0.5, a**-1.0, 2.0**b, -a, a.abs(), a.sign()],
            [a.maximum(b), a.minimum(b), a.clamp(-2, 3), a.clamp(3, -2), a.clamp(max=b), a.clamp_min(1), a.relu()],
            [a == b, a != b, a < b, a <= b, a > b, a >= b, a == 2, a != 2, a < 2.5, a <= 2, a > -2.5, a >= 2],
            [torch.where(a > b, a, 0.5), a.masked_fill(a < 0, 9), a.floor(), a.trunc(), a.sin()],
        ]

    check(f, tensor([[-7], [-6], [0], [2], [7], [100]], dtype=dtype), tensor([-3, -1, 2, 7], dtype=dtype))


def test_floats_divide_as_in_python():
    a, b = tensor([[1.0], [-1], [0], [5.5], [math.nan]]), tensor([0.1, -0.1, 0, 2, math.inf])
    check(lambda a, b: [a // b, a % b, a.fmod(b), a.maximum(b), a.abs() ** b], a, b)


def test_types_are_promoted():
    def f(*values):
        pairs = [(a, b) for i, a in enumerate(values) for b in values[i:]]
        return [(a * b + a, a < b) for a, b in pairs], [(a + 1, a * 0.1, a > 0.1, a.sum()) for a in values]

    ends = tensor([0, 1, 200])
    check(f, ends.bool(), ends.byte(), ends.char(), ends.half() / 10, tensor(3), tensor(0.1, dtype=torch.float64))


def test_logic_and_casts():
    def f(p, q, i, x):
        return [
            [p & q, p | q, p ^ q, ~p, i & 6, i | p, i ^ (i + 1), ~i, p.maximum(q), p == q],
            [p.logical_and(x), i.logical_or(q), x.logical_xor(i), x.logical_not()],
            [x.long(), x.byte(), x.bool(), x.half(), x.bfloat16().float(), i.char(), i.double(), p.float()],
        ]

    flags = tensor([True, True, False, False])
    check(f, flags, flags.roll(1), tensor([0, -3, 300, 5]), tensor([0, -1.7, 2.9, 0.3]))


@each_kind_of_size
def test_movement(dynamic):
    def f(x):
        moved = [x.view(-1, x.shape[2]), x.permute(2, 0, -2), x.transpose(0, -1).flatten(), x[0].t(), x[:, None], x[-1]]
        moved += [x[:, 1:, ::2], x[:, -2:], x[:1].squeeze(0), x[:, :1].expand(-1, 6, -1), *x.split(2, 1), *x.unbind()]
        return [
            [each + 1 for each in moved],
            [x.flip(0, 2), x.roll(1, 1), x.repeat(2, 1, 2, 1), x.tril(), x.triu(1), x.clone(), x.mT.contiguous()],
            [torch.cat([x, torch.empty(0), x.long()], 1), torch.stack([x, -x], -1), x.repeat_interleave(2, 1)],
            [F.pad(x, (1, 2, -1, 1), value=3), F.pad(x, (2, 1), "reflect"), F.pad(x, (1, 0, 0, 2), "replicate")],
        ]

    check(f, randn(3, 4, 5), dynamic=dynamic)


@each_kind_of_size
def test_sources(dynamic):
    def f(x):
        n = x.shape[0]
        return [
            [torch.arange(n), torch.arange(2, 3 * n, 2), torch.arange(n, 0, -1), torch.arange(0, 1, 0.3) * n],
            [torch.full((n, 2), 1.5), torch.ones(n // 2), torch.zeros_like(x), x.new_ones(n % 3), x.new_full([2], n)],
            [x.clone().fill_(2), x * tensor([1.0, 2]), torch.eye(3), torch.linspace(0, 1, 4), x / math.sqrt(n), x * n],
        ]

    check(f, randn(5, 2), dynamic=dynamic)


@each_kind_of_size
def test_reading_at_indices(dynamic):
    def f(x, i, j):
        return [
            [x[i - 1], x[:, i], x[i, j], x[:, j, i], x[i, :, j], x[:, i[:, None], i]],
            [F.embedding(j, x[0]), x.index_select(1, i), x.gather(2, j[None]), F.one_hot(i, 4)],
        ]

    check(f, randn(3, 4, 5), tensor([2, 0]), tensor([[1, 3], [0, 0], [2, 1]]), dynamic=dynamic)


@each_kind_of_size
def test_writing_at_indices(dynamic):
    def f(x, i, j):
        a, b, c, d, e, g = (x.clone() for _ in range(6))
        a[i - 1] = 1
        b[i, :, i] = x[0, :, 0]
        c[x[:, :, 0] > 0] = 2
        d[:, 1:3] *= 2
        e[..., -4::2] = 3
        g[:, -1] += x[:, 0]
        return [
            [a, b, c, d, e, g, x.index_put([j, j], x[0, 0], accumulate=True)],
            [x.index_copy(1, i, x[:, :2]), x.index_add(2, i, x[..., :2], alpha=2), x.scatter(2, j[None], 5)],
            [x.scatter(2, j[None], -x), x.scatter_add(1, j[None], x), x.scatter_reduce(1, j[None], -x, "amax")],
        ]

    check(f, randn(3, 4, 5), tensor([2, 0]), tensor([[1, 2], [0, 1], [2, 1]]), dynamic=dynamic)


@pytest.mark.parametrize("dtype", [torch.float32, torch.int32, torch.bool])
def test_reductions(dtype):
    def f(x):
        return [
            [x.sum(), x.sum((0, -1), keepdim=True), x.prod(1), x.max(), x.amin(1), x.amax((0, 1)), x[0, 0, 0].sum()],
            [x.any(), x.all(1), x.any((0, 2)), *x.max(1), *x.min(-1, keepdim=True), x.cumsum(1), x.cumprod(-1)],
            [x[:0].sum(0), x.sum(1, dtype=torch.float64)],
        ]

    check(f, torch.randint(-2, 3, (3, 4, 5)).to(dtype))


def test_extremes_find_the_first_nan():
    x = tensor([[1, math.nan, 3, math.nan], [2, 5, 5, -math.inf], [-math.inf] * 4])
    check(lambda x: [x.argmax(), x.argmax(1), x.argmin(0, True), *x.max(1), F.max_pool2d(x[None], 2, 1)], x)


@each_kind_of_size
def test_moments(dynamic):
    def f(x):
        return [
            [x.mean(), x.mean(1), x.var(), x.std(1, correction=0), *torch.var_mean(x, (0, 2), keepdim=True)],
            [x.softmax(1), x.log_softmax(-1), x.logsumexp(0), x.norm(dim=1), F.normalize(x)],
        ]

    check(f, randn(3, 4, 5), dynamic=dynamic)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64, torch.bfloat16])
def test_products_and_norms(dtype):
    def f(x, w, v):
        return [
            [x @ w, x @ x.mT, w @ v, v @ v, F.linear(x, w, v), torch.einsum("bij,kj->bki", x, w)],
            [v.addmm(w, w, beta=0.3, alpha=2), (v / 0).addmm(w, w, beta=0), x.baddbmm(x, x), v.addmv(w, v)],
            [F.layer_norm(x, [4], v, -v), F.layer_norm(x, [4, 4]), F.group_norm(x, 2, v, v), F.rms_norm(x, [4], v)],
            [F.batch_norm(x, v, v * v + 1, -v, v), F.batch_norm(x, v, v * v + 1), F.instance_norm(x)],
        ]

    check(f, randn(3, 4, 4, dtype=dtype), randn(4, 4, dtype=dtype), randn(4, dtype=dtype))


@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last])
def test_windows(layout):
    def f(x, w):
        return [
            [F.conv2d(x, w, w[:, 0, 0, 0], 2, (1, 0), groups=2), F.conv2d(x[:, :2], w, padding="same", dilation=2)],
            [F.conv1d(x[:, :2, 0], w[:, :, 0]), F.conv_transpose2d(x, w, None, 2, 1, 1, groups=2)],
            [F.max_pool2d(x, 3, 2, 1), F.max_pool2d(x, 2, 2, 1, ceil_mode=True), F.max_pool1d(x[0], 2, dilation=2)],
            [F.avg_pool2d(x, 3, 2, 1, ceil_mode=True), F.avg_pool2d(x[0], 3, 1, 1, count_include_pad=False)],
            [F.max_pool3d(x[None], 2), F.avg_pool3d(x[None], 2)],
            [F.adaptive_avg_pool2d(x, 1), F.adaptive_avg_pool2d(x, (3, 4))],
            [F.interpolate(x, scale_factor=2), F.interpolate(x, (9, 5), mode="bilinear"), F.pixel_shuffle(x, 2)],
        ]

    check(f, randn(2, 4, 7, 6).contiguous(memory_format=layout), randn(4, 2, 3, 3))


@each_kind_of_size
def test_attention(dynamic):
    def f(q, k, mask):
        attend = F.scaled_dot_product_attention
        return [
            [attend(q, k, -k, is_causal=True, enable_gqa=True), attend(q[:, :2], k, k, mask, scale=0.3)],
            [attend(q[:, :2], k, k, mask[:, :1]), attend(q[0, :2], k[0], k[0, ..., :3], mask)],
        ]

    mask = torch.ones(5, 7, dtype=torch.bool).tril(-1)  # Its first row sees nothing.
    check(f, randn(3, 4, 5, 8), randn(3, 2, 7, 8), mask, dynamic=dynamic)


@pytest.mark.parametrize("norm_first", [False, True])
def test_the_fused_layers_of_transformers(norm_first):
    activation = "gelu" if norm_first else "relu"
    layer = nn.TransformerEncoderLayer(8, 2, 16, 0, activation, batch_first=True, norm_first=norm_first).eval()
    for parameter in layer.parameters():
        nn.init.normal_(parameter, std=0.5)

    def f(x, later, padding):
        return [
            [layer(x), layer(x, later), layer(x, None, padding), layer(x, later, padding)],
            layer.self_attn(x, x, x, padding, average_attn_weights=norm_first),
        ]

    check(f, randn(3, 5, 8), torch.ones(5, 5, dtype=torch.bool).triu(1), torch.arange(5) > tensor([[4], [2], [0]]))


@pytest.mark.parametrize("kind", [nn.LSTM, nn.GRU])
def test_recurrent_layers(kind):
    layers = kind(4, 6, 2, batch_first=True, bidirectional=True), kind(4, 3, bias=False)
    with torch._dynamo.config.patch(allow_rnn=True):
        check(lambda x: [layer(x) for layer in layers], randn(2, 3, 4))


def test_overloads_that_python_seldom_reaches():
    with_numbers = [aten.add, aten.sub, aten.rsub, aten.mul, aten.div, aten.floor_divide, aten.fmod, aten.fill]

    def f(x, i):
        one, cube = x[0, 0, 0], x.expand(1, 2, -1, -1, -1)
        return [
            [op.Scalar(x, 0.3) for op in with_numbers],
            [aten.rsub.Tensor(x, -x, alpha=2), aten.div.Scalar_mode(i, -2, rounding_mode="trunc"), i ^ 3, i | 4, i & i],
            [x.clamp_min(one), x.clamp_max(one), x.clamp_max(0), x.masked_fill(x > 0, one), x.clone().fill_(one)],
            [x.min(), x.prod(), (x > -9).all(), (x > -1).all((0, 1)), (x > 1).any(1), aten.all.dims(x, [])],
            [x[:1].squeeze() + 1, x[:1, :1].squeeze((0, 1)) + 1, x.new_empty(2).shape, torch.full_like(x, 2)],
            [x.index_fill(1, i - 1, one), aten._unsafe_index_put(x, [i], one), x.select_scatter(x[:, 0], 1, -1)],
            [x.scatter_reduce(0, i[:, None, None], x, how) for how in ("sum", "prod", "amin")],
            [F.pad(y, [1] * n, mode) for y, n in ((x, 2), (x, 4), (cube, 6)) for mode in ("reflect", "replicate")],
        ]

    check(f, randn(3, 3, 4), tensor([2, 0]))


def test_sampling():
    def f(x, grid):
        return [
            [F.grid_sample(x, grid, align_corners=False), F.interpolate(x, (5, 3), mode="bicubic")],
            [F.adaptive_max_pool2d(x, 2), F.unfold(x, 2), F.interpolate(x[0], 7)],
        ]

    check(f, randn(1, 2, 4, 4), randn(1, 3, 3, 2))


def test_logarithms_of_powers_are_whole():
    x = 2.0 ** torch.arange(-60, 60, dtype=torch.float64)
    check(lambda x, y: [x.log2().floor(), x.float().log2().ceil(), y.log10().floor()], x, 10.0 ** torch.arange(9))


@pytest.mark.parametrize(
    ("f", "bad"),
    [
        (lambda x, i: F.embedding(i, x), -1),
        (lambda x, i: x.index_select(0, i), -1),
        (lambda x, i: x.gather(0, i[None]), -1),
        (lambda x, i: x.scatter(0, i[None], 1), -1),
        (lambda x, i: F.one_hot(i, 3), 3),
        (lambda x, i: x[i], 3),
        (lambda x, i: x[i], -4),
        (lambda x, i: x.long() // i, 0),
    ],
)
def test_a_fault_raises_what_pytorch_raises(f, bad):
    x, good = randn(3, 2), tensor([1, 2])
    fast = check(f, x, good)
    with pytest.raises((IndexError, RuntimeError)) as expected:
        f(x, tensor([1, bad]))
    with torch.no_grad():
        with pytest.raises(expected.type):
            fast(x, tensor([1, bad]))
        assert_same(fast(x, good), f(x, good))
