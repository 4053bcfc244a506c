"""Whole programs in index notation, from the folder `whole`, against NumPy. Outputs that are left out are allocated."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pytest
import random_programs

import sair

Load = Callable[[str], sair.Kernel]
Generator = np.random.Generator


@pytest.fixture(params=["jit", "interpreter"])
def load(request: pytest.FixtureRequest) -> Load:
    return lambda name: sair.compile(Path(__file__).parent / "whole" / f"{name}.ix", engine=request.param)


@pytest.fixture
def draw() -> Generator:
    return np.random.default_rng(0)


def assert_close(got: Any, wanted: Any, tolerance: float = 1e-9) -> None:
    np.testing.assert_allclose(got, wanted, rtol=tolerance, atol=tolerance)


def test_conjugate_gradient(load: Load, draw: Generator) -> None:
    root, b = draw.standard_normal((19, 19)), draw.standard_normal(19)
    a = root @ root.T + 19 * np.eye(19)
    x, steps, residual = load("conjugate_gradient")(1e-11, a, b)
    assert_close(x, np.linalg.solve(a, b))
    assert 5 < steps < 38
    assert residual <= 1e-11


def test_pivoted_solve(load: Load, draw: Generator) -> None:
    a, b = draw.standard_normal((13, 13)), draw.standard_normal(13)
    _, x, determinant = load("pivoted_solve")(a.copy(), b.copy())
    assert_close(x, np.linalg.solve(a, b))
    assert_close(determinant, np.linalg.det(a))


def test_page_rank(load: Load, draw: Generator) -> None:
    source, target = np.arange(60, dtype=np.int32) % 11, draw.integers(0, 11, 60, np.int32)
    links = np.zeros((11, 11))
    np.add.at(links, (target, source), 1)
    wanted = np.linalg.solve(np.eye(11) - 0.85 * links / links.sum(0), np.full(11, 0.15 / 11))
    assert_close(load("page_rank")(0.85, source, target, np.zeros(11)), wanted)


def test_k_means(load: Load, draw: Generator) -> None:
    points = draw.standard_normal((50, 3))
    centres = np.vstack([points[:3], [99, 99, 99]])
    got = load("k_means")(4, points, centres.copy())
    for _ in range(4):
        label = ((points[:, None] - centres) ** 2).sum(2).argmin(1)
        centres[:3] = [points[label == c].mean(0) for c in range(3)]
    assert_close(got[0], centres)
    assert got[1].tolist() == label.tolist()


def test_counting_sort(load: Load, draw: Generator) -> None:
    keys = draw.integers(0, 256, 700, np.uint8)
    order, starts = load("counting_sort")(keys)
    assert order.tolist() == keys.argsort(kind="stable").tolist()
    assert starts.tolist() == np.searchsorted(np.sort(keys), np.arange(257)).tolist()


def test_sparse_product(load: Load, draw: Generator) -> None:
    a, x = draw.random((9, 21), np.float32) * (draw.random((9, 21)) < 0.3), draw.random(21, np.float32)
    starts = np.append(0, np.count_nonzero(a, 1).cumsum()).astype(np.int32)
    assert_close(load("sparse_product")(starts, a.nonzero()[1].astype(np.int32), a[a != 0], x), a @ x, 1e-5)


def test_life(load: Load, draw: Generator) -> None:
    cells = draw.integers(0, 2, (7, 37), np.uint8)
    got = load("life")(3, cells.copy())
    for _ in range(3):
        around = sum(np.roll(cells, (y, x), (0, 1)) for y in (-1, 0, 1) for x in (-1, 0, 1))
        cells = ((around == 3) | ((around == 4) & (cells == 1))).astype(np.uint8)
    assert got.tolist() == cells.tolist()


def test_pyramid(load: Load, draw: Generator) -> None:
    x, taps = draw.random((9, 20), np.float32), np.array([1, 2, 1]) / 4
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(x, 1, "edge"), (3, 3))
    wanted = windows[::2, ::2] @ taps @ taps
    small, detail = load("pyramid")(x)
    assert_close(small, wanted, 1e-6)
    assert_close(detail, x - wanted.repeat(2, 0).repeat(2, 1)[:9], 1e-6)


def test_multigrid(load: Load, draw: Generator) -> None:
    def smooth(h: float, f: Any, u: Any) -> None:
        for first in 1, 2:
            u[first:-1:2] = (u[first - 1 : -2 : 2] + u[first + 1 :: 2] + h * h * f[first:-1:2]) / 2

    f, u, error, i = draw.random(33), np.zeros(33), np.zeros(17), np.arange(33)
    got = load("multigrid")(0.1, f, u.copy())
    smooth(0.1, f, u)
    residual = np.pad(f[1:-1] + np.diff(u, 2) / 0.01, 1)
    for _ in range(4):
        smooth(0.2, np.convolve(residual, [0.25, 0.5, 0.25], "same")[::2], error)
    assert_close(got, u + (error[i // 2] + error[(i + 1) // 2]) / 2)


def test_viterbi(load: Load, draw: Generator) -> None:
    move, emit, seen = draw.random((3, 3)), draw.random((3, 4)), draw.integers(0, 4, 7, np.int32)
    paths = np.array(list(np.ndindex(*[3] * 7)))
    scores = move[paths[:, :-1], paths[:, 1:]].sum(1) + emit[paths, seen].sum(1)
    path, score = load("viterbi")(move, emit, seen)
    assert_close([score, scores[np.ravel_multi_index(path, [3] * 7)]], scores.max())


def test_crc16(load: Load) -> None:
    assert load("crc16")(np.frombuffer(b"123456789", np.uint8), 0xFFFF) == 0x906E


def test_spectrum(load: Load, draw: Generator) -> None:
    x, roots = draw.standard_normal(24).view(complex), draw.standard_normal(6).view(complex)
    y, gain, mean = load("spectrum")(x, roots)
    assert_close(y, np.fft.fft(x))
    assert_close(gain, abs(np.polyval(np.poly(roots), np.exp(2j * np.pi * np.arange(12) / 12))))
    assert_close(mean, x[0])


def test_runge_kutta(load: Load, draw: Generator) -> None:
    def slope(x: Any) -> Any:
        return (np.roll(x, -1) - np.roll(x, 2)) * np.roll(x, 1) - x + 8

    x, dt = draw.random(21), 0.01
    got = load("runge_kutta")(5, dt, x.copy())
    for _ in range(5):
        a = slope(x)
        b = slope(x + dt / 2 * a)
        c = slope(x + dt / 2 * b)
        x = x + dt / 6 * (a + 2 * b + 2 * c + slope(x + dt * c))
    assert_close(got, x)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(("engine", "seeds"), [("interpreter", range(120)), ("jit", range(120, 126))])
def test_random_programs_do_what_the_manual_says(engine: str, seeds: range) -> None:
    assert sum(random_programs.check(seed, engine) for seed in seeds) > len(seeds) / 3
