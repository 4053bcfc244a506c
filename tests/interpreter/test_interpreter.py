"""What only the interpreter does. Each function of faults.sair has undefined behaviour, and marks the op to blame."""

import re
from pathlib import Path

import pytest
from harness import sair

PROGRAM = Path(__file__).with_name("faults.sair")


def expected_faults() -> list[tuple[str, int, str]]:
    faults, function = [], ""
    for number, line in enumerate(PROGRAM.read_text().splitlines(), 1):
        if header := re.match(r"func\.func @(\w+)", line):
            function = header[1]
        if marker := re.search(r"// fault: (.*)", line):
            faults.append((function, number + 1, marker[1]))
    return faults


@pytest.mark.parametrize(("function", "line", "text"), expected_faults())
def test_fault(function: str, line: int, text: str) -> None:
    message = sair("run", PROGRAM, "--engine", "interpreter", "--entry", function, status=1).stderr.splitlines()[0]
    assert f"faults.sair:{line}:" in message
    assert text in message
