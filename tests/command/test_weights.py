"""The large constants of a text, which are held as a model's weights are."""

import pickle
from pathlib import Path

import numpy as np
import pytest
from harness import sair as command

import sair

pytestmark = pytest.mark.usefixtures("scratch")


def lookup(values: np.ndarray, element: str) -> str:
    kind = f"tensor<{len(values)}x{element}>"
    return f"""func.func @at(%i: index) -> {element} {{
      %table = arith.constant dense_resource<table> : {kind}
      %x = tensor.extract %table[%i] : {kind}
      return %x : {element}
    }}
    {{-# dialect_resources: {{ builtin: {{ table: "0x40000000{values.tobytes().hex()}" }} }} #-}}"""


@pytest.mark.parametrize("element", ["i1", "i4", "i8", "bf16"])
def test_they_are_spelled_unless_they_are_to_lie_apart(element: str) -> None:
    values = (np.arange(2000) % 7 == 3).astype(np.uint16 if element == "bf16" else np.uint8)
    Path("in.mlir").write_text(lookup(values, element))
    assert "dense_resource" not in command("opt", "in.mlir").stdout
    assert len(command("opt", "in.mlir", "--no-weights").stdout) < 400
    command("opt", "in.mlir", "--separate-weights", "-o", "out.mlir")
    assert np.array_equal(*np.load("out.mlir.npz").values(), values)
    for i in 9, 10:
        assert command("run", "out.mlir", f"i={i}").stdout == command("run", "in.mlir", f"i={i}").stdout


def test_the_archive_must_lie_beside_the_text() -> None:
    Path("in.mlir").write_text(lookup(np.arange(500, dtype=np.int32), "i32"))
    command("opt", "in.mlir", "--separate-weights", "-o", "out.mlir")
    text = Path("out.mlir").read_text()
    assert "give that by name" in command("run", "-", "i=0", input=text, status=1).stderr
    Path("out.mlir").write_text(text.replace('"out', '"../out'))
    assert "own folder" in command("run", "out.mlir", "i=0", status=1).stderr
    Path("out.mlir").write_text(text.replace("i32", "f32"))
    assert "is tensor<500xi32>, but is used as" in command("run", "out.mlir", "i=0", status=1).stderr
    Path("out.mlir.npz").unlink()
    assert "cannot take the weights" in command("run", "out.mlir", "i=0", status=1).stderr


def test_no_output_replaces_the_archive() -> None:
    Path("in.mlir").write_text(lookup(np.arange(500, dtype=np.int32), "i32"))
    command("opt", "in.mlir", "--separate-weights", "-o", "out.mlir")
    Path("out.mlir").rename("moved.mlir")
    archive = Path("out.mlir.npz").read_bytes()
    assert "is an input" in command("run", "moved.mlir", "i=0", "--out", "out.mlir.npz", status=1).stderr
    assert "'out.mlir.npz' is an input" in command("opt", "moved.mlir", "-o", "out.mlir", status=1).stderr
    assert Path("out.mlir.npz").read_bytes() == archive


def test_the_digits_of_a_large_text_are_not_kept() -> None:
    values = np.arange(1 << 18, dtype=np.int32)
    kernel = sair.compile(lookup(values, "i32"))
    pickled = pickle.dumps(kernel)
    assert len(pickled) < 1.1 * values.nbytes
    assert pickle.loads(pickled)(12345) == 12345
    with pytest.raises(sair.Error, match=r"<text>:3:.*\n.*tensor.extract %table"):
        kernel(-1)
