"""The example networks, at small sizes, agree with NumPy."""

import sys
from pathlib import Path

import pytest
from harness import ROOT, execute, sair

MODELS = [
    ("resnet18", "--size 37 --width 6 --batch 2"),
    ("resnet18", "--size 37 --width 6 --layout nhwc"),
    ("transformer", "--tokens 19 --width 36 --heads 3"),
]


@pytest.mark.parametrize("engine", ["jit", "interpreter"])
@pytest.mark.parametrize(("name", "sizes"), MODELS)
def test_model_agrees_with_numpy(name: str, sizes: str, engine: str, tmp_path: Path) -> None:
    execute(sys.executable, ROOT / "examples" / "models" / f"{name}.py", tmp_path, *sizes.split())
    files = ["--inputs", f"{name}.inputs.npz", "--expect", f"{name}.expected.npz"]
    assert "agrees" in sair("check", f"{name}.mlir", "--engine", engine, *files, cwd=tmp_path).stdout
