"""What the automatic schedule chooses, where the shape of the loops is the point."""

import re
from pathlib import Path

import pytest
from harness import ROOT, sair

PROGRAMS = ROOT / "tests" / "programs"
MATMUL = "def f(A: f32[m, d], B: f32[d, n], C: f32[m, n]) {\n C[i, j] = sum[k](A[i, k] * B[k, j])\n}"


def schedule(source: str | Path, *arguments: str) -> str:
    """The scheduled program, for an AVX2 machine."""
    text = source.read_text() if isinstance(source, Path) else source
    done = sair("opt", "-", "--convert-linalg-to-sair", "--sair-auto-schedule", "--cpu=haswell", *arguments, input=text)
    assert not done.stderr
    return done.stdout


def matmul_sizes(m: int, n: int, k: int) -> list[str]:
    return [f"A=zeros:{m}x{k}", f"B=zeros:{k}x{n}", f"C=zeros:{m}x{n}"]


def test_a_large_product_packs_and_fills_the_registers():
    text = schedule(MATMUL, *matmul_sizes(960, 960, 512))
    rows, lanes = (max(map(int, re.findall(rf"{mark} = (\d+)", text))) for mark in ("unroll", "vectorize"))
    assert 10 <= rows * lanes // 8 <= 13
    assert '"packed' in text


def test_a_small_product_pays_for_neither_packing_nor_threads():
    text = schedule(MATMUL, *matmul_sizes(12, 24, 20), "--threads=all")
    assert '"packed' not in text
    assert "parallel" not in text


def test_unknown_sizes_get_a_version_that_packs_and_one_that_does_not():
    small, large = schedule(MATMUL).split("} else {")
    assert '"packed' not in small
    assert '"packed' in large


def test_the_order_of_dimensions_does_not_change_the_vector_axis():
    text = schedule(
        "def f(X: f32[m, n], R: f32[n], Y: f32[m, n]) {\n T[j, i] = exp(X[i, j] + R[j])\n Y[i, j] = T[j, i]\n}"
    )
    assert set(re.findall(r'name = "([a-z])[^"]*", vectorize', text)) == {"j"}


def test_a_row_of_a_softmax_is_all_that_is_stored():
    text = schedule(ROOT / "examples" / "softmax.ix")
    layouts = re.findall(r'-> \(([^>]*)\)>, name = "buffer', text)
    assert layouts == ["d0"]


def test_strict_rounding_keeps_a_sum_in_order():
    dot = "def f(X: f32[n]) -> f32 {\n t = sum[i](X[i])\n return t\n}"
    assert "vectorize" in schedule(dot)
    assert "vectorize" not in schedule(dot, "--fp=strict")


def test_a_cheap_temporary_is_never_allocated():
    assert "memref.alloc" not in schedule(PROGRAMS / "scheduler" / "inlined_stencil.ix")


def test_open_strides_get_a_contiguous_version():
    assert "strided<[80, 1]>" in schedule(PROGRAMS / "scheduler" / "open_strides.mlir")


@pytest.mark.parametrize("path", sorted((PROGRAMS / "kernels").glob("*.sair")), ids=lambda path: path.stem)
def test_a_schedule_parses_back_and_stays_as_it_is(path):
    once = schedule(path)
    iterators = re.findall("mapping_expr<.*?>", once)
    assert iterators
    assert re.findall("mapping_expr<.*?>", schedule(once)) == iterators


def test_two_outputs_of_one_temporary_share_a_loop():
    text = """def f(U: f32[n], V: f32[n]) {
      rate[i] = U[i] * V[i]
      du[i] = 1 - rate[i]
      dv[i] = 1 + rate[i]
      U[i] += du[i]
      V[i] += dv[i]
    }"""
    assert sair("explain", "-", "--cpu=haswell", "--threads=1", input=text).stdout.count("for i") == 1


def test_a_total_beside_a_row_reduction_stores_no_matrix():
    text = """def f(X: f64[n], F: f64[n]) -> f64 {
      T[i, j] = exp(X[i] * X[j])
      F[i] = sum[j](T[i, j] * X[j])
      return sum[i, j](T[i, j])
    }"""
    assert "[n, n]" not in sair("explain", "-", "--cpu=haswell", "n=2000", input=text).stdout


def test_a_range_that_starts_at_data_is_no_longer_than_its_array():
    text = """def f(W: index[n], X: i32[m], Y: i32[m]) {
      for k in 0..n {
        Y[c in W[k]..m] += X[c - W[k]]
      }
    }"""
    assert "parallel" not in schedule(text, "n=9", "m=2000", "--threads=2")
    assert "parallel" in schedule(text, "n=9", "m=2000000", "--threads=2")


def test_a_short_row_that_reads_ahead_is_buffered_in_registers():
    text = "def f(V: f64[n]) {\n V[i in 0..n - 1] = V[i + 1] - V[i]\n}"
    assert "static_range<16>" in schedule(text, "n=2000")
    assert "static_range<16>" not in schedule(text, "n=2000000")


def test_a_red_black_sweep_runs_in_lanes():
    text = "def f(V: f64[n], colour: index) {\n V[i in 1..n - 1] = i % 2 == colour ? V[i - 1] + V[i + 1] : V[i]\n}"
    assert "vectorize" in schedule(text)
