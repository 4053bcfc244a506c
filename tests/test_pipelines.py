"""Which pipelines are chosen. Each is scheduled for large arrays, and then checked on small and awkward ones."""

import re
from pathlib import Path

import pytest
from harness import ROOT, sair

pytestmark = pytest.mark.usefixtures("scratch")

SMOOTH = (ROOT / "tests/programs/pipelines/smooth.ix").read_text()
CHAIN = (ROOT / "tests/programs/pipelines/chain.ix").read_text()
FOLDED = """def f(X: f32[m, n], Y: f32[m - 1, n]) {
  T[y, x] = {}
  Y[y, x] = T[y, x] + T[y + 1, x]
}"""


def schedule(text: str, *arguments: str) -> str:
    passes = ["--convert-linalg-to-sair", "--sair-auto-schedule", "--cpu=haswell"]
    return sair("opt", "-", *passes, *arguments, input=text).stdout


def check(text: str, scheduled: str, *arguments: str) -> None:
    Path("scheduled.sair").write_text(scheduled)
    sair("run", "-", *arguments, "--engine=interpreter", "--out=wanted.npz", input=text)
    sair("check", "scheduled.sair", *arguments, "--threads=3", "--expect=wanted.npz")


def windows(scheduled: str) -> list[int]:
    return [int(rows) for rows in re.findall(r"sair.window = array<i64: (\d+)", scheduled)]


@pytest.mark.parametrize("threads", [1, 4])
def test_a_time_loop_is_skewed_and_its_threads_follow_each_other(threads: int) -> None:
    scheduled = schedule(SMOOTH, "steps=100", "A=zeros:2000x500", f"--threads={threads}")
    decisions = re.findall(r"sair.pipeline = \{(.*?)\}", scheduled)
    assert decisions
    assert all("skew" in each and ("parallel" in each) == (threads > 1) for each in decisions)
    assert max(windows(scheduled)) <= 8
    check(SMOOTH, scheduled, "steps=37", "A=random:71x19")


@pytest.mark.parametrize("threads", [1, 4])
def test_a_chain_of_stencils_keeps_a_few_rows_and_threads_take_strips(threads: int) -> None:
    scheduled = schedule(CHAIN, "X=zeros:2000x2000", "Y=zeros:2000x2000", f"--threads={threads}")
    assert len(windows(scheduled)) == scheduled.count("memref.alloc") > 0
    assert ("overlap" in scheduled) == (threads > 1)
    check(CHAIN, scheduled, "X=random:523x21", "Y=zeros:523x21")


def test_arrays_that_fit_the_cache_take_no_pipeline() -> None:
    assert "sair.pipeline" not in schedule(SMOOTH, "steps=100", "A=zeros:40x40", "--threads=1")


@pytest.mark.parametrize(("formula", "is_stored"), [("2 * X[y, x]", False), ("erf(exp(X[y, x]))", True)])
def test_only_a_cheap_temporary_is_computed_again(formula: str, is_stored: bool) -> None:
    scheduled = schedule(FOLDED.replace("{}", formula), "X=zeros:2000x2000", "Y=zeros:1999x2000", "--threads=1")
    assert ("memref.alloc" in scheduled) == is_stored


def test_a_short_table_of_weights_leaves_no_reduction() -> None:
    text = "def f(X: f32[n], Y: f32[n - 2]) {\n w = [0.25, 0.5, 0.25]\n Y[i] = sum[r](w[r] * X[i + r])\n}"
    assert "map_reduce" not in schedule(text)


RELAX = """def f(U: {T}[m, n], R: {T}[m, n]) -> {T} {{
  U[i in 1..m - 1, j in 1..n - 1] += R[i, j]
  R[i in 1..m - 1, j in 1..n - 1] = U[i - 1, j] + U[i + 1, j] - U[i, j - 1] - U[i, j + 1]
  return {fold}[i in 1..m - 1, j in 1..n - 1](abs(R[i, j]))
}}"""
ROUGHNESS = """def f(X: f64[m, n]) -> f64 {
  T[y, x] = erf(exp(X[y, x]))
  return sum[y in 0..m - 1, x](abs(T[y + 1, x] - T[y, x]))
}"""


@pytest.mark.parametrize(("fold", "element"), [("max", "f64"), ("sum", "f32"), ("sum", "i32")])
def test_a_reduction_to_a_scalar_is_a_stage(fold: str, element: str) -> None:
    text, large = RELAX.format(fold=fold, T=element), ["U=zeros:1000x1000", "R=zeros:1000x1000", "--threads=1"]
    scheduled = schedule(text, *large)
    assert scheduled.count("sair.pipeline") == 2
    assert ("sair.pipeline" in schedule(text, *large, "--fp=strict")) == (element == "i32")
    for shape in ["23x37", "2x9", "9x2"]:
        check(text, scheduled, f"U=random:{shape}", f"R=random:{shape}")


def test_strips_share_a_reduction_over_a_window() -> None:
    scheduled = schedule(ROUGHNESS, "X=zeros:2000x2000", "--threads=4")
    assert windows(scheduled)
    assert "overlap" in scheduled
    check(ROUGHNESS, scheduled, "X=random:523x21")


def test_a_reduction_that_the_next_statement_needs_ends_its_pipeline() -> None:
    text = RELAX.format(fold="max", T="f64").replace("return", "top =")[:-1] + " U[i, j] /= 1 + top\n return top\n}"
    scheduled = schedule(text, "U=zeros:1000x1000", "R=zeros:1000x1000", "--threads=1")
    assert scheduled.count("sair.pipeline") == 2
    check(text, scheduled, "U=random:23x37", "R=random:23x37")
