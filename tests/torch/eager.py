"""Judges the backend by eager PyTorch."""

import torch
from torch.utils._pytree import tree_leaves

TOLERANCES = {torch.float64: 1e-12, torch.float32: 1e-4, torch.float16: 4e-3, torch.bfloat16: 3e-2}


def strides(x):
    return [stride for stride, size in zip(x.stride(), x.shape) if size > 1 and x.numel()]


def assert_same(got, want):
    """In elements, type, shape and strides."""
    wrong = []
    for i, (a, b) in enumerate(zip(tree_leaves(got), tree_leaves(want), strict=True)):
        tolerance = TOLERANCES.get(getattr(b, "dtype", None), 0)
        try:
            torch.testing.assert_close(a, b, rtol=tolerance, atol=tolerance, equal_nan=True)
            assert not isinstance(b, torch.Tensor) or strides(a) == strides(b), f"{a.stride()}, not {b.stride()}"
        except AssertionError as error:
            wrong.append(f"result {i}: {error}")
    assert not wrong, "\n".join(wrong)


def check(function, *inputs, **settings):
    """Returns the compiled function."""
    fast = torch.compile(function, backend="sair", **{"fullgraph": True} | settings)
    with torch.no_grad():
        assert_same(fast(*inputs), function(*inputs))
    return fast
