"""MLIR text as a whole: it prints and reads back, stock MLIR agrees on it, and long files need no stack."""

from pathlib import Path

import numpy as np
import pytest
from harness import ROOT, execute, sair

GENERIC = "--mlir-print-op-generic"
PROGRAMS = ROOT / "tests" / "programs"
EVERY_FORM = Path(__file__).with_name("every_form.mlir")
SAMPLES = [EVERY_FORM, *sorted(path for path in PROGRAMS.rglob("*") if path.suffix in (".sair", ".mlir", ".ix"))]


def opt(text: str, *flags: str) -> str:
    return sair("opt", "-", *flags, input=text).stdout


@pytest.mark.parametrize("path", SAMPLES[::4], ids=lambda path: path.name)
def test_both_forms_read_back(path: Path) -> None:
    custom = opt(path.read_text())
    assert opt(opt(custom, GENERIC)) == custom


@pytest.mark.parametrize("flags", [[], [GENERIC]], ids=["custom", "generic"])
def test_stock_mlir_reads_what_we_print_and_we_read_what_it_prints(flags: list[str]) -> None:
    theirs = execute("mlir-opt-19", EVERY_FORM).stdout
    ours = opt(execute("mlir-opt-19", EVERY_FORM, *flags).stdout, *flags)
    assert execute("mlir-opt-19", input=ours).stdout == theirs


@pytest.mark.parametrize(("kind", "bits"), [("f16", 16), ("bf16", 16), ("f32", 32), ("f64", 64)])
def test_floats_keep_their_bits(kind: str, bits: int) -> None:
    patterns = np.random.default_rng(0).integers(0, 2**bits, 2000, np.uint64)
    text = f"module attributes {{test.all = [{', '.join(f'0x{pattern:X} : {kind}' for pattern in patterns)}]}} {{}}"
    assert execute("mlir-opt-19", input=opt(text)).stdout == execute("mlir-opt-19", input=text).stdout


@pytest.mark.parametrize("path", [EVERY_FORM, PROGRAMS / "notation" / "edit_distance.ix"], ids=lambda path: path.suffix)
@pytest.mark.parametrize("newline", ["\r\n", "\r"], ids=["crlf", "cr"])
def test_a_file_saved_on_another_system(path: Path, newline: str, tmp_path: Path) -> None:
    saved = tmp_path / path.name
    saved.write_text(path.read_text().replace("  ", "\t").rstrip(), encoding="utf-8-sig", newline=newline)
    assert sair("opt", saved).stdout == sair("opt", path).stdout
    saved.write_text(path.read_text(), encoding="utf-16")
    assert "save the file as UTF-8" in sair("opt", saved, status=1).stderr


def test_long_chains_need_no_stack() -> None:
    count = 30_000
    blocks = "".join(f"^b{i}:\ncf.cond_br %c, ^b{i + 1}, ^b{count}\n" for i in range(count))
    copies = "".join(f"%v{i} = sair.copy %v{i + 1} : !sair.value<(), i1>\n" for i in range(count))
    program = f"sair.program {{\n{copies}%v{count} = sair.from_scalar %c : !sair.value<(), i1>\nsair.exit\n}}"
    printed = opt(f"func.func @f(%c: i1) {{\ncf.br ^b0\n{blocks}^b{count}:\n{program}\nreturn\n}}")
    assert printed.count("sair.copy") == printed.count("cf.cond_br") == count
