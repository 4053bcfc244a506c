"""Sums, extremes and moments along dimensions, and running sums."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import torch

from sair._torch.builder import Builder, Rows, Value, compute_type, require

rows = Rows()
_Dims = Sequence[int] | int | None


def axes_of(x: Value, dims: _Dims) -> list[int]:
    """No dimensions stand for all."""
    listed = [dims] if isinstance(dims, int) else dims or range(x.rank)
    return sorted(dim % x.rank for dim in listed) if x.rank else []


def reduce(g: Builder, kind: str, x: Value, axes: list[int], keeps: bool = True) -> Value:
    return g.op(kind, x, axes, keepdims=int(keeps)) if axes else x


def _reduction(kind: str) -> Callable[..., Value]:
    def row(g: Builder, x: Value, dims: _Dims = None, keeps: bool = False) -> Value:
        return reduce(g, kind, x.to(g.dtype).to(compute_type(g.dtype)), axes_of(x, dims), keeps)

    return row


rows("sum sum.dim_IntList")(_reduction("ReduceSum"))
rows("prod prod.dim_int")(_reduction("ReduceProd"))
rows("mean mean.dim")(_reduction("ReduceMean"))
rows("max amax")(_reduction("ReduceMax"))
rows("min amin")(_reduction("ReduceMin"))


def _quantifier(kind: str) -> Callable[..., Value]:
    def row(g: Builder, x: Value, dims: _Dims = None, keeps: bool = False) -> Value:
        return reduce(g, kind, x.to(torch.bool), [] if dims == [] else axes_of(x, dims), keeps)

    return row


rows("any any.dim any.dims")(_quantifier("ReduceMax"))
rows("all all.dim all.dims")(_quantifier("ReduceMin"))


def _position(g: Builder, kind: str, x: Value, dim: int | None, keeps: bool) -> Value:
    """PyTorch finds the first NaN, which ONNX skips."""
    if dim is None or not x.rank:
        return _position(g, kind, x.reshape([math.prod(x.shape)]), 0, False).reshape(g.shape)
    x = x.to(compute_type(x.dtype))
    position = g.op(kind, x, axis=dim, keepdims=int(keeps))
    if not x.dtype.is_floating_point:
        return position
    is_nan = g.op("IsNaN", x).to(torch.int32)
    first_nan = g.op("ArgMax", is_nan, axis=dim, keepdims=int(keeps))
    return g.op("Where", reduce(g, "ReduceMax", is_nan, [dim], keeps) > 0, first_nan, position)


rows("argmax")(lambda g, *rest: _position(g, "ArgMax", *rest))
rows("argmin")(lambda g, *rest: _position(g, "ArgMin", *rest))
rows("max.dim")(lambda g, *rest: [rows["amax"](g, *rest), _position(g, "ArgMax", *rest)])
rows("min.dim")(lambda g, *rest: [rows["amin"](g, *rest), _position(g, "ArgMin", *rest)])


@rows("var_mean.correction")
def _moments(g: Builder, x: Value, dims: _Dims, correction: Any, keeps: bool) -> list[Value]:
    x, axes = x.to(compute_type(x.dtype)), axes_of(x, dims)
    mean = reduce(g, "ReduceMean", x, axes)
    deviation = x - mean
    count = g.value(math.prod(x.shape[axis] for axis in axes), x.dtype)
    freedom = g.op("Max", count - (1 if correction is None else correction), 0)
    return [reduce(g, "ReduceSum", deviation * deviation, axes, keeps) / freedom, mean.reshape(g.shape)]


rows("var.correction")(lambda g, *rest: _moments(g, *rest)[0])
rows("std.correction")(lambda g, *rest: g.op("Sqrt", _moments(g, *rest)[0]))


def _running(kind: str) -> Callable[..., Value]:
    """PyTorch keeps the running value of floats in `float64`."""

    def row(g: Builder, x: Value, dim: int) -> Value:
        wide = x.to(g.dtype).to(torch.float64 if g.dtype.is_floating_point else torch.int64)
        return g.op(kind, wide, g.value(dim, torch.int64)) if x.rank else x

    return row


rows("cumsum")(_running("CumSum"))
rows("cumprod")(_running("CumProd"))


def _softmax(g: Builder, kind: str, x: Value, dim: int) -> Value:
    require(x.rank, "it has a tensor without dimensions")
    return g.op(kind, x.to(g.dtype), axis=dim)


rows("_softmax")(lambda g, x, dim, _: _softmax(g, "Softmax", x, dim))
rows("_log_softmax")(lambda g, x, dim, _: _softmax(g, "LogSoftmax", x, dim))


@rows("_safe_softmax")
def _softmax_or_zeros(g: Builder, x: Value, dim: int) -> Value:
    is_masked = g.op("Equal", reduce(g, "ReduceMax", x, [dim]), -math.inf)
    return g.op("Where", is_masked, 0, _softmax(g, "Softmax", x, dim))
