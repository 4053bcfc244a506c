"""Complex arrays and scalars on their way through Python, the command, objects and headers."""

import pickle
from pathlib import Path

import numpy as np
import pytest
from harness import execute
from harness import sair as command

import sair

HERE = Path(__file__).parent
PROGRAM = HERE / "passing.mlir"
STRICT_C = ["-Wall", "-Wextra", "-Wpedantic", "-Werror"]
RNG = np.random.default_rng(0)
X = (RNG.random((30, 40)) + 1j * RNG.random((30, 40))).astype(np.complex64)


class OnlyDlpack:
    def __init__(self, array: np.ndarray) -> None:
        self.__dlpack__ = array.__dlpack__


def in_records(array: np.ndarray) -> np.ndarray:
    """The strides are no multiples of the element's size."""
    records = np.zeros(array.shape, [("z", array.dtype), ("tag", "f4")])
    records["z"] = array
    return records["z"]


@pytest.mark.parametrize("engine", ["jit", "interpreter"])
def test_any_layout_and_protocol_gives_the_same_result(engine: str) -> None:
    scale = pickle.loads(pickle.dumps(sair.compile(PROGRAM, "scale", engine=engine, sizes={"X": (30, 40)})))
    layouts = [X, np.asfortranarray(X), X[::-1].copy()[::-1], np.repeat(X, 2, 1)[:, ::2], in_records(X)]
    for given in [*layouts, X.astype(">c8"), memoryview(X), OnlyDlpack(X)]:
        Y, count, total = scale(2 - 1j, given)
        assert (Y.dtype, total.dtype, count) == (np.complex64, np.complex128, 30)
        np.testing.assert_allclose(Y, (2 - 1j) * X, rtol=1e-6)
        np.testing.assert_allclose(total, Y.sum(dtype=complex), rtol=1e-12)
    for by, Y in zip([3, 3.0, np.complex64(3), np.float16(3), np.array(3 + 0j)], layouts):
        Y = Y if Y is not X else X.copy()
        assert scale(by, Y, Y)[0] is Y
        np.testing.assert_allclose(Y, 3 * X, rtol=1e-6)
    assert "for" in scale.explain(1j, X)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((1, X.real), "'X' is 30x40xf32, expected memref<.x.xcomplex<f32>>"),
        ((1, X.astype(complex)), "'X' is 30x40xc128"),
        ((1, X[0]), "'X' is 40xc64"),
        ((X[0], X), "'by' is 40xc64"),
        ((1e300j, X), "'by' is 1e.300, which does not fit complex<f32>"),
        ((None, X), "'by' is missing"),
    ],
)
def test_a_wrong_argument_is_named_as_it_was_given(arguments: tuple[object, ...], message: str) -> None:
    with pytest.raises(sair.Error, match=message):
        sair.compile(PROGRAM, "scale", engine="interpreter")(*arguments)


def test_a_real_parameter_refuses_a_complex_number() -> None:
    with pytest.raises(sair.Error, match="'x' is c128, expected f64"):
        sair.compile("def f(x: f64) -> f64 { return x }", engine="interpreter")(1j)


def test_the_command_reads_writes_and_compares_files(scratch: Path) -> None:
    np.save("x.npy", np.asfortranarray(X.astype(">c8")))
    command("opt", PROGRAM, "--convert-linalg-to-sair", "-o", "lowered.mlir")
    call = ["--entry", "scale", "X=x.npy", "Y=zeros:30x40"]
    command("run", PROGRAM, *call, "by=(2-1.5j)", "--out", "out.npz")
    np.testing.assert_allclose(np.load("out.npz")["Y"], (2 - 1.5j) * X, rtol=1e-6)
    command("check", "lowered.mlir", *call, "by=2-1.5i", "--expect", "out.npz")
    assert "differs in 1200 of" in command("check", PROGRAM, *call, "by=2+1.5j", "--expect", "out.npz", status=1).stderr
    for literal in "1j+2", "1+", "1+2", "(1", "j", "1j2j":
        assert (
            "expected a value of type complex<f32>" in command("run", PROGRAM, *call, f"by={literal}", status=1).stderr
        )


def test_random_parts_lie_in_the_range(scratch: Path) -> None:
    command("run", PROGRAM, "--entry", "scale", "by=1", "X=random:9x9:2..3", "Y=zeros:9x9", "--out", "out.npz")
    parts = np.load("out.npz")["Y"].view(np.float32)
    assert 2 <= parts.min() < parts.max() < 3 and len(np.unique(parts)) == parts.size


def test_an_object_takes_and_gives_the_descriptors_of_mlir(scratch: Path) -> None:
    command("compile", PROGRAM, "-o", "code.o", "--header", "code.h")
    execute("cc", *STRICT_C, "-I.", HERE / "passing.c", "code.o", "-lm")
    execute("./a.out")
    execute("c++", *STRICT_C, "-fsyntax-only", "-x", "c++", "code.h")
