"""Each test starts with nothing compiled, and fails if it leaves to PyTorch what it does not name."""

import re
from collections.abc import Iterator

import pytest
import torch
from sair._torch import kernels


@pytest.fixture(autouse=True)
def fresh() -> None:
    torch._dynamo.reset()
    torch.manual_seed(0)
    torch.set_num_threads(1)


@pytest.fixture(autouse=True)
def left(caplog: pytest.LogCaptureFixture) -> Iterator[list[str]]:
    """A test adds a pattern for each line that it expects in the log."""
    patterns: list[str] = []
    yield patterns
    lines = [record.getMessage() for record in caplog.get_records("call") if record.name == "sair.torch"]
    assert len(lines) == len(patterns) and all(map(re.search, patterns, lines)), "\n".join(lines)


@pytest.fixture
def compiled(monkeypatch: pytest.MonkeyPatch) -> list:
    """The kernels that are compiled during the test."""
    found, compile = [], kernels.compile
    monkeypatch.setattr(kernels, "compile", lambda *a, **k: found.append(compile(*a, **k)) or found[-1])
    return found
