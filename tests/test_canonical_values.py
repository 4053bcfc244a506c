"""The programs whose rewritten text tests/rewrites/canonical pins down also keep their values."""

from pathlib import Path

import pytest
from harness import ROOT, sair


@pytest.mark.parametrize(
    ("name", "arguments", "values"),
    [
        ("aliases", "--entry sequential_dimension_stays x=1 y=2", ["2"]),
        ("aliases", "--entry chains_that_may_be_empty_stay x=7 n=0", ["7", "7"]),
        ("maps", "--entry trimmed x=3", ["9", "9"]),
    ],
)
@pytest.mark.parametrize("engine", ["jit", "interpreter"])
def test_canonical_form_has_the_right_values(
    name: str, arguments: str, values: list[str], engine: str, tmp_path: Path
) -> None:
    rewritten = tmp_path / "rewritten.sair"
    rewritten.write_text(sair("opt", ROOT / f"tests/rewrites/canonical/{name}.sair", "--canonicalize").stdout)
    printed = sair("run", rewritten, "--engine", engine, *arguments.split()).stdout
    assert [float(line.split(" = ")[1]) for line in printed.splitlines()] == [float(value) for value in values]
