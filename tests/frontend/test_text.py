"""MLIR text as a whole: it prints and reads back, stock MLIR agrees on it, and long files need no stack."""

import re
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


def test_a_message_quotes_its_line_whatever_ends_it() -> None:
    for newline in ("\n", "\r\n", "\r"):
        assert "\n  wrong\n  ^" in sair("opt", "-", input=f"module {{{newline}  wrong{newline}}}", status=1).stderr


def test_colour_codes_are_named() -> None:
    assert "found a terminal's colour code" in sair("opt", "-", input="\033[1mmodule {}", status=1).stderr


def test_a_file_of_another_format_is_named(tmp_path: Path) -> None:
    execute("mlir-opt-19", EVERY_FORM, "--emit-bytecode", "-o", tmp_path / "a.mlirbc")
    np.save(tmp_path / "a.npy", 0)
    np.savez(tmp_path / "a.npz", a=0)
    (tmp_path / "a.ix").write_text("def f() {}", encoding="utf-16-le")
    for name, cause in {"mlirbc": "MLIR bytecode", "npy": "a NumPy array", "npz": "a NumPy or", "ix": "UTF-16"}.items():
        assert f"error: this is {cause}" in sair("run", tmp_path / f"a.{name}", status=1).stderr


@pytest.mark.parametrize("name", ["switches", "parallel_reductions", "left_by_passes", "affine_dependences"])
def test_how_stock_mlir_prints_a_program_makes_no_difference(name: str) -> None:
    styles = ([], [GENERIC], ["--mlir-print-debuginfo"])
    read = [opt(execute("mlir-opt-19", PROGRAMS / "import" / f"{name}.mlir", *flags).stdout) for flags in styles]
    assert len({re.sub(r"%[\w#:-]+", "%", text) for text in read}) == 1


def test_resources_may_follow_any_op() -> None:
    text = "ml_program.global @g(dense_resource<r> : tensor<i8>) : tensor<i8>"
    assert "dense<5>" in opt(text + '{-# dialect_resources: { builtin: { r: "0x0100000005" } } #-}')


def test_long_chains_need_no_stack() -> None:
    count = 30_000
    blocks = "".join(f"^b{i}:\ncf.cond_br %c, ^b{i + 1}, ^b{count}\n" for i in range(count))
    copies = "".join(f"%v{i} = sair.copy %v{i + 1} : !sair.value<(), i1>\n" for i in range(count))
    program = f"sair.program {{\n{copies}%v{count} = sair.from_scalar %c : !sair.value<(), i1>\nsair.exit\n}}"
    printed = opt(f"func.func @f(%c: i1) {{\ncf.br ^b0\n{blocks}^b{count}:\n{program}\nreturn\n}}")
    assert printed.count("sair.copy") == printed.count("cf.cond_br") == count
