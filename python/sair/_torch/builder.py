"""What the tables of ATen ops are written with: a builder of ONNX graphs, whose values know their types and sizes.

    g.op("Clip", x * 2, 0, None)    →    Mul(x, two), Clip(product, zero)

A row of a table is a function of a `Builder` and of an op's arguments, in the order of its schema. It returns the
result, or a list of the first few results. Its caller converts them to the types that PyTorch gives them.
"""

import dataclasses
import functools
import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import ml_dtypes
import numpy as np
import onnx
import sympy
import torch
from onnx import helper, numpy_helper

OPSET = 29
Size = Any  # An integer, or an expression of SymPy's.
_Row = TypeVar("_Row", bound=Callable[..., Any])

_PLAIN = ["bool", "uint8", "int8", "int16", "int32", "int64", "float16", "float32", "float64"]
ELEMENTS = {getattr(torch, name): np.dtype(name) for name in _PLAIN} | {torch.bfloat16: np.dtype(ml_dtypes.bfloat16)}
_PREDICATES = {"Equal", "Less", "LessOrEqual", "Greater", "GreaterOrEqual", "IsNaN", "IsInf"}
_POSITIONS = {"ArgMax", "ArgMin", "Shape"}
_SIZE_OPS = {"Add": "Add", "Mul": "Mul", "Max": "Max", "Min": "Min", "Mod": "Mod", "PythonMod": "Mod"}


class Rows(dict[str, Callable[..., Any]]):
    """A table of translations, by the name of an op's overload."""

    def __call__(self, names: str) -> Callable[[_Row], _Row]:
        """Adds a row for these overloads. `.default` is left out."""

        def add(row: _Row) -> _Row:
            self.update(dict.fromkeys(names.split(), row))
            return row

        return add


def compute_type(dtype: Any) -> Any:
    """The type in which PyTorch does arithmetic on elements of `dtype`."""
    return {torch.float16: torch.float32, torch.bfloat16: torch.float32, torch.bool: torch.int32}.get(dtype, dtype)


class Unsupported(Exception):
    """Its message says why an op stays in PyTorch."""


def require(condition: object, reason: str) -> None:
    if not condition:
        raise Unsupported(reason)


def element_code(dtype: Any) -> int:
    return helper.np_dtype_to_tensor_dtype(ELEMENTS[dtype])


def _operator(kind: str, swaps: bool = False) -> Callable[["Value", Any], "Value"]:
    return lambda a, b: a.builder.op(kind, b, a) if swaps else a.builder.op(kind, a, b)


@dataclasses.dataclass(frozen=True, eq=False)
class Value:
    builder: "Builder"
    name: str
    dtype: Any
    sizes: tuple[Size, ...] | None = None  # Known for the operands of an ATen op, and their casts.

    @property
    def shape(self) -> tuple[Size, ...]:
        assert self.sizes is not None
        return self.sizes

    @property
    def rank(self) -> int:
        return len(self.shape)

    def to(self, dtype: Any) -> "Value":
        if dtype == self.dtype:
            return self
        # PyTorch wraps a float round into a narrow integer, where ONNX saturates.
        wraps = self.dtype.is_floating_point and dtype in (torch.uint8, torch.int8, torch.int16)
        cast = self.builder.op("Cast", self.to(torch.int64) if wraps else self, to=element_code(dtype))
        return Value(self.builder, cast.name, dtype, self.sizes)

    def reshape(self, shape: Sequence[Size]) -> "Value":
        return self._shaped(shape, "Reshape", list(shape), allowzero=1)

    def expand(self, shape: Sequence[Size]) -> "Value":
        return self._shaped(shape, "Expand", list(shape))

    def permute(self, order: Sequence[int]) -> "Value":
        if list(order) == sorted(order):
            return self
        moved = self.builder.op("Transpose", self, perm=list(order))
        return dataclasses.replace(moved, sizes=self.sizes and tuple(self.sizes[i] for i in order))

    def _shaped(self, shape: Sequence[Size], kind: str, *inputs: Any, **attributes: Any) -> "Value":
        if self.sizes == tuple(shape):
            return self
        return dataclasses.replace(self.builder.op(kind, self, *inputs, **attributes), sizes=tuple(shape))

    __add__ = __radd__ = _operator("Add")
    __mul__ = __rmul__ = _operator("Mul")
    __sub__, __rsub__ = _operator("Sub"), _operator("Sub", swaps=True)
    __truediv__, __rtruediv__ = _operator("Div"), _operator("Div", swaps=True)
    __lt__, __gt__ = _operator("Less"), _operator("Greater")


class Builder:
    """`dtype` and `shape` are those of the first result of the ATen op that is being translated."""

    def __init__(self, find_symbol: Callable[[Any], Value]) -> None:
        self.graph = onnx.GraphProto()
        self.label = ""
        self.dtype: Any = None
        self.shape: tuple[Size, ...] = ()
        self.dimensions: dict[Size, tuple[Value, int]] = {}  # Where the inputs have each symbolic size.
        self._find_symbol = find_symbol
        self._names = (f"%{i}" for i in itertools.count())
        self._constants: dict[object, Value] = {}
        self._sizes: dict[Size, Value] = {}

    def op(self, kind: str, /, *inputs: Any, **attributes: Any) -> Value:
        """An input that is a number takes the type of the values beside it, a list is a shape, None is absent."""
        typed = inputs[1:] if kind == "Where" else inputs
        dtype = next((each.dtype for each in typed if isinstance(each, Value)), torch.int64)
        names = ["" if each is None else self._operand(each, dtype).name for each in inputs]
        name = next(self._names)
        node = self.graph.node.add(op_type=kind, input=names, output=[name], name=self.label)
        node.attribute.extend(helper.make_attribute(key, each) for key, each in attributes.items() if each is not None)
        return Value(self, name, torch.bool if kind in _PREDICATES else torch.int64 if kind in _POSITIONS else dtype)

    def next_output(self, dtype: Any) -> Value:
        """Adds one more output to the latest op."""
        value = Value(self, next(self._names), dtype)
        self.graph.node[-1].output.append(value.name)
        return value

    def value(self, x: Any, dtype: Any) -> Value:
        """Converts a value, a number or a size."""
        if isinstance(x, Value):
            return x.to(dtype)
        if isinstance(x, sympy.Expr):
            return self._size(x).to(dtype)
        require(isinstance(x, int | float), f"it has an operand of the type {type(x).__name__}")
        if not dtype.is_floating_point and dtype != torch.bool:
            require(torch.iinfo(dtype).min <= x <= torch.iinfo(dtype).max, f"{x} does not fit {dtype}")
        with np.errstate(over="ignore"):
            return self._constant(np.array(float(x) if dtype.is_floating_point else x).astype(ELEMENTS[dtype]), dtype)

    def _operand(self, x: Any, dtype: Any) -> Value:
        if not isinstance(x, list):
            return x if isinstance(x, Value) else self.value(x, dtype)
        if all(isinstance(size, int) for size in x):
            return self._constant(np.array(x, np.int64), torch.int64)
        return self.op("Concat", *[self.value(size, torch.int64).reshape([1]) for size in x], axis=0)

    def _constant(self, array: Any, dtype: Any) -> Value:
        key = dtype, array.shape, array.tobytes()
        if key not in self._constants:
            self._constants[key] = value = Value(self, next(self._names), dtype, array.shape)
            self.graph.initializer.append(numpy_helper.from_array(array, value.name))
        return self._constants[key]

    def _size(self, size: Size) -> Value:
        if size not in self._sizes:
            self._sizes[size] = dataclasses.replace(self._compute_size(size), sizes=())
        return self._sizes[size]

    def _compute_size(self, size: Size) -> Value:
        if size.is_Integer:
            return self.value(int(size), torch.int64)
        if size in self.dimensions:
            tensor, dim = self.dimensions[size]
            return self.op("Gather", self.op("Shape", tensor), dim)
        if size.is_Symbol:
            return self._find_symbol(size)
        kind = type(size).__name__
        if kind in _SIZE_OPS:
            return functools.reduce(functools.partial(self.op, _SIZE_OPS[kind]), map(self._size, size.args))
        if kind in ("FloorDiv", "CleanDiv"):
            a, b = map(self._size, size.args)
            return a / b if all(each.is_nonnegative for each in size.args) else (a - self.op("Mod", a, b)) / b
        require(size.is_Pow and size.exp.is_Integer and size.exp > 0, f"it needs the size {size}")
        return math.prod([self._size(size.base)] * (int(size.exp) - 1), start=self._size(size.base))
