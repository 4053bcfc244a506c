"""Files that are damaged, inconsistent or hostile, and external data."""

import os
import re
from pathlib import Path

import numpy as np
import onnx
import pytest
from harness import ROOT
from harness import sair as command
from onnx import helper, numpy_helper
from onnx_models import assert_same, compiled, field, parse, random, refusal

import sair

WEIGHTS = random(300)


def weighted(**entries):
    """`x + w`. With entries, `w` is external."""
    model = parse("g (float[300] x) => (y) { y = Add(x, w) }")
    tensor = numpy_helper.from_array(WEIGHTS, "w")
    if entries:
        tensor.ClearField("raw_data")
        tensor.data_location = onnx.TensorProto.EXTERNAL
        for key, value in entries.items():
            tensor.external_data.add(key=key, value=str(value))
    model.graph.initializer.append(tensor)
    return model


def test_one_message_lists_every_unsupported_op():
    model = parse(
        """g (float[2] x, bool c) => (z) {
          [first] a = Frobnicate(x)  [second] b = Frobnicate(a)  [new] d = Gelu(b)
          z = If(c) <then_branch = t () => (e) { [deep] e = local.Other(d) },
            else_branch = t () => (f) { f = Neg(d) }> }""",
        opset=19,
    )
    assert refusal(model).endswith(
        "error: unsupported ops: Frobnicate (node 1 'first', node 2 'second'); Gelu of opset 19 (node 3 'new'); "
        "local.Other (node 5 'deep')"
    )


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("y = Neg(z)", "'z' is not an input"),
        ("y = Neg(y)", "'y' is not an input"),
        ("y = Neg(x)  y = Abs(x)", "'y' is defined twice"),
        ("y = Add(x)", "has 1 inputs, but takes at least 2"),
        ("y, z = Neg(x)", "has 2 outputs"),
        ("y = Add(x, huge)", "one element type, but has f32[2, 3] and i64[]"),
        ("y = Exp(i)", "needs floats"),
        ("y = Neg<fast = 1>(x)", "the attribute 'fast' is not supported"),
        ("y = Softmax<axis = 1.0>(x)", "'axis' to be an integer"),
        ("y = Softmax<axis = 2>(x)", "the axis 2 is out of range"),
        ("y = MatMul(x, x)", "equal inner sizes, but has 3 and 2"),
        ("y = Reshape(x, i)", "cannot reshape 6 elements to 20"),
        ("y = Cast<to = 8>(x)", "string is not supported"),
        ("y = Shape(x)", "'y' is declared to hold f32, but is i64[2]"),
        ("y = SequenceConstruct(x)", "'y' is a sequence"),
        ('y = Einsum<equation = "ij->k">(x)', "the equation does not suit"),
        ("s = Mul(i, huge)  y = ConstantOfShape(s)", "more than 2^60 elements"),
    ],
)
def test_an_inconsistent_graph_is_refused(body, message):
    constants = "<int64[2] i = {4, 5}, int64 huge = {1000000000}>"
    assert message in refusal(parse(f"g (float[2, 3] x) => (float[2, 3] y) {constants} {{ {body} }}"))


def test_a_newer_opset_is_refused():
    assert "opset 99" in refusal(parse("g (float x) => (y) { y = Neg(x) }", 99))


def test_a_file_that_is_cut_anywhere_is_refused():
    model = weighted()
    del model.opset_import[1:]
    whole = model.SerializeToString()
    for size in [*range(1, 80), *range(len(whole) - 20, len(whole))]:
        with pytest.raises(sair.Error):
            compiled(whole[:size])


def test_a_tensor_must_fill_its_shape():
    model = weighted()
    model.graph.initializer[0].raw_data = WEIGHTS[1:].tobytes()
    assert "'w' has 1196 bytes, but its shape needs 1200" in refusal(model)
    model.graph.initializer[0].dims[0] = -300
    assert "impossible size" in refusal(model)


def test_graphs_nest_only_so_deep():
    graph = helper.make_graph([], "", [], []).SerializeToString()
    for _ in range(40):
        graph = wrapped_in_branch(graph)
    model = parse("g (bool c) => (y) { y = Not(c) }")
    assert "nest deeper than the limit of 32" in refusal(model.SerializeToString() + field(7, graph))


def wrapped_in_branch(graph):
    attribute = onnx.AttributeProto(name="then_branch", type=onnx.AttributeProto.GRAPH).SerializeToString()
    return field(1, onnx.NodeProto(op_type="If").SerializeToString() + field(5, attribute + field(6, graph)))


def test_many_inline_weights_arrive_whole():
    """The file's memory is given back while it is decoded."""
    parts = [random(20000 + k) for k in range(6)]
    model = parse("g () => (y) { y = Concat<axis = 0>(w0, w1, w2, w3, w4, w5) }")
    model.graph.initializer.extend(numpy_helper.from_array(part, f"w{k}") for k, part in enumerate(parts))
    assert_same(compiled(model)(), np.concatenate(parts))


@pytest.fixture
def folder(scratch):
    Path("model/more").mkdir(parents=True)
    for path in ["model/w.data", "model/more/w.data", "secret"]:
        Path(path).write_bytes(WEIGHTS.tobytes())
    return Path("model")


def load(folder, **entries):
    (folder / "m.onnx").write_bytes(weighted(**entries).SerializeToString())
    return sair.compile(folder / "m.onnx", threads=1)


def test_external_data_past_4_gib(folder):
    with open(folder / "more/far.data", "wb") as sparse:
        sparse.seek(5 << 30)
        sparse.write(WEIGHTS.tobytes())
    kernel = load(folder, location="more/far.data", offset=5 << 30, length=1200)
    (folder / "more/far.data").unlink()
    assert_same(kernel(WEIGHTS), 2 * WEIGHTS)


@pytest.mark.parametrize("is_used", [True, False])
@pytest.mark.parametrize(
    ("data", "arguments"),
    [
        ("w.o", ["compile", "-o", "model/w.o"]),
        ("w.data", ["compile", "-o", "m.o", "--header", "model/more/../w.data"]),
        ("w.data", ["opt", "-o", "model/w.data"]),
        ("w.data", ["run", "x=zeros", "--out", "model/w.data"]),
    ],
)
def test_no_output_replaces_external_data(folder, data, arguments, is_used):
    model = weighted(location=data)
    model.graph.node[0].input[1] = "w" if is_used else "x"
    (folder / "m.onnx").write_bytes(model.SerializeToString())
    (folder / data).write_bytes(WEIGHTS.tobytes())
    assert "is an input" in command(arguments[0], folder / "m.onnx", *arguments[1:], status=1).stderr
    assert (folder / data).read_bytes() == WEIGHTS.tobytes()


def test_the_last_entry_of_external_data_counts(folder):
    model = weighted(location="absent")
    model.graph.initializer[0].external_data.add(key="location", value="w.data")
    (folder / "m.onnx").write_bytes(model.SerializeToString())
    assert_same(sair.compile(folder / "m.onnx", threads=1)(WEIGHTS), 2 * WEIGHTS)


def test_a_model_and_its_data_may_be_links_into_one_folder(folder):
    (folder / "m.onnx").write_bytes(weighted(location="weights.bin").SerializeToString())
    Path("snapshot").mkdir()
    Path("snapshot/linked.onnx").symlink_to("../model/m.onnx")
    Path("snapshot/weights.bin").symlink_to("../model/w.data")
    assert_same(sair.compile("snapshot/linked.onnx", threads=1)(WEIGHTS), 2 * WEIGHTS)


@pytest.mark.parametrize(
    ("entries", "message"),
    [
        ({"location": "../secret"}, "outside the model's folder"),
        ({"location": "more/../../secret"}, "outside the model's folder"),
        ({"location": "{root}/secret"}, "outside the model's folder"),
        ({"location": "link"}, "outside the model's folder"),
        ({"location": "up/secret"}, "outside the model's folder"),
        ({"location": "absent"}, "No such file"),
        ({"location": "pipe"}, "not a plain file"),
        ({"location": "w.data", "offset": 4}, "has only 1200"),
        ({"location": "w.data", "offset": -4}, "expected a number"),
        ({"location": "w.data", "length": 8}, "its shape needs 1200"),
        ({"offset": 0}, "no location"),
    ],
)
def test_external_data_stays_in_its_folder_and_its_file(folder, entries, message):
    (folder / "link").symlink_to("../secret")
    (folder / "up").symlink_to("..")
    os.mkfifo(folder / "pipe")
    with pytest.raises(sair.Error, match=message):
        load(folder, **{key: str(value).format(root=Path.cwd()) for key, value in entries.items()})


def test_the_manual_lists_the_ops_that_are_refused():
    ops = {schema.name for schema in onnx.defs.get_all_schemas() if not schema.domain}
    graph = helper.make_graph([helper.make_node(op, [], []) for op in sorted(ops)], "all", [], [])
    table = (ROOT / "docs/reference/onnx.md").read_text().partition("| refused ops |")[2].partition("\n\n")[0]
    assert set(re.findall(r"(\w+) \(node", refusal(helper.make_model(graph)))) == set(re.findall(r"`(\w+)`", table))
