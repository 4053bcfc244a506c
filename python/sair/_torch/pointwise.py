"""Element-wise ops. PyTorch converts the operands to a common type; ONNX wants them converted."""

import math
from collections.abc import Callable
from typing import Any

import torch

from sair._torch.builder import Builder, Rows, Value, compute_type, require

rows = Rows()


def _promoted(g: Builder, x: Any) -> Any:
    """Converts an operand of arithmetic. PyTorch does not round a number or a 0-d tensor to a narrow float."""
    if x is None or isinstance(x, str):
        return x
    is_rounded = (isinstance(x, Value) and x.rank) or not g.dtype.is_floating_point
    return g.value(g.value(x, g.dtype) if is_rounded else x, compute_type(g.dtype))


def formula(names: str, function: Callable[..., Value]) -> None:
    """Adds a row whose arguments are all operands, and are converted for the result's type."""
    rows(names)(lambda g, *operands: function(g, *[_promoted(g, x) for x in operands]))


def _op(kind: str) -> Callable[..., Value]:
    return lambda g, *operands: g.op(kind, *operands)


_SAME_NAMES = """Abs Acos Acosh Asin Asinh Atan Atanh Ceil Cos Cosh Erf Exp Expm1 Floor HardSwish Log Log1p Mish Neg
    Reciprocal Relu Round Sigmoid Sin Sinh Sqrt Tan Tanh"""
for _name in _SAME_NAMES.split():
    formula(_name.lower(), _op(_name))

formula("mul.Tensor mul.Scalar", _op("Mul"))
formula("div.Tensor div.Scalar", _op("Div"))
formula("maximum clamp_min clamp_min.Tensor", _op("Max"))
formula("minimum clamp_max clamp_max.Tensor", _op("Min"))
formula("remainder.Tensor remainder.Scalar remainder.Scalar_Tensor", _op("Mod"))
formula("fmod.Tensor fmod.Scalar", lambda g, a, b: g.op("Mod", a, b, fmod=1))
formula("pow.Scalar", _op("Pow"))
formula("silu", _op("Swish"))
formula("gelu", lambda g, x, approximation: g.op("Gelu", x, approximate=approximation))
formula("rsqrt", lambda g, x: 1 / g.op("Sqrt", x))
formula("log2", lambda g, x: _logarithm(g, x, 2))
formula("log10", lambda g, x: _logarithm(g, x, 10))
formula("exp2", lambda g, x: g.op("Pow", 2, x))
formula("hardsigmoid", lambda g, x: g.op("Clip", x + 3, 0, 6) / 6)
formula("leaky_relu", lambda g, x, slope: g.op("Where", x > 0, x, x * slope))
formula("trunc", lambda g, x: _truncated(g, x))
formula("sign", lambda g, x: (x > 0).to(x.dtype) - (x < 0).to(x.dtype))
formula("floor_divide floor_divide.Scalar", lambda g, a, b: _floor_quotient(g, a, b))


def _logarithm(g: Builder, x: Value, base: int) -> Value:
    """Users round the result down, so a power of the base must give a whole number."""
    y = g.op("Log", x.to(torch.float64)) / math.log(base)
    whole = g.op("Round", y)
    return g.op("Where", g.op("Abs", y - whole) < g.op("Abs", y) * 2**-51, whole, y)


def _truncated(g: Builder, x: Value) -> Value:
    return g.op("Where", x < 0, g.op("Ceil", x), g.op("Floor", x)) if x.dtype.is_floating_point else x


def _floor_quotient(g: Builder, a: Value, b: Value) -> Value:
    """Floats divide as in Python, where `1 // 0.1` is 9."""
    rest = g.op("Mod", a, b, fmod=1)
    is_above = g.op("And", g.op("Xor", rest < 0, b < 0), rest.to(torch.bool)).to(a.dtype)
    if not a.dtype.is_floating_point:
        return a / b - is_above
    quotient = (a - rest) / b - is_above
    floor = g.op("Floor", quotient)
    return g.op("Where", g.op("Equal", b, 0), a / b, g.op("Where", quotient - floor > 0.5, floor + 1, floor))


@rows("div.Tensor_mode div.Scalar_mode")
def _divide(g: Builder, a: Any, b: Any, rounding: str | None) -> Value:
    a, b = _promoted(g, a), _promoted(g, b)
    if rounding == "floor":
        return _floor_quotient(g, a, b)
    return _truncated(g, (a / b).to(g.dtype)) if rounding else g.op("Div", a, b)


def _scaled(g: Builder, x: Any, factor: Any) -> Any:
    return _promoted(g, x) if factor == 1 else _promoted(g, x) * _promoted(g, factor)


rows("add.Tensor add.Scalar")(lambda g, a, b, alpha: _promoted(g, a) + _scaled(g, b, alpha))
rows("sub.Tensor sub.Scalar")(lambda g, a, b, alpha: _promoted(g, a) - _scaled(g, b, alpha))
rows("rsub.Tensor rsub.Scalar")(lambda g, a, b, alpha: _promoted(g, b) - _scaled(g, a, alpha))


@rows("pow.Tensor_Scalar pow.Tensor_Tensor")
def _power(g: Builder, base: Any, exponent: Any) -> Value:
    is_natural = isinstance(exponent, int) and exponent >= 0
    require(g.dtype.is_floating_point or is_natural, "it may raise an integer to a negative power")
    if exponent in (0.5, -0.5):
        root = g.op("Sqrt", _promoted(g, base))
        return root if exponent > 0 else 1 / root
    return g.op("Pow", _promoted(g, base), _promoted(g, exponent))


def _clamp(g: Builder, x: Value, low: Value | None, high: Value | None) -> Value:
    x = x if low is None else g.op("Max", x, low)
    return x if high is None else g.op("Min", x, high)


formula("clamp clamp.Tensor hardtanh", _clamp)


# Comparisons and logic


def _common_type(a: Any, b: Any) -> Any:
    def example(x: Any) -> Any:
        if isinstance(x, Value):
            return torch.empty([1] * min(x.rank, 1), dtype=x.dtype, device="meta")
        return x if isinstance(x, int | float) else 1

    return torch.result_type(example(a), example(b))


def _compare(g: Builder, kind: str, a: Any, b: Any) -> Value:
    dtype = _common_type(a, b)
    return g.op(kind, *[g.value(x, dtype).to(compute_type(dtype)) for x in (a, b)])


def _comparison(kind: str) -> Callable[..., Value]:
    return lambda g, a, b: _compare(g, kind, a, b)


def _logic(kind: str) -> Callable[..., Value]:
    return lambda g, *operands: g.op(kind, *[g.value(x, torch.bool) for x in operands])


def _bitwise(kind: str) -> Callable[..., Value]:
    return lambda g, *xs: g.op(kind if g.dtype == torch.bool else f"Bitwise{kind}", *[g.value(x, g.dtype) for x in xs])


for _name, _kind in {"eq": "Equal", "lt": "Less", "le": "LessOrEqual", "gt": "Greater", "ge": "GreaterOrEqual"}.items():
    rows(f"{_name}.Tensor {_name}.Scalar")(_comparison(_kind))
for _name in "and", "or", "xor", "not":
    rows(f"logical_{_name}")(_logic(_name.title()))
    rows(f"bitwise_{_name} bitwise_{_name}.Tensor bitwise_{_name}.Scalar")(_bitwise(_name.title()))

rows("ne.Tensor ne.Scalar")(lambda g, a, b: g.op("Not", _compare(g, "Equal", a, b)))
rows("isnan")(lambda g, x: g.op("IsNaN", x.to(torch.float64 if x.dtype == torch.float64 else torch.float32)))
rows("isinf")(lambda g, x: g.op("Equal", g.op("Abs", x.to(torch.float64)), math.inf))


@rows("where.self")
def _choose(g: Builder, condition: Value, a: Any, b: Any) -> Value:
    return g.op("Where", condition.to(torch.bool), g.value(a, g.dtype), g.value(b, g.dtype))


rows("masked_fill.Scalar masked_fill.Tensor")(lambda g, x, mask, filling: _choose(g, mask, filling, x))
