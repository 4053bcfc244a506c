"""Ops that make tensors, or move elements to places that do not depend on data."""

import itertools
from collections.abc import Sequence
from typing import Any

import torch

from sair._torch.builder import Builder, Rows, Size, Value, require

rows = Rows()
_END = 2**63 - 1

rows("alias detach clone _to_copy lift_fresh_copy prims.convert_element_type")(lambda g, x: x)
rows("view _unsafe_view unsqueeze squeeze squeeze.dim squeeze.dims")(lambda g, x, *_: x.reshape(g.shape))
rows("expand")(lambda g, x, *_: x.expand(g.shape))
rows("copy")(lambda g, _, source: g.value(source, g.dtype).expand(g.shape))
rows("permute")(lambda g, x, dims: x.permute([dim % x.rank for dim in dims]))
rows("t")(lambda g, x: x.permute(range(x.rank)[::-1]))
rows("select.int")(lambda g, x, dim, index: g.op("Gather", x, g.value(index, torch.int64), axis=dim))
rows("tril")(lambda g, x, diagonal: g.op("Trilu", x, g.value(diagonal, torch.int64), upper=0))
rows("triu")(lambda g, x, diagonal: g.op("Trilu", x, g.value(diagonal, torch.int64), upper=1))
rows("_assert_tensor_metadata")(lambda g, *_: [])  # Tracing has checked it.


def _filled(g: Builder, filling: Any) -> Value:
    return g.value(filling, g.dtype).expand(g.shape)


rows("scalar_tensor")(_filled)
rows("full full_like fill.Scalar fill.Tensor new_full")(lambda g, *arguments: _filled(g, arguments[-1]))
rows("ones ones_like new_ones")(lambda g, *_: _filled(g, 1))
rows("zeros zeros_like new_zeros empty.memory_format empty_like new_empty empty_permuted")(lambda g, *_: _filled(g, 0))


def count_to(g: Builder, count: Size) -> Value:
    return Value(g, g.op("Range", 0, count, 1).name, torch.int64, (count,))


@rows("arange.start arange.start_step")
def _arange(g: Builder, start: Any, _: Any, step: Any = 1) -> Value:
    is_whole = not any(isinstance(each, float | Value) for each in (start, step))
    require(is_whole or g.dtype.is_floating_point, "it counts integers by fractions")
    steps = count_to(g, g.shape[0]).to(torch.int64 if is_whole else torch.float64)
    steps = steps if step == 1 else steps * step
    return steps if start == 0 else steps + start


rows("arange")(lambda g, end: _arange(g, 0, end))


@rows("transpose.int")
def _transpose(g: Builder, x: Value, first: int, second: int) -> Value:
    order = list(range(max(x.rank, 1)))
    order[first], order[second] = order[second], order[first]
    return x.permute(order)


@rows("slice.Tensor")
def _slice(g: Builder, x: Value, dim: int, start: Size, end: Size, step: Size = 1) -> Value:
    return g.op("Slice", x, [start or 0], [_END if end is None else end], [dim], [step])


@rows("flip")
def _flip(g: Builder, x: Value, dims: Sequence[int]) -> Value:
    count = len(dims)
    return g.op("Slice", x, [-1] * count, [-_END] * count, list(dims), [-1] * count) if count and x.rank else x


@rows("split_with_sizes")
def _split(g: Builder, x: Value, lengths: Sequence[Size], dim: int) -> list[Value]:
    return [_slice(g, x, dim, *span) for span in itertools.pairwise(itertools.accumulate(lengths, initial=0))]


@rows("cat")
def _concatenate(g: Builder, parts: Sequence[Value], dim: int) -> Value:
    """An empty vector may stand among tensors of any rank."""
    kept = [part.to(g.dtype) for part in parts if 0 not in part.shape]
    return g.op("Concat", *kept, axis=dim) if kept else _filled(g, 0)


@rows("repeat")
def _repeat(g: Builder, x: Value, counts: Sequence[Size]) -> Value:
    return g.op("Tile", x.reshape([1] * (len(counts) - x.rank) + list(x.shape)), list(counts))


def _pad(g: Builder, x: Value, widths: Sequence[Size], filling: Value | None, mode: str) -> Value:
    """PyTorch lists both widths of the last dimension first."""
    axes = [-1 - i for i in range(len(widths) // 2)]
    return g.op("Pad", x, [*widths[::2], *widths[1::2]], filling, axes, mode=mode) if widths else x


def _pad_from_inside(g: Builder, mode: str, x: Value, widths: Sequence[Size]) -> Value:
    require(not any(isinstance(width, int) and width < 0 for width in widths), "it has a negative width")
    return _pad(g, x, widths, None, mode)


rows("constant_pad_nd")(lambda g, x, widths, filling: _pad(g, x, widths, g.value(filling, x.dtype), "constant"))
rows("reflection_pad1d reflection_pad2d reflection_pad3d")(lambda g, *rest: _pad_from_inside(g, "reflect", *rest))
rows("replication_pad1d replication_pad2d replication_pad3d")(lambda g, *rest: _pad_from_inside(g, "edge", *rest))
