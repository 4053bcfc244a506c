"""Includes go one way, so each folder can be read, and tested, without those above it."""

import re

import pytest
from harness import ROOT

SUPPORT = ["sair/support"]
OPS = [*SUPPORT, "sair/ops"]
IR = [*OPS, "sair/ir"]
INDEX = [*IR, "sair/index"]
DIALECTS = [*INDEX, "sair/dialects"]
CORE = [*DIALECTS, "sair/analysis"]
MAY_INCLUDE = {
    "include": [],
    "sair/support": SUPPORT,
    "sair/ops": OPS,
    "sair/ir": IR,
    "sair/index": INDEX,
    "sair/dialects": DIALECTS,
    "sair/analysis": CORE,
    "frontend": [*CORE, "frontend"],
    "lowering": [*CORE, "lowering"],
    "embedded": [*DIALECTS, "embedded"],
    "codegen": [*CORE, "embedded", "codegen", "llvm-c"],
    "runtime": [*CORE, "embedded", "runtime", "include", "llvm-c"],
    "api": [*CORE, "frontend", "lowering", "embedded", "codegen", "runtime", "api", "include"],
    "cli": ["cli", "include"],
    "python": ["python", "include"],
}


@pytest.mark.parametrize("folder", MAY_INCLUDE)
def test_a_folder_includes_only_those_below_it(folder: str) -> None:
    allowed = tuple(f"{other}/" for other in MAY_INCLUDE[folder])
    sources = sorted((ROOT / folder).rglob("*.[ch]"))
    assert sources
    strays = [
        f"{source.relative_to(ROOT)} includes {header}"
        for source in sources
        for header in re.findall(r'^#include (?:"|<(?=llvm))([^">]+)', source.read_text(), re.MULTILINE)
        if not header.startswith(allowed)
    ]
    assert not strays
