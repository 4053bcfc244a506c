"""Products, convolutions, pools and normalisations.

ONNX's attributes have only 32 bits, so a factor or an epsilon is an operand here.
"""

from collections.abc import Callable, Sequence
from typing import Any

from sair._torch.builder import Builder, Rows, Value, compute_type, require
from sair._torch.reductions import reduce

rows = Rows()

rows("mm bmm mv dot")(lambda g, a, b: g.op("MatMul", a, b))


@rows("addmm baddbmm addmv")
def _add_product(g: Builder, addend: Value, a: Value, b: Value, beta: Any, alpha: Any) -> Value:
    dtype = compute_type(g.dtype)
    product = g.op("MatMul", a.to(dtype), b.to(dtype))
    product = product if alpha == 1 else product * alpha
    if beta == 0:  # Then a NaN in the addend does not count.
        return product
    return product + (addend.to(dtype) if beta == 1 else addend.to(dtype) * beta)


def _each(numbers: Sequence[int], count: int) -> list[int]:
    """One number stands for all dimensions."""
    require(all(isinstance(number, int) for number in numbers), "its window is not constant")
    return list(numbers) * (count // len(numbers))


@rows("convolution")
def _convolve(g: Builder, x: Value, weight: Value, bias: Value | None, *window: Any) -> Value:
    strides, pads, dilations, is_transposed, extra, groups = window
    require(g.dtype.is_floating_point, f"it has elements of {g.dtype}")
    count = weight.rank - 2
    return g.op(
        "ConvTranspose" if is_transposed else "Conv",
        x,
        weight,
        bias,
        strides=_each(strides, count),
        pads=_each(pads, count) * 2,
        dilations=_each(dilations, count),
        output_padding=_each(extra, count) if is_transposed else None,
        group=_each([groups], 1)[0],
    )


def _pool(g: Builder, kind: str, count: int, x: Value, window: Sequence[Any], **attributes: Any) -> Value:
    sizes, strides, pads = window
    require(g.dtype.is_floating_point, f"it has elements of {g.dtype}")
    batch = x if x.rank == count + 2 else x.reshape([1, *x.shape])
    attributes |= {"kernel_shape": _each(sizes, count), "strides": _each(strides or sizes, count)}
    pooled = g.op(kind, batch, pads=_each(pads, count) * 2, **attributes)
    return pooled if batch is x else pooled.reshape(g.shape)


def _max_pool(count: int) -> Callable[..., Value]:
    def row(g: Builder, x: Value, *rest: Any) -> Value:
        *window, dilations, rounds_up = rest
        return _pool(g, "MaxPool", count, x, window, dilations=_each(dilations, count), ceil_mode=int(rounds_up))

    return row


def _average_pool(count: int) -> Callable[..., Value]:
    def row(g: Builder, x: Value, *rest: Any) -> Value:
        *window, rounds_up, counts_pads, divisor = rest
        require(divisor is None, "it has a divisor of its own")
        return _pool(g, "AveragePool", count, x, window, ceil_mode=int(rounds_up), count_include_pad=int(counts_pads))

    return row


for _count in 2, 3:
    rows(f"max_pool{_count}d_with_indices")(_max_pool(_count))
    rows(f"avg_pool{_count}d")(_average_pool(_count))


# Normalisations


def _standardized(g: Builder, x: Value, axes: list[int], epsilon: Any) -> Value:
    x = x.to(compute_type(x.dtype))
    deviation = x - reduce(g, "ReduceMean", x, axes)
    return deviation * (1 / g.op("Sqrt", reduce(g, "ReduceMean", deviation * deviation, axes) + epsilon))


def _affine(x: Value, weight: Value | None, bias: Value | None) -> Value:
    x = x if weight is None else x * weight.to(x.dtype)
    return x if bias is None else x + bias.to(x.dtype)


def _by_channel(g: Builder, vector: Any) -> Any:
    return vector and vector.to(compute_type(g.dtype)).reshape([g.shape[1]] + [1] * (len(g.shape) - 2))


@rows("native_layer_norm")
def layer_norm(g: Builder, x: Value, shape: Sequence[Any], weight: Any, bias: Any, epsilon: Any) -> Value:
    return _affine(_standardized(g, x, list(range(-len(shape), 0)), epsilon), weight, bias)


@rows("native_group_norm")
def _group_norm(g: Builder, x: Value, weight: Any, bias: Any, *rest: Any) -> Value:
    batch, channels, _, groups, epsilon = rest
    grouped = x.reshape([batch, groups, channels // groups, *x.shape[2:]])
    y = _standardized(g, grouped, list(range(2, grouped.rank)), epsilon).reshape(x.shape)
    return _affine(y, _by_channel(g, weight), _by_channel(g, bias))


@rows("_native_batch_norm_legit_no_training")
def _batch_norm(g: Builder, x: Value, *rest: Any) -> Value:
    weight, bias, mean, variance = (_by_channel(g, vector) for vector in rest[:4])
    scale = (weight or 1) / g.op("Sqrt", variance + rest[-1])
    return _affine(x.to(scale.dtype), scale, (bias or 0) - mean * scale)


@rows("_native_batch_norm_legit.no_stats")
def _batch_norm_by_batch(g: Builder, x: Value, weight: Any, bias: Any, *rest: Any) -> Value:
    y = _standardized(g, x, [0, *range(2, x.rank)], rest[-1])
    return _affine(y, _by_channel(g, weight), _by_channel(g, bias))
