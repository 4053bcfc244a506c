"""The tests that are files: a program with its expectations, or a CMocka program. See docs/internals/testing.md."""

import re
import shlex
import zlib
from dataclasses import dataclass, field
from pathlib import Path

import pytest
from harness import BUILD, PRELOAD, ROOT, execute, sair

TESTS = ROOT / "tests"
CONFIGURATIONS = [["--verify-each"], ["--schedule", "naive"], ["--fp", "strict"], ["--threads", "1"]]
ENGINES = ["jit", "interpreter"]


def each_file(folder: str, *suffixes: str) -> pytest.MarkDecorator:
    paths = sorted(path for path in (TESTS / folder).rglob("*") if path.suffix in suffixes)
    return pytest.mark.parametrize("path", paths, ids=[str(path.relative_to(TESTS)) for path in paths])


@pytest.mark.unsampled
@each_file("errors", ".sair", ".mlir", ".ix")
def test_errors(path: Path) -> None:
    assert "expected-" in path.read_text(errors="replace"), "the file expects nothing"
    sair("opt", path, "--split-input-file", "--verify-diagnostics", *opt_flags(path))


@pytest.mark.unsampled
@each_file("rewrites", ".sair", ".mlir", ".ix")
def test_rewrites(path: Path, request: pytest.FixtureRequest) -> None:
    printed, expected = sair("opt", path, *opt_flags(path)).stdout, path.with_suffix(".out")
    if request.config.getoption("--update"):
        expected.write_text(printed)
    assert printed == expected.read_text()


def opt_flags(path: Path) -> list[str]:
    first_line = re.match(r"// opt:(.*)", path.read_text(errors="replace"))
    return shlex.split(first_line[1]) if first_line else []


@dataclass
class Step:
    command: str
    arguments: list[str]
    prints: list[str] = field(default_factory=list)
    fails: list[str] = field(default_factory=list)


def read_steps(path: Path) -> list[Step]:
    steps: list[Step] = []
    for word, text in re.findall(r"^\s*// (check|run|prints|fails):(.*)", path.read_text(), re.MULTILINE):
        if word in ("check", "run"):
            steps.append(Step(word, shlex.split(text)))
        else:
            (steps[-1].prints if word == "prints" else steps[-1].fails).append(text.strip())
    return steps


def run_step(path: Path, step: Step, engine: str) -> None:
    assert step.prints or step.fails, "a `run` line expects nothing"
    done = sair("run", path, "--engine", engine, *step.arguments, status=1 if step.fails else 0, cwd=path.parent)
    for text in step.prints:
        assert text in done.stdout, f"with the {engine}"
    for text in step.fails:
        assert text in done.stderr, f"with the {engine}"


def configurations(path: Path, number: int) -> list[list[str]]:
    """Under the sanitizers, a file's checks take turns with them."""
    if not PRELOAD:
        return CONFIGURATIONS
    return [CONFIGURATIONS[(zlib.crc32(path.name.encode()) + number) % len(CONFIGURATIONS)]]


@pytest.mark.unsampled
@each_file("programs", ".sair", ".mlir", ".ix")
def test_programs(path: Path) -> None:
    steps = read_steps(path)
    assert steps, "the file has no `check` or `run` line"
    for step in (step for step in steps if step.command == "run"):
        for engine in ENGINES:
            run_step(path, step, engine)
    for number, step in enumerate(step for step in steps if step.command == "check"):
        for flags in configurations(path, number):
            done = sair("check", path, *flags, *step.arguments, cwd=path.parent)
            assert "agrees" in done.stdout and "warning" not in done.stderr, flags


@pytest.mark.unsampled
@each_file("unit", ".c")
def test_unit(path: Path, tmp_path: Path) -> None:
    execute(BUILD / "unit" / path.stem, cwd=tmp_path)


@pytest.mark.unsampled
@pytest.mark.parametrize("name", sorted(path.stem for path in TESTS.glob("fuzz/*.c") if path.with_suffix("").exists()))
def test_kept_fuzzer_inputs(name: str) -> None:
    inputs = sorted((TESTS / "fuzz" / name).iterdir())
    assert execute(BUILD / "fuzz" / name, *inputs).stdout.count(f"/fuzz/{name}/") == len(inputs)
