"""Ops that read or write at indices.

In ONNX a negative index always counts from the end. In most of PyTorch's ops it is an error.
"""

from collections.abc import Sequence
from typing import Any

import torch

from sair._torch.builder import Builder, Rows, Size, Value, require
from sair._torch.movement import count_to

rows = Rows()
_Indices = Sequence[Value | None]


def _natural(g: Builder, index: Value) -> Value:
    """Moves negative indices out of range, so that they fault."""
    index = index.to(torch.int64)
    return Value(g, g.op("Where", index < 0, 2**62, index).name, torch.int64, index.shape)


def _array(x: Value) -> Value:
    require(x.rank, "it indexes a tensor without dimensions")
    return x


rows("embedding")(lambda g, table, index, *_: g.op("Gather", table, _natural(g, index)))
rows("gather")(lambda g, x, dim, index, _: g.op("GatherElements", _array(x), _natural(g, _array(index)), axis=dim))
rows("index_select")(lambda g, x, dim, at: g.op("Gather", _array(x), _natural(g, at), axis=dim).reshape(g.shape))


class _Subscripts:
    """The subscripts of `x[:, i, j]`. With the indexed dimensions in front, the result is `places + rest`."""

    def __init__(self, x: Value, indices: _Indices) -> None:
        given = {dim: index for dim, index in enumerate(indices) if index is not None}
        require(all(each.dtype in (torch.int32, torch.int64) for each in given.values()), "it indexes by a mask")
        self.dims, self.indices = list(given), [index.to(torch.int64) for index in given.values()]
        self.order = self.dims + [dim for dim in range(x.rank) if dim not in given]
        rank = max(index.rank for index in self.indices)
        self.shapes = [(1,) * (rank - index.rank) + index.shape for index in self.indices]
        self.places = [next((size for size in sizes if size != 1), 1) for sizes in zip(*self.shapes)]
        self.rest = [x.shape[dim] for dim in self.order[len(given) :]]
        # PyTorch leaves the places where the indices stood, if those are neighbours.
        self.are_neighbours = self.dims[-1] - self.dims[0] < len(self.dims)
        before = range(rank, rank + self.dims[0] * self.are_neighbours)
        self.result_order = [*before, *range(rank), *range(before.stop, rank + len(self.rest))]

    def is_grid(self) -> bool:
        """Whether each index runs along a dimension of its own, as when an image is resized."""
        count = len(self.dims)
        is_own = all(size == 1 for k, shape in enumerate(self.shapes) for dim, size in enumerate(shape) if dim != k)
        return self.are_neighbours and len(self.places) == count and is_own

    def stacked(self, g: Builder) -> Value:
        columns = [index.expand(self.places).reshape([*self.places, 1]) for index in self.indices]
        return g.op("Concat", *columns, axis=-1)


def _inverse(order: Sequence[int]) -> list[int]:
    return sorted(range(len(order)), key=order.__getitem__)


@rows("index.Tensor _unsafe_index.Tensor")
def _index(g: Builder, x: Value, indices: _Indices) -> Value:
    s = _Subscripts(x, indices)
    if len(s.dims) == 1:
        return g.op("Gather", x, s.indices[0], axis=s.dims[0])
    if not s.is_grid():
        return g.op("GatherND", x.permute(s.order), s.stacked(g)).permute(s.result_order)
    for dim, index, size in zip(s.dims, s.indices, s.places):
        x = g.op("Gather", x, index.reshape([size]), axis=dim)
    return x


@rows("index_put _unsafe_index_put")
def _put(g: Builder, x: Value, indices: _Indices, source: Value, adds: bool = False) -> Value:
    source, mask = source.to(x.dtype), indices[0]
    if len(indices) == 1 and mask is not None and mask.dtype == torch.bool and not source.rank and not adds:
        return g.op("Where", mask.reshape(mask.shape + (1,) * (x.rank - mask.rank)), source, x)
    s = _Subscripts(x, indices)
    shape = [(s.places + s.rest)[dim] for dim in s.result_order]
    source = source.reshape(source.shape[max(source.rank - len(shape), 0) :])
    updates = source.expand(shape).permute(_inverse(s.result_order))
    written = g.op("ScatterND", x.permute(s.order), s.stacked(g), updates, reduction="add" if adds else "none")
    return written.permute(_inverse(s.order))


def _put_along(g: Builder, x: Value, dim: int, index: Value, source: Value, adds: bool = False) -> Value:
    return _put(g, x, [*[None] * (dim % _array(x).rank), index], source, adds)


rows("index_copy")(lambda g, x, dim, at, source: _put_along(g, x, dim, _natural(g, _array(at)), source))


@rows("index_fill.int_Scalar index_fill.int_Tensor")
def _index_fill(g: Builder, x: Value, dim: int, index: Value, filling: Any) -> Value:
    return _put_along(g, x, dim, index, g.value(filling, x.dtype))


@rows("index_add")
def _index_add(g: Builder, x: Value, dim: int, index: Value, source: Value, alpha: Any) -> Value:
    scaled = source if alpha == 1 else Value(g, (source * alpha).name, source.dtype, source.shape)
    return _put_along(g, x, dim, _natural(g, _array(index)), scaled, adds=True)


@rows("slice_scatter")
def _put_slice(g: Builder, x: Value, source: Value, dim: int, start: Size, end: Size, step: Size) -> Value:
    source, start = source.to(x.dtype), start or 0
    if source.shape == x.shape:
        return source
    size, length = x.shape[dim], source.shape[dim]
    first = g.value(start, torch.int64)
    first = g.op("Clip", g.op("Where", first < 0, first + size, first), 0, size)
    if step != 1:
        places = count_to(g, length) * step + first
        return _put_along(g, x, dim, Value(g, places.name, torch.int64, (length,)), source)
    before, after = g.op("Slice", x, [0], [first], [dim]), g.op("Slice", x, [first + length], [size], [dim])
    return g.op("Concat", before, source, after, axis=dim)


@rows("select_scatter")
def _put_row(g: Builder, x: Value, source: Value, dim: int, index: Size) -> Value:
    dim %= x.rank
    return _put_slice(g, x, source.reshape([*x.shape[:dim], 1, *x.shape[dim + 1 :]]), dim, index, None, 1)


@rows("scatter.src scatter.value")
def _scatter(g: Builder, x: Value, dim: int, index: Value, source: Any, reduction: str = "none") -> Value:
    """The source may be larger than the indices."""
    updates = g.value(source, x.dtype)
    if updates.rank:
        updates = g.op("Slice", updates, [0] * index.rank, list(index.shape))
    updates = updates.expand(index.shape)
    return g.op("ScatterElements", _array(x), _natural(g, _array(index)), updates, axis=dim, reduction=reduction)


rows("scatter_add")(lambda g, x, dim, index, source: _scatter(g, x, dim, index, source, "add"))


@rows("scatter_reduce.two")
def _scatter_reduce(g: Builder, x: Value, dim: int, index: Value, source: Value, how: str, with_x: bool) -> Value:
    kinds = {"sum": "add", "prod": "mul", "amax": "max", "amin": "min"}
    require(with_x and how in kinds, "it takes a mean, or leaves out the old elements")
    return _scatter(g, x, dim, index, source, kinds[how])
