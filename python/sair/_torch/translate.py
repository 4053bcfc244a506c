"""Translates ATen ops into an ONNX model, by tables of rows.

PyTorch has worked out each result's type, shape and strides. A row only computes the elements.
"""

import dataclasses
import functools
import operator
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import onnx
import torch
from onnx import helper
from torch import fx
from torch._decomp import _core_aten_decompositions_post_autograd, get_decompositions
from torch.fx.experimental.symbolic_shapes import free_symbols, free_unbacked_symbols

from sair._arrays import Array
from sair._torch import indexing, layers, movement, pointwise, reductions, sequences
from sair._torch.builder import ELEMENTS, OPSET, Builder, Size, Unsupported, Value, element_code, require

_ROWS = pointwise.rows | movement.rows | indexing.rows | reductions.rows | layers.rows | sequences.rows
# The result's type and strides already tell these arguments, so rows do not get them.
_IMPLIED = {"dtype", "layout", "device", "pin_memory", "memory_format", "non_blocking"}
# The ops that are decomposed in addition to those that PyTorch decomposes for every backend.
_DECOMPOSED = """_adaptive_avg_pool2d adaptive_max_pool2d linalg_vector_norm elu upsample_nearest1d upsample_nearest2d
    upsample_nearest3d upsample_bicubic2d grid_sampler_2d _native_batch_norm_legit_functional _fused_rms_norm"""


@functools.cache
def decompositions() -> dict[Any, Any]:
    """Random ops stay whole, so that they draw the numbers that they draw in eager PyTorch."""
    more = get_decompositions([getattr(torch.ops.aten, name) for name in _DECOMPOSED.split()])
    pool = more[torch.ops.aten._adaptive_avg_pool2d.default]  # This decomposition loses a channels-last layout.
    more[torch.ops.aten._adaptive_avg_pool2d.default] = lambda x, sizes: pool(x, sizes).contiguous(
        memory_format=torch._prims_common.suggest_memory_format(x)
    )
    return {
        op: rule
        for op, rule in {**_core_aten_decompositions_post_autograd(), **more}.items()
        if not _row(op) and torch.Tag.nondeterministic_seeded not in op.tags
    }


def _row(op: Any) -> Any:
    return _ROWS.get(str(op).removeprefix("aten.").removesuffix(".default"))


def is_size(node: fx.Node) -> bool:
    return isinstance(node.meta.get("val"), torch.SymInt)


def is_view(node: fx.Node) -> bool:
    source = node.args[0] if node.target is operator.getitem else node
    return bool(getattr(source.target, "is_view", False))


def operands(node: fx.Node) -> list[fx.Node]:
    """The node's inputs without the sizes, which a kernel computes itself."""
    return [each for each in node.all_input_nodes if not is_size(each)]


def _size(size: Any) -> Size:
    if isinstance(size, int):
        return size
    require(not free_unbacked_symbols(size), "a size depends on data")
    return int(size.node.expr) if size.node.expr.is_Integer else size.node.expr


def _shape(example: Any) -> tuple[Size, ...]:
    require(isinstance(example, torch.Tensor), f"it has an operand of the type {type(example).__name__}")
    require(example.device.type == "cpu", f"it is on {example.device}")
    require(example.dtype in ELEMENTS, f"it has elements of {example.dtype}")
    is_plain = example.layout == torch.strided and not (example.is_nested or example.is_neg())
    require(is_plain, "it has a tensor that is no plain array")
    return tuple(map(_size, example.shape))


def _memory_order(example: Any) -> list[int] | None:
    """The dimensions from the outermost in, if the tensor has no gaps and repeats nothing."""
    sizes, strides = ([getattr(n, "hint", n) for n in each] for each in (example.shape, example.stride()))
    for order in list(range(len(sizes))), sorted(range(len(sizes)), key=lambda dim: -strides[dim]):
        length, is_dense = 1, True
        for dim in reversed(order):
            is_dense &= sizes[dim] == 1 or strides[dim] == length
            length *= sizes[dim]
        if is_dense or not length:
            return order
    return None


def _keeps_places(node: fx.Node) -> bool:
    """Whether the op is an `as_strided` that moves no element, as pooling emits for a channels-last layout."""

    def places(x: Any) -> list[Size]:
        strides = [_size(stride) for size, stride in zip(_shape(x), x.stride()) if size != 1]
        return [_shape(x), strides, _size(x.storage_offset())]

    is_strided = node.target is torch.ops.aten.as_strided.default
    return is_strided and places(node.meta["val"]) == places(node.args[0].meta["val"])


def addresses_storage(node: fx.Node) -> bool:
    """Whether the op finds elements by their places in a storage, and not by their indices."""
    try:
        return node.op == "call_function" and "as_strided" in str(node.target) and not _keeps_places(node)
    except Unsupported:
        return True


def copies_storage(node: fx.Node) -> bool:
    """Whether PyTorch gives the result a copy of the operand's whole storage, and not just of its elements."""
    aten = torch.ops.aten
    return node.target in (aten.slice_scatter.default, aten.select_scatter.default, aten.copy.default)


class Part(NamedTuple):
    """A translated part of a graph: an ONNX model whose static inputs may yet become constants."""

    graph: onnx.GraphProto
    static_inputs: set[int]
    orders: list[list[int] | None]  # The transposition that gives each result the strides that PyTorch expects.

    def model(self, constants: Mapping[int, Array]) -> tuple[bytes, dict[str, Array]]:
        model = helper.make_model(self.graph, opset_imports=[helper.make_opsetid("", OPSET)])
        inputs = self.graph.input
        for i, array in constants.items():
            element = inputs[i].type.tensor_type.elem_type
            model.graph.initializer.add(name=inputs[i].name, data_type=element, dims=array.shape)
        return model.SerializeToString(), {inputs[i].name: array for i, array in constants.items()}


class Translation:
    def __init__(self, symbols: Mapping[Size, fx.Node]) -> None:
        """`symbols` has the graph's inputs that are integers."""
        self.inputs: list[fx.Node] = []
        self._symbols = symbols
        self._builder = Builder(self._symbol)
        self._values: dict[fx.Node, Any] = {}
        self._static_inputs: set[int] = set()

    def add_all(self, nodes: Sequence[fx.Node]) -> None:
        """The inputs come first, so that sizes are taken from their shapes."""
        inside = set(nodes)
        for each in [each for node in nodes for each in operands(node) if each not in inside]:
            self._value(each)
        for node in nodes:
            self.add(node)

    def add(self, node: fx.Node) -> None:
        """Raises `Unsupported`, or translates the op."""
        if node.target is operator.getitem:
            require(node.args[0] in self._values, "it is a result of an op that stays there")
            self._values[node] = self._values[node.args[0]][node.args[1]]
            return
        row = _row(torch.ops.aten.view.default if _keeps_places(node) else node.target)
        require(row, "it has no translation")
        example = node.meta.get("val")
        is_list = isinstance(example, list | tuple)
        examples = example if is_list else [example]
        arguments = fx.node.map_arg(self._arguments(node), self._operand)
        g = self._builder
        g.label = node.name
        if examples and examples[0] is not None:
            g.dtype, g.shape = examples[0].dtype, _shape(examples[0])
        results = row(g, *arguments)
        results = results if isinstance(results, list) else [results]
        used = [user.args[1] for user in node.users] if is_list else range(example is not None)
        needs_strides = not is_view(node) and any(user.op == "output" or is_view(user) for user in node.users)
        values = {}
        for i in used:
            require(i < len(results), f"its result {i} is used")
            shape = _shape(examples[i])
            require(not needs_strides or _memory_order(examples[i]) is not None, "its result has gaps in memory")
            values[i] = dataclasses.replace(results[i].to(examples[i].dtype), sizes=shape)
        self._values[node] = values if is_list else values.get(0)

    def finish(self, outputs: Sequence[fx.Node]) -> Part:
        g = self._builder
        orders: list[list[int] | None] = []
        for node in outputs:
            order = _memory_order(node.meta["val"]) or []
            g.label = node.name
            g.graph.output.add(name=g.op("Identity", self._values[node].permute(order)).name)
            orders.append(None if order == sorted(order) else [order.index(dim) for dim in range(len(order))])
        return Part(g.graph, self._static_inputs, orders)

    @staticmethod
    def _arguments(node: fx.Node) -> list[Any]:
        """All the op's arguments, with their defaults, in the order of its schema."""
        schema = node.target._schema.arguments
        given = dict(zip((each.name for each in schema), node.args)) | dict(node.kwargs)
        return [given.get(each.name, each.default_value) for each in schema if each.name not in _IMPLIED]

    def _operand(self, node: fx.Node) -> Any:
        return _size(node.meta["val"]) if is_size(node) else self._value(node)

    def _value(self, node: fx.Node) -> Any:
        if node not in self._values:
            example = node.meta.get("val")
            if isinstance(example, torch.SymFloat):
                self._add_input(node, torch.float64, ())
            else:
                shape = _shape(example)
                self._add_input(node, example.dtype, shape)
        return self._values[node]

    def _symbol(self, symbol: Size) -> Value:
        if symbol not in self._symbols:
            raise Unsupported(f"it needs the size {symbol}")
        return self._add_input(self._symbols[symbol], torch.int64, ())

    def _add_input(self, node: fx.Node, dtype: Any, shape: tuple[Size, ...]) -> Value:
        g = self._builder
        self._values[node] = value = Value(g, node.name, dtype, shape)
        symbolic = {size: (value, dim) for dim, size in enumerate(shape) if not isinstance(size, int)}
        g.dimensions = symbolic | g.dimensions
        if isinstance(node.meta["val"], torch.Tensor) and not free_symbols(node.meta["val"]):
            self._static_inputs.add(len(self.inputs))
        self.inputs.append(node)
        sizes = [str(size) if size in symbolic else size for size in shape]
        g.graph.input.append(helper.make_tensor_value_info(node.name, element_code(dtype), sizes))
        return value
