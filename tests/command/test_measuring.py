"""What `sair tune --report` and `sair bench --profile` print. No test here depends on how long anything takes."""

import json
import re
import sys
from pathlib import Path

import pytest
from harness import COMMAND, ROOT, execute, sair

MATMUL = ROOT / "examples/matmul.ix"
SIZES = ["A=random:40x50", "B=random:50x60", "C=zeros:40x60"]
# Line 3 has no points, so no sample can fall in it.
STAGES = """def stages(X: f32[m, n], Y: f32[m, n], Z: f32[none], W: f32[n, n], P: f32[m, n]) {
  Y[i, j] = tanh(X[i, j])
  Z[z] = exp(Z[z])
  P[i, j] = sum[k](X[i, k] * W[k, j])
}"""
STAGE_SIZES = ["X=random:300x200", "Y=zeros:300x200", "Z=zeros:0", "W=random:200x200", "P=zeros:300x200"]

pytestmark = pytest.mark.usefixtures("scratch")


def test_a_report_compares_the_models_choice_with_the_best() -> None:
    text = sair("tune", MATMUL, *SIZES, "--report", "--budget=0.3").stdout
    rows = re.findall(r"^ +(\d+) +[\d.]+ \w+ +[\d.]+ \w+ +([\d.]+)$", text, re.MULTILINE)
    regret = re.search(r"^regret ([\d.]+):", text, re.MULTILINE)
    assert regret and len(rows) == len(text.splitlines()) - 2 and not list(Path().iterdir())
    assert rows[0][0] == "0" and float(rows[0][1]) == pytest.approx(float(regret[1]), abs=0.006)
    assert min(float(ratio) for _, ratio in rows) == 1


def test_a_program_with_decisions_has_one_candidate_and_no_estimate() -> None:
    sair("opt", MATMUL, *SIZES, "--sair-auto-schedule", "-o", "scheduled.sair")
    done = sair("tune", "scheduled.sair", *SIZES, "--report", "--budget=0.3", "-o", "-")
    assert re.fullmatch(r"candidate.*\n +0 +none .*\nregret 1.000: .*\ntried 1 schedule: .*\n", done.stderr)
    assert "loop_nest" in done.stdout


def test_the_regret_benchmark_draws_valid_kernels() -> None:
    words = ["--sair", COMMAND, "--draws=1", "--seed=5", "--budget=0", "pooling", "reduction", "stencil"]
    assert (
        "regret over 3 kernels: geometric mean 1.000"
        in execute(sys.executable, ROOT / "bench/regret.py", *words).stdout
    )


@pytest.mark.parametrize("threads", ["1", "2"])
def test_a_profile_divides_the_call_among_the_lines_that_ran(threads: str, tmp_path: Path) -> None:
    """The comments are partly in Latin-1, which must not reach the JSON."""
    text = STAGES.replace("\n", ' # "é€\udce9\n')
    (tmp_path / "stages.ix").write_text(text, "utf-8", "surrogateescape")
    printed = sair("bench", tmp_path / "stages.ix", *STAGE_SIZES, "--profile", "--json", "--threads", threads).stdout
    times = json.loads(printed)
    assert "\\u0022é€\\ufffd" in printed
    nests = times["nests"]
    assert sum(nest["share"] for nest in nests) == pytest.approx(1, rel=1e-4)
    assert sum(nest["seconds"] for nest in nests) == pytest.approx(times["median_seconds"], rel=1e-4)
    assert sum(nest["share"] for nest in nests if nest["line"] not in (0, 2, 4)) < 0.2  # An empty loop is entered too.
    assert any(nest["last_line"] == 4 for nest in nests)


def test_a_profile_shows_plain_loops_and_those_of_callees() -> None:
    text = """func.func private @roots(%X: memref<9999xf32>) {
      affine.for %i = 0 to 9999 {
        %x = affine.load %X[%i] : memref<9999xf32>
        %root = math.sqrt %x : f32
        affine.store %root, %X[%i] : memref<9999xf32>
      }
      return
    }
    func.func @main(%X: memref<9999xf32>) {
      affine.for %t = 0 to 50 { func.call @roots(%X) : (memref<9999xf32>) -> () }
      return
    }"""
    shown = sair("bench", "-", "X=zeros", "--profile", input=text).stdout
    assert re.search(r"^ *[\d.]+% +[\d.]+ \w+ +2-4 +X +affine.for", shown, re.MULTILINE)
    assert max(map(len, shown.splitlines())) <= 100


def test_a_loop_is_not_credited_with_the_array_of_its_neighbour() -> None:
    sizes = ["X=random:256x500", "Y=zeros:256x500"]
    printed = sair("bench", ROOT / "examples/softmax.ix", *sizes, "--profile", "--json", "--threads=1").stdout
    lines = {(nest["line"], nest["name"]) for nest in json.loads(printed)["nests"]}
    assert (4, "e") in lines and (3, "e") not in lines


def test_a_profile_needs_compiled_code() -> None:
    assert "interpreter" in sair("bench", MATMUL, *SIZES, "--profile", "--engine=interpreter", status=2).stderr
