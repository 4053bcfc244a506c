"""Each program in judged/ prints what Debian's MLIR makes it print, in both engines and however it is written."""

import functools
import re
from pathlib import Path

import pytest
from harness import execute, sair

PROGRAMS = sorted((Path(__file__).parent / "judged").glob("*.mlir"))
TO_LLVM = [
    "--lower-vector-mask",
    "--one-shot-bufferize=bufferize-function-boundaries function-boundary-type-conversion=identity-layout-map",
    *("--convert-bufferization-to-memref", "--expand-realloc", "--convert-linalg-to-loops", "--scf-forall-to-for"),
    *("--affine-expand-index-ops", "--lower-affine", "--memref-expand"),
    *("--lower-vector-multi-reduction=lowering-strategy=inner-reduction", "--convert-vector-to-scf=full-unroll"),
    *("--convert-scf-to-cf", "--expand-strided-metadata", "--lower-affine", "--convert-vector-to-llvm"),
    *("--convert-math-to-llvm", "--convert-index-to-llvm", "--convert-arith-to-llvm", "--finalize-memref-to-llvm"),
    *("--convert-func-to-llvm", "--reconcile-unrealized-casts"),
]


@pytest.fixture(scope="module")
def printing(tmp_path_factory: pytest.TempPathFactory) -> Path:
    library = tmp_path_factory.mktemp("judged") / "libprinting.so"
    execute("cc", "-shared", "-fPIC", Path(__file__).with_name("printing.c"), "-o", library)
    return library


@functools.cache
def text_of(path: Path) -> str:
    """The program, after the passes that a first line `// mlir-opt: FLAGS` names."""
    passes = re.match(r"// mlir-opt:(.*)", path.read_text())
    return execute("mlir-opt-19", path, *passes[1].split()).stdout if passes else path.read_text()


@functools.cache
def verdict(path: Path, printing: Path) -> str:
    without_script = re.sub(r"(?s)\n  module attributes.*", "}", text_of(path))
    lowered = execute("mlir-opt-19", *TO_LLVM, input=without_script).stdout
    return execute("mlir-cpu-runner-19", "--entry-point-result=void", f"--shared-libs={printing}", input=lowered).stdout


@pytest.mark.parametrize("engine", ["jit", "interpreter"])
@pytest.mark.parametrize("form", ["custom", "generic", "reprinted"])
@pytest.mark.parametrize("path", PROGRAMS, ids=[path.stem for path in PROGRAMS])
def test_a_program_prints_what_mlir_makes_it_print(path: Path, form: str, engine: str, printing: Path) -> None:
    text = text_of(path)
    if form == "generic":
        text = execute("mlir-opt-19", "--mlir-print-op-generic", input=text).stdout
    if form == "reprinted":
        text = sair("opt", "-", input=text).stdout
    printed = sair("run", "-", "--entry", "main", "--engine", engine, "--verify-each", input=text).stdout
    assert printed and printed == verdict(path, printing)
