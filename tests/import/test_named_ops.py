"""Each row of the table of named linalg ops, judged by the `linalg.generic` that MLIR itself expands the op to."""

import re
from pathlib import Path

import pytest
from harness import ROOT, execute, sair

TABLE = (ROOT / "sair" / "ops" / "named_linalg_ops.h").read_text()
POOLINGS = ["sum", "max", "min", "max_unsigned", "min_unsigned"]
INDEXINGS = dict(re.findall(r'\n  ROW\(X, \w+, +"(\w+)", +"([\w,]+)"', TABLE)) | {
    f"pooling_{layout}_{function}": indexing
    for layout, indexing in re.findall(r'POOLINGS_IN\(ROW, X, \w+, +"(\w+)", +"([\w,]+)"', TABLE)
    for function in POOLINGS
}
NOT_IN_MLIR_19 = re.compile(r"nhwgc|nchw_fchw_q|pooling_nch?w_(min|.*unsigned)|ndhwc_m.._unsigned|matmul_unsigned")
UNARY = ["abs", "ceil", "floor", "round", "negf", "exp", "log", "sqrt", "rsqrt", "square", "reciprocal", "tanh", "erf"]


def size(letter: str) -> int:
    return 2 + ord(letter) % 2


def named_op(name: str) -> tuple[str, list[str]]:
    """The op's attributes and operand types. Windows get strides and dilations that differ between dimensions."""
    operands = INDEXINGS[name].split(",")
    windows = [letter for letter in operands[-1] if letter.isupper()]
    has_factors = bool(windows) and not re.fullmatch(r"conv_.d", name)
    strides = {letter: 1 + (i + 1) % 2 * has_factors for i, letter in enumerate(windows)}
    dilations = {letter: 1 + i % 2 * has_factors for i, letter in enumerate(windows)}
    element = "i32" if name == "batch_reduce_matmul" else "i8"  # MLIR 19 fails to widen that one's inputs.
    types = []
    for position, letters in enumerate(operands):
        is_output = position == len(operands) - 1
        sizes = [
            size(x) * strides[x] + size(x.lower()) * dilations[x] if x in windows and not is_output else size(x)
            for x in letters
        ]
        shaped = f"tensor<{''.join(f'{n}x' for n in sizes)}{'i32' if is_output else element}>"
        types.append(shaped if letters or is_output else "i32")
    lists = [
        f"{attribute} = dense<{list(factors.values())}> : tensor<{len(windows)}xi64>"
        for attribute, factors in (("strides", strides), ("dilations", dilations))
    ]
    return f"{name} {{{', '.join(lists)}}}" if has_factors else name, types


def function_of(ops: list[tuple[str, list[str]]]) -> tuple[str, list[str]]:
    """A function that returns the result of each op, and arguments for it."""
    parameters, lines, arguments = [], [], []
    for number, (op, types) in enumerate(ops):
        names = [f"%arg{len(parameters) + i}" for i in range(len(types))]
        parameters += [f"{name}: {kind}" for name, kind in zip(names, types, strict=True)]
        for name, kind in zip(names, types, strict=True):
            spread = ":" + "x".join(re.findall(r"(\d+)x", kind)) + ":-9..9" if re.search(r"xi(8|32)", kind) else ""
            arguments.append(f"{name[1:]}={'random' + spread if 'tensor' in kind else len(arguments) % 7}")
        inputs = f"{', '.join(names[:-1])} : {', '.join(types[:-1])}"
        lines.append(f"%r{number} = linalg.{op} ins({inputs}) outs({names[-1]} : {types[-1]}) -> {types[-1]}")
    results = ", ".join(types[-1] for _, types in ops)
    lines.append(f"return {', '.join(f'%r{number}' for number in range(len(ops)))} : {results}")
    return f"func.func @main({', '.join(parameters)}) -> ({results}) {{\n" + "\n".join(lines) + "\n}", arguments


def elementwise_ops() -> list[tuple[str, list[str]]]:
    floats, integers, booleans, bytes_ = (f"tensor<2x5x{element}>" for element in ("f32", "i32", "i1", "i8"))
    unsigned = "{cast = #linalg.type_fn<cast_unsigned>}"
    return [
        *((name, [floats] * 2) for name in UNARY),
        *((name, [floats] * 3) for name in ("add", "sub", "mul", "div", "max", "min", "powf")),
        *((name, [integers] * 3) for name in ("add", "sub", "mul", "max", "min")),
        *((name, [booleans] * 3) for name in ("add", "mul")),
        ("select", [booleans, floats, floats, floats]),
        ("fill", ["i32", floats]),
        ("copy", [bytes_, floats]),
        (f"copy {unsigned}", [bytes_, integers]),
        ("elemwise_unary", [bytes_, floats]),
        (f"elemwise_binary {unsigned[:-1]}, fun = #linalg.binary_fn<min_unsigned>}}", [bytes_, bytes_, integers]),
    ]


GROUPS = {
    "indexed": [named_op(name) for name in INDEXINGS if not NOT_IN_MLIR_19.search(name)],
    "elementwise": elementwise_ops(),
}


@pytest.mark.parametrize("group", GROUPS)
def test_named_ops_compute_what_mlir_expands_them_to(group: str, tmp_path: Path) -> None:
    text, arguments = function_of(GROUPS[group])
    generic = execute("mlir-opt-19", "--linalg-generalize-named-ops", input=text).stdout
    assert generic.count("linalg.generic") == len(GROUPS[group])
    sair("run", "-", *arguments, "--engine", "interpreter", "--out", tmp_path / "mlir.npz", input=generic)
    sair("check", "-", *arguments, "--expect", tmp_path / "mlir.npz", "--verify-each", input=text)


@pytest.mark.parametrize("group", GROUPS)
def test_generic_forms_are_mlirs_both_ways(group: str) -> None:
    text, _ = function_of(GROUPS[group])
    normal = execute("mlir-opt-19", input=text).stdout
    theirs = execute("mlir-opt-19", "--mlir-print-op-generic", input=text).stdout
    for flags in ([], ["--mlir-print-op-generic"]):
        assert execute("mlir-opt-19", input=sair("opt", "-", *flags, input=theirs).stdout).stdout == normal


def test_newer_ops_match_the_interpreter() -> None:
    text, arguments = function_of([named_op(name) for name in INDEXINGS if NOT_IN_MLIR_19.search(name)])
    assert "agrees" in sair("check", "-", *arguments, input=text).stdout
