"""Attention, and the layers that `torch.nn` runs as one op in inference."""

import math
from typing import Any

import torch

from sair._torch.builder import Builder, Rows, Value, compute_type, require
from sair._torch.layers import layer_norm

rows = Rows()


@rows("_scaled_dot_product_flash_attention_for_cpu")
def _attend(g: Builder, queries: Value, keys: Value, values: Value, *rest: Any) -> Value:
    dropout, is_causal, mask, scale = rest
    require(dropout == 0, "it draws random numbers")
    if mask is not None:  # ONNX would pad a mask of one column.
        mask = mask.expand([*mask.shape[:-1], keys.shape[2]])
    if scale is not None and (g.dtype == torch.float64 or not isinstance(scale, float)):
        queries, scale = queries * g.value(scale, queries.dtype), 1.0
    return g.op("Attention", queries, keys, values, mask, is_causal=int(is_causal), scale=scale)


def _linear(g: Builder, x: Value, weight: Value, bias: Value) -> Value:
    dtype = compute_type(g.dtype)
    return g.op("MatMul", x.to(dtype), weight.to(dtype).permute([1, 0])) + bias.to(dtype)


@rows("_native_multi_head_attention")
def _multi_head(g: Builder, queries: Value, keys: Value, values: Value, width: int, heads: int, *rest: Any) -> Any:
    weights, biases, last_weight, last_bias, mask, _, averages, kind_of_mask = rest
    batch, length, _ = g.shape
    q, k, v = (
        _linear(g, x, *[g.op("Slice", each, [i * width], [(i + 1) * width]) for each in (weights, biases)])
        .reshape([batch, length, heads, width // heads])
        .permute([0, 2, 1, 3])
        for i, x in enumerate([queries, keys, values])
    )
    scores = g.op("MatMul", q, k.permute([0, 1, 3, 2])) * (width // heads) ** -0.5
    if mask is not None:
        hides_keys = kind_of_mask == 1 and mask.rank == 2
        mask = mask.reshape([batch, 1, 1, length]) if hides_keys else mask
        scores = g.op("Where", mask.to(torch.bool), -math.inf, scores)
    shares = g.op("Softmax", scores)
    mixed = g.op("MatMul", shares, v).permute([0, 2, 1, 3]).reshape(g.shape)
    return [
        _linear(g, mixed, last_weight, last_bias),
        g.op("ReduceMean", shares, [1], keepdims=0) if averages else shares,
    ]


@rows("_transformer_encoder_layer_fwd")
def _encode(g: Builder, x: Value, *rest: Any) -> Value:
    attention, (uses_gelu, norms_first, epsilon), norms, dense = rest[:6], rest[6:9], rest[9:13], rest[13:17]

    def attend(x: Value) -> Any:
        return _multi_head(g, x, x, x, *attention, rest[17], False, False, rest[18])[0]

    def feed(x: Value) -> Value:
        return _linear(g, g.op("Gelu" if uses_gelu else "Relu", _linear(g, x, *dense[:2])), *dense[2:])

    x = x.to(compute_type(x.dtype))
    for step, (weight, bias) in (attend, norms[:2]), (feed, norms[2:]):
        if norms_first:
            x += step(layer_norm(g, x, g.shape[-1:], weight, bias, epsilon))
        else:
            x = layer_norm(g, x + step(x), g.shape[-1:], weight, bias, epsilon)
    return x


@rows("mkldnn_rnn_layer")
def _lstm(g: Builder, x: Value, *rest: Any) -> list[Value]:
    """One direction of one layer. PyTorch has the gates in another order."""
    parameters, (hidden, cell, is_reversed, _, mode, width, _, has_biases) = rest[:4], rest[4:12]
    require(mode == 2, "it is no LSTM")
    w, r, *biases = (
        g.op("Gather", each.reshape([4, width, -1]), [0, 3, 1, 2]).reshape([1, *each.shape])
        for each in parameters[: 4 if has_biases else 2]
    )
    bias = g.op("Concat", *biases, axis=1) if biases else None
    states = [each.reshape([1, x.shape[1], width]) for each in (hidden, cell)]
    y = g.op("LSTM", x, w, r, bias, None, *states, hidden_size=width, direction="reverse" if is_reversed else "forward")
    last_hidden, last_cell = g.next_output(y.dtype), g.next_output(y.dtype)
    return [y.reshape(g.shape), last_hidden.reshape(hidden.shape), last_cell.reshape(cell.shape)]
