"""Encodings that protobuf allows, but that `onnx.save` never writes."""

import numpy as np
import onnx
import pytest
from harness import sair as command
from onnx import numpy_helper
from onnx_models import assert_same, compiled, field, parse, random, refusal, varint

import sair

GRAPH, NODE, INITIALIZER, INPUT, ATTRIBUTE = 7, 1, 5, 11, 5


def with_pieces(model, *pieces):
    """Each piece is one more occurrence of the graph, which is merged into it."""
    return model.SerializeToString() + b"".join(field(GRAPH, piece) for piece in pieces)


def node_with(encoded, **fields):
    return field(NODE, onnx.NodeProto(**fields).SerializeToString() + field(ATTRIBUTE, encoded))


def test_a_tensor_in_pieces_spoils_no_later_weight():
    """The part of the file that has been decoded is given back, and the pieces must not make that part seem longer."""
    first, second = random(1 << 18), random(1 << 18, 2)
    value = onnx.AttributeProto(name="value", type=onnx.AttributeProto.TENSOR, t=numpy_helper.from_array(first))
    constant = node_with(value.SerializeToString() + field(5, b"") * 2, op_type="Constant", output=["a"])
    weight = field(INITIALIZER, numpy_helper.from_array(second, "w").SerializeToString())
    padding = field(1000, bytes(1 << 20))
    results = compiled(with_pieces(parse("g () => (a, w) { }"), constant + weight + padding))()
    assert_same(results[0], first)
    assert_same(results[1], second)


def test_the_pieces_of_a_nested_graph_are_merged():
    arm = parse("g () => (b) { b = Neg(x) }").graph
    head, tail = onnx.GraphProto(node=arm.node), onnx.GraphProto(output=arm.output)
    attribute = onnx.AttributeProto(name="then_branch", type=onnx.AttributeProto.GRAPH, g=head).SerializeToString()
    other = onnx.helper.make_attribute("else_branch", parse("g () => (b) { b = Abs(x) }").graph)
    branch = node_with(
        attribute + field(6, tail.SerializeToString()), op_type="If", input=["c"], output=["y"], attribute=[other]
    )
    kernel = compiled(with_pieces(parse("g (bool c, float[3] x) => (y) { }"), branch))
    assert_same(kernel(np.array(True), random(3)), -random(3))


def test_a_graph_in_countless_pieces_is_refused():
    piece = field(NODE, b"")
    assert "too many pieces" in refusal(with_pieces(parse("g (float x) => (y) { y = Neg(x) }"), *[piece] * 5000))


def test_lists_may_be_packed_or_not_and_unknown_fields_are_skipped():
    dims = varint(1 << 3) + varint(1) + field(1, varint(3))
    floats = varint(4 << 3 | 5) + np.float32(1).tobytes() + field(4, np.float32([2, 3]).tobytes())
    unknown = field(999, b"new") + varint(998 << 3) + varint(1 << 63) + varint(997 << 3 | 1) + bytes(8)
    tensor = onnx.TensorProto(name="w", data_type=onnx.TensorProto.FLOAT).SerializeToString() + dims + unknown + floats
    assert_same(compiled(with_pieces(parse("g () => (w) { }"), field(INITIALIZER, tensor)))(), np.float32([[1, 2, 3]]))


def test_a_file_of_2_gib_is_refused(scratch):
    with open("m.onnx", "wb") as sparse:
        sparse.truncate(1 << 31)
    with pytest.raises(sair.Error, match="save it with external data"):
        sair.compile("m.onnx")


def test_the_last_member_of_a_oneof_counts():
    dimension = varint(1 << 3) + varint(2) + field(2, b"n")
    tensor_type = varint(1 << 3) + varint(onnx.TensorProto.FLOAT) + field(2, field(1, dimension))
    port = field(INPUT, field(1, b"x") + field(2, field(1, tensor_type)))
    assert_same(compiled(with_pieces(parse("g () => (y) { y = Neg(x) }"), port))(random(5)), -random(5))


@pytest.mark.parametrize(
    ("word", "message"),
    [(b"middle", "a NUL byte after 'mi'"), (b"Gelu", "a NUL byte after 'Ge'"), (b"tanh", "'approximate' has a NUL")],
)
def test_a_string_does_not_end_at_a_nul(word, message):
    model = parse('g (float x) => (y) { middle = Gelu<approximate = "tanh">(x)  y = Neg(middle) }')
    assert message in refusal(model.SerializeToString().replace(word, word[:2] + b"\0" + word[3:]))


@pytest.mark.parametrize(
    ("name", "shown"),
    [(b"caf\xe9", "caf%E9"), (b"a\xed\xa0\x80", "a%ED%A0%80"), (b"\xc0\xafab", "%C0%AFab"), ("éé".encode(), "éé")],
)
def test_names_become_utf_8(name, shown, scratch):
    model = parse("g (float[3] NAME) => (NAME_out) { NAME_out = Neg(NAME) }")
    with open("m.onnx", "wb") as file:
        file.write(model.SerializeToString().replace(b"NAME", name))
    assert_same(sair.compile("m.onnx", threads=1)(**{shown: random(3)}), -random(3))
    command("run", "m.onnx", f"{shown}=random", "--out", "out.npz")
    assert np.load("out.npz").files == [f"{shown}_out"]
