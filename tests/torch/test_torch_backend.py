"""What a compiled function does beside computing elements: aliases, effects, gradients, sizes and threads."""

import copy
import re
import sys

import pytest
import torch
import torch.nn.functional as F
from eager import assert_same, check
from harness import ROOT, execute
from torch import nn, randn
from torch.autograd import forward_ad


def test_the_page_works(left):
    left.append("aten.sort")
    names = {}
    for block in re.findall(
        r"^```python\n(.*?)^```", (ROOT / "docs/reference/pytorch.md").read_text(), re.MULTILINE | re.DOTALL
    ):
        exec(block, names)


def test_the_package_imports_neither_pytorch_nor_onnx():
    execute(sys.executable, "-c", "import sair, sys; assert not {'torch', 'onnx'} & sys.modules.keys()")


def test_options():
    x = torch.tensor([1e-9, 3.0])
    assert check(lambda x: (x + 1) - 1, x, options={"fp": "strict"})(x)[0] == 0
    with pytest.raises(Exception, match="expected only 'fp'"):
        check(lambda x: x + 1, x, options={"threads": 2})


def test_only_the_op_without_a_row_is_left(left, compiled):
    left += ["aten.sort.* 2 times: it has no translation"]
    check(lambda x: (x * 2).t().sort()[0] + x.exp().sort(0)[1].t(), randn(3, 4))
    assert len(compiled) == 2


def test_sizes_that_depend_on_data(left):
    left += ["nonzero", "sum.* depends on data"]
    with torch._dynamo.config.patch(capture_dynamic_output_shape_ops=True):
        check(lambda x: x.relu().nonzero().sum(0) * 2, randn(3, 4))


def test_other_devices_and_types(left):
    left += ["it is on meta", "complex64"]
    check(lambda x, y, z: (x + 1, y + 1, z * 2), randn(3), randn(3, device="meta"), randn(3) * 1j)


def test_random_numbers_are_those_of_pytorch(left):
    left += ["dropout", "rand_like"]

    def f(x):
        return F.dropout(x * 2) + torch.rand_like(x)

    x, results = randn(50), []
    for each in f, torch.compile(f, backend="sair"):
        torch.manual_seed(1)
        results.append(each(x))
    assert_same(*results)


def test_inputs_with_any_strides():
    x = randn(40, 50)
    check(lambda *xs: [x * 2 for x in xs], x.t(), x[3:, ::2], x[:1].expand(9, 50), x[2, 3], x[:0])
    assert x.untyped_storage().resizable()


def test_what_shares_memory_in_pytorch_shares_it_here():
    def f(x):
        y = x + 1
        return x, x[1:].t(), x.clone(), y, y[0], y.view(-1), y.clone(), x + 1, torch.ones(2), torch.ones(2)

    def sharing(tensors):
        return [[a.untyped_storage() is b.untyped_storage() for a in tensors] for b in tensors]

    x = randn(3, 4)
    fast = check(f, x)
    assert sharing([x, *fast(x)]) == sharing([x, *f(x)])
    for i, each in enumerate(outputs := fast(x)[2:4] + fast(x)[2:]):
        if i not in (4, 5):
            each.fill_(i)
    assert [each.max().item() for each in outputs] == [0, 1, 2, 3, 3, 3, 6, 7, 8, 9]
    assert_same(fast(x), f(x))


def test_inputs_that_overlap_are_mutated(left):
    left += ["slice_scatter", "as_strided_scatter", "as_strided.default"]

    def f(a, b):
        a[1:].mul_(2)
        return a + b

    x = randn(4)
    y = x.clone()
    assert_same(torch.compile(f, backend="sair")(x, x.view(1, 4)), f(y, y.view(1, 4)))
    assert_same(x, y)


def test_as_strided_sees_the_storage_that_pytorch_has(left):
    left += ["slice_scatter.* may read its storage", "as_strided.default"]
    check(lambda x, y: torch.slice_scatter((x * 2)[2:], y, 0, 0, 2).as_strided([2], [1], 3) + 1, randn(8), randn(2))


def test_a_zero_tensor_without_memory():
    fast = torch.compile(lambda x: x + 2, backend="sair")
    assert fast(torch._efficientzerotensor(300)).tolist() == [2] * 300


def test_a_graph_that_aot_autograd_refuses_is_left_to_pytorch(left):
    left += ["set_ on a graph input", "views with different dtypes"]

    def replace(x, y):
        doubled = x * 2
        x.data = y + 1
        return doubled

    def reinterpret(floats, bits):
        floats.mul_(2)
        return bits + 1

    x = torch.ones(2)
    assert torch.compile(replace, backend="sair")(x, x * 3).tolist() == [2, 2] and x.tolist() == [4, 4]
    assert torch.compile(reinterpret, backend="sair")(x, x.view(torch.int32)).tolist() == [0x41000001] * 2


def test_compiled_autograd_is_left_to_pytorch(left):
    left.append("leaves a graph")
    w = nn.Parameter(torch.ones(2))
    with torch._dynamo.compiled_autograd._enable(torch.compile(backend="sair")):
        (w * w * 3).sum().backward()
    assert w.grad.tolist() == [6, 6]


def test_buffers_are_mutated(compiled):
    model = nn.BatchNorm1d(4)
    twin = copy.deepcopy(model)
    fast = torch.compile(model, backend="sair")
    with torch.no_grad():
        for x in randn(3, 5, 4):
            assert_same(fast(x), twin(x))
    assert_same(model.state_dict(), twin.state_dict())
    assert len(compiled) == 1


def test_gradients_work_after_a_compiled_call(left, compiled):
    left.append("its gradients are used")
    w = nn.Parameter(randn(4, 4))

    def f(x):
        with torch.no_grad():
            scale = w.abs().sum()
        return (x @ w).tanh() / scale, x.argmax(), w.detach() * 2

    def derivatives(f):
        outputs = f(w * 2)
        (first,) = torch.autograd.grad(outputs[0].square().sum(), w, create_graph=True)
        return outputs, [each.requires_grad for each in outputs], first, torch.autograd.grad(first.square().sum(), w)

    fast = torch.compile(f, backend="sair")
    for _ in range(2):
        assert_same(derivatives(fast), derivatives(f))
    assert len(compiled) == 1


@pytest.mark.parametrize("layer", [nn.Dropout(), nn.BatchNorm1d(4)])
def test_training_is_left_to_pytorch(layer, left, compiled):
    left.append("needs gradients and has effects")
    model, x, results = nn.Sequential(nn.Linear(4, 4), layer), randn(5, 4), []
    twin = copy.deepcopy(model)
    for run, owner in (torch.compile(model, backend="sair"), model), (twin, twin):
        torch.manual_seed(1)
        run(x).exp().sum().backward()
        results.append([owner.state_dict(), [each.grad for each in owner.parameters()]])
    assert_same(*results)
    assert not compiled


def test_a_view_that_needs_gradients(left):
    left.append("shares its memory")
    w = nn.Parameter(randn(4))
    whole, part = torch.compile(lambda: (y := w * 2, y[:2]), backend="sair")()
    part.mul_(3)
    assert torch.autograd.grad(whole.sum(), w)[0].tolist() == [6, 6, 2, 2]


def test_a_gradient_of_the_users_own(left):
    class Rounded(torch.autograd.Function):
        @staticmethod
        def forward(context, x):
            return x.round()

        @staticmethod
        def backward(context, gradient):
            return gradient * 7

    left.append("its gradients are used")
    w = nn.Parameter(randn(2))
    torch.compile(lambda: Rounded.apply(w * 2).sum(), backend="sair")().backward()
    assert w.grad.tolist() == [14, 14]


def test_tangents_are_kept():
    with forward_ad.dual_level():
        y = torch.compile(lambda x: x * 3, backend="sair")(forward_ad.make_dual(randn(2), torch.ones(2)))
        assert forward_ad.unpack_dual(y).tangent.tolist() == [3, 3]


def test_autocast():
    with torch.autocast("cpu"):
        check(nn.Sequential(nn.Linear(8, 8), nn.ReLU(), nn.Linear(8, 3), nn.Softmax(1)), randn(2, 8))


def test_a_float_that_changes():
    fast = torch.compile(lambda x, factor: F.leaky_relu(x * factor, factor), backend="sair")
    x = randn(4)
    for factor in 0.5, 1.5, 2.5:
        assert_same(fast(x, factor), F.leaky_relu(x * factor, factor))


def test_the_threads_are_those_of_pytorch(compiled):
    fast = torch.compile(lambda x: x + 1, backend="sair")
    for count in 1, 3:
        torch.set_num_threads(count)
        fast(randn(4))
    assert [kernel._recipe.threads for kernel in compiled] == [1, 3]


class Decoder(nn.Module):
    def __init__(self):
        super().__init__()
        self.tokens, self.places = nn.Embedding(50, 16), nn.Embedding(64, 16)
        self.norm, self.mix = nn.LayerNorm(16), nn.Linear(16, 48)

    def forward(self, ids, cache):
        past, count = cache.shape[3], ids.shape[1]
        x = self.tokens(ids) + self.places(torch.arange(past, past + count))
        parts = self.mix(self.norm(x)).view(1, count, 3, 2, 8).permute(2, 0, 3, 1, 4)
        cache = torch.cat([cache, parts[1:]], 3)
        mask = torch.ones(count, past + count, dtype=torch.bool).tril(past)
        x = x + F.scaled_dot_product_attention(parts[0], cache[0], cache[1], mask).transpose(1, 2).flatten(2)
        return x @ self.tokens.weight.t(), cache


def test_a_growing_cache_is_compiled_once(compiled):
    model, cache = Decoder().eval(), randn(2, 1, 2, 3, 8)
    fast = torch.compile(model, backend="sair", fullgraph=True)
    with torch.no_grad():
        for ids in torch.randint(50, (20, 1, 1)):
            assert_same(outputs := fast(ids, cache), model(ids, cache))
            cache = outputs[1]
    assert len(compiled) == 2  # Dynamo's first graph is for constant sizes.
