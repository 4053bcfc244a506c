"""Element-wise ops, data movement, indexing, reductions and products, one node at a time."""

import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper
from onnx_models import agree, assert_same, check, ints, one_node, parse, random, refusal, run

X = random(2, 3, 4)
LAST = np.iinfo(np.int64).max


def side_by_side(ops, arity, element, *inputs):
    """One model with an output for each op, since compiling costs more than running."""
    names = "ab"[:arity]
    ports = ", ".join(f"{element}{list(array.shape)} {name}" for name, array in zip(names, inputs))
    nodes = "\n".join(f"y{k} = {op}({', '.join(names)})" for k, op in enumerate(ops))
    agree(parse(f"g ({ports}) => ({', '.join(f'y{k}' for k in range(len(ops)))}) {{ {nodes} }}", 28), inputs)


def test_functions_of_floats():
    ops = "Abs Neg Exp Sin Cos Tan Atan Sinh Cosh Tanh Asinh Erf Floor Ceil Round Sign Reciprocal Sqrt Log Asin Acosh"
    side_by_side([*ops.split(), "IsNaN", "IsInf"], 1, "float", np.float32([-2.5, -0.3, 0.5, 1.5, 3]))


def test_activations():
    ops = "Relu Sigmoid Softplus Softsign Mish HardSwish HardSigmoid Selu Gelu Swish Shrink ThresholdedRelu"
    ops += ' LeakyRelu<alpha=0.3> Elu<alpha=2.0> Celu<alpha=2.0> Gelu<approximate="tanh"> Hardmax LogSoftmax Softmax'
    side_by_side(ops.split(), 1, "float", X * 3)


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int64"])
def test_operators_heed_the_sign_of_integers(dtype):
    ops = 'Add Sub Mul Div Mod Mod<fmod=1> Min Max Less GreaterOrEqual BitwiseXor BitShift<direction="RIGHT">'
    side_by_side(ops.split(), 2, dtype, ints(-100, 7, -7, 100).astype(dtype), ints(3, -2, 2).astype(dtype)[:, None])


def test_casts():
    targets = [TensorProto.BOOL, TensorProto.INT32, TensorProto.UINT64, TensorProto.FLOAT16, TensorProto.DOUBLE]
    side_by_side([f"Cast<to={to}>" for to in targets], 1, "uint8", np.uint8([0, 1, 200]))
    side_by_side([f"Cast<to={to}>" for to in targets], 1, "float", np.float32([0, 0.5, 200.7]))


def test_extreme_arguments_do_not_overflow():
    x = np.float32([-1e4, 1e4])
    check("Softplus", x, want=np.float32([0, 1e4]))
    check("ReduceLogSumExp", np.float32([[1e4, 0], [-np.inf, -np.inf]]), ints(1), want=np.float32([[1e4], [-np.inf]]))


def test_short_floats_are_rounded_only_where_arithmetic_ends():
    model = parse("""g (float16[1] x, float16[1] tiny) => (back, same) {
      sum = Add(x, tiny)  back = Sub(sum, x)  same = Equal(sum, x) }""")
    tiny = np.float16([2**-13])
    assert_same(run(model, np.float16([1]), tiny), [tiny, np.array([True])])


MOVES = {
    "slice": ("Slice", X, ints(1, -3), ints(LAST, -1), ints(1, -1), ints(1, 1)),
    "slice backward": ("Slice", X, ints(-1, 9), ints(-LAST, 0), ints(2, 1), ints(-3, -1)),
    "slice of nothing": ("Slice", X, ints(2), ints(1), ints(1)),
    "reshape": ("Reshape", X, ints(0, -1, 2)),
    "reshape across": ("Reshape", X, ints(4, 3, 2)),
    "squeeze": ("Squeeze", X[:1, :, :1], ints(-1, 0)),
    "unsqueeze": ("Unsqueeze", X, ints(-1, 1)),
    "expand": ("Expand", X[:, :1], ints(2, 1, 5, 1)),
    "tile": ("Tile", X, ints(2, 1, 3)),
    "pad": ("Pad", X, ints(1, -1, 0, 2), np.float32(7), ints(0, -1)),
    "crop or pad": ("CenterCropPad", X, ints(5, 2, 1)),
    "triangle": ("Trilu", X, np.int64(-1)),
    "sum": ("ReduceSum", X, ints(-1, 0)),
    "mean": ("ReduceMean", X, ints(1)),
    "running sum": ("CumSum", X, np.int64(-2)),
    "gather": ("Gather", X, np.int32([[-1, 0], [1, 1]])),
    "gather one": ("Gather", X, np.int64(-2)),
    "gather rows": ("GatherND", X, ints([1, -1], [0, 2])),
}


@pytest.mark.parametrize("known", [True, False], ids=["constant", "at run time"])
@pytest.mark.parametrize("name", MOVES)
def test_settings_may_be_known_only_at_run_time(name, known):
    """Constant settings meet symbolic sizes, and the others static ones."""
    op, *inputs = MOVES[name]
    check(op, *inputs, constant=range(1, len(inputs)) if known else (), dynamic=known)


@pytest.mark.parametrize("mode", ["reflect", "edge", "wrap"])
def test_pads_longer_than_the_tensor(mode):
    want = np.pad(X, [(0, 0), (7, 1), (0, 9)], mode)
    check("Pad", X, ints(0, 7, 0, 0, 1, 9), constant=[1], mode=mode, want=want)


def test_pads_do_not_wrap_round():
    pads = ints(0, 0, -LAST - 1, 0, 0, -LAST - 1)
    assert "too large" in refusal(one_node("Pad", X, pads, constant=[1]), X)


def test_each_opset_has_its_own_meaning():
    flat = np.exp(X) / np.exp(X).sum((1, 2), keepdims=True)
    check("Softmax", X, opset=11, want=flat)
    check("Slice", X, opset=9, starts=[1], ends=[3], axes=[2], want=X[..., 1:3])
    check("Clip", X, opset=10, min=0.0, want=X.clip(0))
    check("Pad", X, opset=10, pads=[0, 0, 1, 0, 0, 0], value=2.0)
    check("Split", X, opset=11, outputs=2, axis=2, split=[1, 3])
    check("Split", X, opset=18, outputs=2, axis=1, num_outputs=2, dynamic=True)
    check("OneHot", ints(-1, 1), np.int64(2), ints(0, 1), opset=9, want=ints([0, 0], [0, 1]))
    check("OneHot", ints(-1, 1), np.int64(2), ints(0, 1), opset=11, want=ints([0, 1], [0, 1]))


@pytest.mark.parametrize("op", ["DepthToSpace", "SpaceToDepth"])
def test_blocks_of_images(op):
    check(op, random(2, 8, 4, 6), blocksize=2, mode="CRD", dynamic=True)
    check(op, random(2, 8, 4, 6), blocksize=2)


def test_reductions():
    kinds = ["Sum", "Prod", "Min", "Max", "Mean", "L1", "L2", "SumSquare", "LogSum", "LogSumExp"]
    ops = [f"Reduce{kind}<keepdims=0>" for kind in kinds]
    side_by_side([*ops, "ArgMax<axis=1>", "ArgMin<axis=-1,select_last_index=1>"], 1, "float", np.abs(X).round() + 1)
    check("ReduceMax", X, ints(0, 2), keepdims=0)
    check("ReduceMin", X[:, :0], ints(1), constant=[1], dynamic=True, want=np.full((2, 1, 4), np.inf, np.float32))
    check("CumProd", X, np.int64(2), exclusive=1, reverse=1, constant=[1])


@pytest.mark.parametrize("reduction", ["none", "add", "max"])
def test_scatters(reduction):
    again = 1 if reduction == "none" else -1
    check("ScatterElements", X, ints([[2, again]]).reshape(1, 2, 1), random(1, 2, 1), axis=1, reduction=reduction)
    check("ScatterND", X, ints([1, 2], [1, again]), random(2, 4), reduction=reduction)


def test_sizes_that_depend_on_the_data():
    check("NonZero", (X > 0).astype(np.int8), dynamic=True)
    check("Compress", X, np.array([True, False, True]), axis=2, dynamic=True)
    check("Range", np.int32(9), np.int32(-2), np.int32(-4))
    check("Range", np.float32(0.5), np.float32(2), np.float32(0.4))


@pytest.mark.parametrize("index", [4, -5])
def test_an_index_out_of_range_is_an_error_at_its_node(index):
    places = ints([[index]])
    for op, *inputs in [("Gather", np.int64(index)), ("GatherElements", places), ("Scatter", places, random(1, 1, 1))]:
        message = refusal(one_node(op, X, *inputs, axis=2), X, *inputs)
        assert f"{op} 'only'" in message
        assert "out of bounds" in message


@pytest.mark.parametrize("shapes", [[(4,), (4,)], [(2, 1, 3, 4), (5, 4, 2)], [(4,), (2, 4, 3)], [(2, 3, 0), (0,)]])
def test_matmul(shapes):
    check("MatMul", *(random(*shape) for shape in shapes), dynamic=True)


def test_gemm_and_det():
    check("Gemm", random(4, 3), random(5, 4), random(1, 5), transA=1, transB=1, alpha=0.5, beta=2.0)
    check("Det", random(2, 4, 4, dtype=np.float64), dynamic=True)


@pytest.mark.parametrize(
    ("equation", "shapes"),
    [
        ("...ii->...i", [(2, 3, 3)]),
        ("bA, ab", [(2, 3), (4, 2)]),
        ("...ij,j...k,kl->l...i", [(2, 1, 3, 4), (4, 5, 2), (2, 3)]),
    ],
)
def test_einsum(equation, shapes):
    inputs = [random(*shape) for shape in shapes]
    check("Einsum", *inputs, equation=equation, want=np.einsum(equation, *inputs))


def test_every_form_of_a_constant():
    values = [-3, 0, 5, 1, -8]
    kinds = ["FLOAT", "DOUBLE", "FLOAT16", "BFLOAT16", "INT8", "INT16", "INT64", "INT4"]
    tensors = [helper.make_tensor("", getattr(TensorProto, kind), [5], values) for kind in kinds]
    nodes = [helper.make_node("Constant", [], [f"c{k}"], value=tensor) for k, tensor in enumerate(tensors)]
    entries, places = numpy_helper.from_array(np.float32([-3, 5, 1, -8])), numpy_helper.from_array(ints(0, 2, 3, 4))
    for form in [{"value_ints": values}, {"sparse_value": helper.make_sparse_tensor(entries, places, [5])}]:
        nodes.append(helper.make_node("Constant", [], [f"c{len(nodes)}"], **form))
    casts = [helper.make_node("Cast", node.output, [f"y{k}"], to=TensorProto.INT32) for k, node in enumerate(nodes)]
    outputs = [helper.make_empty_tensor_value_info(node.output[0]) for node in casts]
    assert_same(
        run(helper.make_model(helper.make_graph(nodes + casts, "g", [], outputs))), [np.int32(values)] * len(nodes)
    )


@pytest.mark.parametrize("length", [-1, 4])
def test_a_sequence_to_reverse_must_lie_in_its_tensor(length):
    inputs = random(3, 2), ints(2, length)
    assert "out of bounds" in refusal(one_node("ReverseSequence", *inputs), *inputs)
