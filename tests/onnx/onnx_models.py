"""Builds small ONNX models, runs them, and judges them by the standard's reference evaluator."""

import tempfile
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator

import sair

NEWEST_OPSET = 29
TOLERANCES = {2: 2e-3, 4: 2e-5, 8: 1e-11}


def random(*shape, dtype=np.float32):
    """The same numbers for the same shape."""
    values = np.random.default_rng(shape).standard_normal(shape)
    return np.asarray(values if np.dtype(dtype).kind == "f" else values * 4).astype(dtype)


def ints(*values):
    return np.array(values, np.int64)


def one_node(op, *inputs, outputs=1, opset=None, constant=(), dynamic=False, **attributes):
    """An input may be None. Those at the positions `constant` are initializers. With `dynamic`, each size of the others
    is a symbol of its own. `op` has its domain in front, unless that is the default."""
    domain, _, op_type = op.rpartition(".")
    names = ["" if array is None else f"x{position}" for position, array in enumerate(inputs)]
    ports, initializers = [], []
    for position, (name, array) in enumerate(zip(names, map(np.asarray, inputs), strict=True)):
        if name and position in constant:
            initializers.append(numpy_helper.from_array(array, name))
        elif name:
            shape = [f"{name}_{dim}" if dynamic else size for dim, size in enumerate(array.shape)]
            ports.append(helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(array.dtype), shape))
    results = [f"y{position}" for position in range(outputs)]
    node = helper.make_node(op_type, names, results, name="only", domain=domain, **attributes)
    graph = helper.make_graph(
        [node], "graph", ports, [*map(helper.make_empty_tensor_value_info, results)], initializers
    )
    opsets = [helper.make_opsetid("", opset or NEWEST_OPSET)] + [helper.make_opsetid(domain, 1)] * bool(domain)
    return helper.make_model(graph, opset_imports=opsets)


def parse(text, opset=21):
    """A graph in ONNX's own syntax, and after it any functions, of the domain `local`."""
    return onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": {opset}, "local": 1]>\n{text}')


def varint(value):
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + varint(value >> 7)


def field(number, payload):
    """A field of protobuf that has a length, for files that its Python library would not write."""
    return varint(number << 3 | 2) + varint(len(payload)) + payload


def compiled(model, **options):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.onnx")
        path.write_bytes(model if isinstance(model, bytes) else model.SerializeToString())
        return sair.compile(path, threads=1, **options)


def as_arrays(results):
    return [np.asarray(each) for each in (results if isinstance(results, tuple | list) else [results])]


def run(model, *inputs):
    """A list of arrays."""
    return as_arrays(compiled(model)(*inputs))


def reference(model, *inputs):
    feeds = {port.name: np.asarray(array) for port, array in zip(model.graph.input, inputs, strict=True)}
    with np.errstate(all="ignore"):
        return as_arrays(ReferenceEvaluator(model).run(None, feeds))


def assert_same(got, want):
    for found, wanted in zip(as_arrays(got), as_arrays(want), strict=True):
        assert (found.dtype, found.shape) == (wanted.dtype, wanted.shape)
        if wanted.dtype.kind == "f":
            tolerance = TOLERANCES[wanted.dtype.itemsize]
            scale = np.abs(wanted[np.isfinite(wanted)]).max(initial=0)
            np.testing.assert_allclose(found, wanted, rtol=tolerance, atol=tolerance * scale)
        else:
            np.testing.assert_array_equal(found, wanted)


def agree(model, *calls):
    """One kernel gives what the reference does for each list of inputs."""
    kernel = compiled(model)
    for inputs in calls:
        assert_same(kernel(*inputs), reference(model, *inputs))


def check(op, *inputs, want=None, constant=(), **settings):
    """Runs `one_node`, and compares with `want` or else with the reference."""
    model = one_node(op, *inputs, constant=constant, **settings)
    passed = [np.asarray(each) for position, each in enumerate(inputs) if each is not None and position not in constant]
    assert_same(run(model, *passed), reference(model, *passed) if want is None else want)


def refusal(model, *inputs):
    """The message with which compiling or calling fails."""
    with pytest.raises(sair.Error) as error:
        run(model, *inputs)
    return str(error.value)
