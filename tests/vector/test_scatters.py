"""Scatters keep their order in lanes, and updates keep their results and their accuracy in private copies."""

from typing import Any

import numpy as np
import pytest
from harness import sair as command

import sair

HISTOGRAM = """def main(B: i32[n], W: {T}[n], H: {T}[bins]) {{
  H[B[i]] {update} W[i]
}}"""


def decisions(text: str, *arguments: str) -> str:
    return command("opt", "-", "--sair-auto-schedule", *arguments, input=text).stdout


@pytest.mark.parametrize(("update", "fold"), [("+=", np.add), ("max=", np.maximum), ("-=", np.subtract)])
@pytest.mark.parametrize("size", [5, 100_003])
def test_points_that_meet_all_count(update: str, fold: Any, size: int) -> None:
    rng = np.random.default_rng(0)
    bins, weights, start = (rng.integers(0, 7, count, np.int32) for count in (size, size, 9))
    wanted = start.copy()
    fold.at(wanted, bins, weights)
    sair.compile(HISTOGRAM.format(T="i32", update=update))(bins, weights, start)
    assert np.array_equal(start, wanted)


def test_the_later_point_wins() -> None:
    bins, last = np.random.default_rng(0).integers(0, 300, 1003, np.int32), np.full(300, -1, np.int32)
    sair.compile(HISTOGRAM.format(T="i32", update="="))(bins, np.arange(1003, dtype=np.int32), last)
    assert last.tolist() == [max(np.flatnonzero(bins == b), default=-1) for b in range(300)]


def test_a_long_histogram_is_accurate_and_the_same_on_any_threads() -> None:
    bins, weights = np.arange(3_000_000, dtype=np.int32) % 2, np.full(3_000_000, 0.1, np.float32)
    totals = [np.zeros(2, np.float32) for _ in range(2)]
    for threads, total in zip((2, 3), totals, strict=True):
        sair.compile(HISTOGRAM.format(T="f32", update="+="), threads=threads)(bins, weights, total)
    assert np.array_equal(*totals)
    assert np.allclose(totals[0], 150_000, rtol=1e-6)


def test_the_interpreter_holds_a_histogram_to_that() -> None:
    arguments = ["B=random:400000:0..2", "W=random:400000:5..6", "H=zeros:2", "--rtol=1e-6"]
    command("check", "-", *arguments, input=HISTOGRAM.format(T="f32", update="+="))


def test_strict_floats_add_in_order() -> None:
    rng = np.random.default_rng(0)
    bins, weights = rng.integers(0, 3, 100_003, np.int32), rng.random(100_003, np.float32)
    total, wanted = np.zeros(3, np.float32), np.zeros(3, np.float32)
    np.add.at(wanted, bins, weights)
    sair.compile(HISTOGRAM.format(T="f32", update="+="), fp="strict")(bins, weights, total)
    assert np.array_equal(total, wanted)


def test_only_an_array_that_is_small_beside_its_updates_is_copied() -> None:
    text, points = HISTOGRAM.format(T="i32", update="+="), ["B=zeros:1000000", "W=zeros:1000000"]
    assert "parallel, private" in decisions(text, *points, "H=zeros:100")
    assert "private" not in decisions(text, *points, "H=zeros:5000000")


def test_a_bin_outside_is_a_fault_that_names_it() -> None:
    bins = np.zeros(100_000, np.int32)
    bins[77_777] = 41
    with pytest.raises(sair.Error, match="H has 40 elements, but is indexed at 41"):
        sair.compile(HISTOGRAM.format(T="i32", update="+="))(bins, bins, np.zeros(40, np.int32))


def test_scatters_over_the_same_points_share_their_loop_and_their_index() -> None:
    text = """def main(X: f32[n], Count: i32[bins], Most: f32[bins]) {
      bin[i] = clamp(index(X[i] * 8), 0, bins - 1)
      Count[bin[i]] += 1
      Most[bin[i]] max= X[i]
    }"""
    arguments = ["X=random:5003:-1..3", "Count=zeros:16", "Most=zeros:16"]
    assert "buffer" not in command("explain", "-", *arguments, input=text).stdout
    command("check", "-", *arguments, input=text)


@pytest.mark.parametrize("size", [3, 8, 16, 77, 4096])
def test_updates_that_trail_their_slow_lanes_are_all_made(size: int) -> None:
    text = """def main(X: f64[m, n], Mean: f64[bins], Last: i32[bins]) {
      root[i, j] = sqrt(abs(X[i, j])) / 0.1
      bin[i, j] = min(index(root[i, j]), bins - 1)
      count[b in 0..bins] = 1.0
      Last[b] = -1
      count[bin[i, j]] += root[i, j]
      Last[bin[i, j]] = i32(i * n + j)
      Mean[b] = count[b]
    }"""
    arguments = [f"X=random:3x{size}", "Mean=zeros:9", "Last=zeros:9"]
    assert "buffer bin" not in command("explain", "-", *arguments, input=text).stdout
    command("check", "-", *arguments, input=text)
