"""The wheel shares a process with PyTorch, Numba and ONNX Runtime, and so with their LLVM and their threads."""

import os
import sys
from pathlib import Path

import onnx
import pytest
from harness import ROOT, execute

# Each library is imported and used in turn, and then all are used again.
USES = {
    "sair": """
import sair
assert sair.__file__.startswith(os.environ["PYTHONPATH"])
assert np.allclose(sair.einsum("ij,jk", x, x), x @ x) and (sair.compile(model)(x) == -x).all()""",
    "torch": """
import torch
assert np.allclose(torch.from_numpy(x) @ torch.from_numpy(x), x @ x)""",
    "numba": """
import numba
assert np.allclose(numba.njit(lambda x: x * 2, parallel=True)(x), x * 2)""",
    "onnxruntime": """
import onnxruntime
assert (onnxruntime.InferenceSession(model).run(None, {"x": x})[0] == -x).all()""",
}
START = """
import os, numpy as np
x, model = np.arange(256 * 256, dtype=np.float32).reshape(256, 256) % 7, "negate.onnx"
"""
NEGATE = '<ir_version: 10, opset_import: ["" : 20]> negate (float[n, n] x) => (float[n, n] y) { y = Neg(x) }'

pytestmark = [pytest.mark.installs, pytest.mark.usefixtures("scratch")]


@pytest.fixture(scope="module")
def with_wheel(tmp_path_factory: pytest.TempPathFactory) -> dict[str, str]:
    """An environment in which Python finds the installed wheel, in place of the build."""
    dist, packages = tmp_path_factory.mktemp("dist"), tmp_path_factory.mktemp("packages")
    execute(sys.executable, "-B", ROOT / "tools/build_wheel.py", ROOT, ROOT / "build-manylinux", dist, timeout=900)
    environment = os.environ | {"PYTHONPATH": str(packages)}
    execute(sys.executable, "-m", "pip", "install", "--no-deps", "--target", packages, *dist.iterdir(), env=environment)
    return environment


@pytest.mark.parametrize("sair_is_first", [True, False], ids=["before", "after"])
@pytest.mark.parametrize("other", ["torch", "numba", "onnxruntime"])
def test_either_order_of_import_works(other: str, sair_is_first: bool, with_wheel: dict[str, str]) -> None:
    Path("negate.onnx").write_bytes(onnx.parser.parse_model(NEGATE).SerializeToString())
    order = ["sair", other] if sair_is_first else [other, "sair"]
    execute(sys.executable, "-c", START + "".join(USES[name] for name in order * 2), env=with_wheel)


def test_pytorch_finds_the_backend_of_the_wheel(with_wheel: dict[str, str]) -> None:
    script = """
import sys, torch
assert torch.compile(lambda x: x * 2, backend="sair")(torch.ones(3)).tolist() == [2, 2, 2]
print(sys.modules["sair"].__file__)"""
    done = execute(sys.executable, "-c", script, env=with_wheel)
    assert done.stdout.startswith(with_wheel["PYTHONPATH"]) and "leaves" not in done.stderr
