"""Stencils lose their borders in the middle of a row, windows are separated, and channels are stored together."""

import os
import random
import re
from typing import Any

import numpy as np
import pytest
from harness import sair as command
from loop_runs import optimized
from random_pixels import TYPES, elements

import sair

SEEDS = int(os.environ.get("SAIR_BORDERS", "8"))
SCHEDULE = ["--sair-auto-schedule", "--convert-sair-to-loop"]
SHAPES = [(0, 5), (1, 1), (2, 3), (6, 0), (3, 33), (9, 18), (11, 40), (2, 131), (1, 270)]


def tap(r: random.Random, array: str, row: str, column: str) -> str:
    """A read near a point, with any kind of border along each axis."""

    def inside(index: str, size: str) -> str:
        return r.choice(
            [
                f"clamp({index}, 0, {size} - 1)",
                f"mod({index}, {size})",
                f"({index} < 0 ? 0 : {index} >= {size} ? {size} - 1 : {index})",
                f"min(max({index}, 2), {size} - 1)",
            ]
        )

    if r.random() < 0.3:
        return f"({array}[{row}, {column}] else 3)"
    return f"{array}[{inside(row, 'h')}, {inside(column, 'w')}]"


def stencil(r: random.Random, array: str, name: str) -> str:
    column = r.choice(["x", "x", "x", "2 * x", "x / 2"])
    if r.random() < 0.5:
        down, across = r.choice([(3, 3), (5, 5), (1, 7), (4, 8)])
        ranges = f"r in -2..{down - 2}, c in -1..{across - 1}"
        return f"{r.choice(['sum', 'min', 'max'])}[{ranges}]({tap(r, array, 'y + r', f'{column} + c')})"
    taps = [tap(r, array, f"y + {r.randint(-2, 2)}", f"{column} + {r.randint(-4, 4)}") for _ in range(r.randint(1, 4))]
    return " + ".join(taps) + r.choice(["", f" + {name}(x == 0)", f" + {name}((x - y) % 4 == 0)"])


def pipeline(seed: int) -> tuple[str, str]:
    r = random.Random(seed)
    name = r.choice(["u8", "u8", "i16", "i32"])
    lines, source = [], "X"
    if r.random() < 0.4:
        lines, source = [f"T[y in 0..h, x in 0..w] = {stencil(r, 'X', name)}"], "T"
    for channel in r.choice([[0], [0], [0, 1, 2], [2, 0, 2]]):
        lines.append(f"Y[y, x, {channel}] {r.choice(['=', '=', '=', '+='])} {stencil(r, source, name)}")
    channels = 3 if lines[-1].startswith("Y[y, x, 2]") else 1
    text = f"def main(X: {name}[h, w], Y: {name}[h, w, {channels}]) {{\n" + "\n".join(lines) + "\n}"
    return text, name


@pytest.mark.parametrize("seed", range(SEEDS))
def test_a_random_stencil_keeps_its_results_at_any_size(seed: int) -> None:
    text, name = pipeline(seed)
    kernel = sair.compile(text, sizes={"h": 1000, "w": 2000}, threads=1 + seed % 2)
    reference = sair.compile(text, engine="interpreter")
    rng = np.random.default_rng(seed)
    for shape in SHAPES:
        X, Y = elements(rng, name, shape), elements(rng, name, (*shape, 3 if "w, 3]" in text else 1))
        assert np.array_equal(kernel(X, Y.copy()), reference(X, Y.copy())), f"{shape}\n{text}"


def vector_code(statements: str, output: str = "Y: u8[h, w]") -> str:
    return optimized(f"def main(X: u8[h, w], {output}) {{\n{statements}\n}}", "znver3", *SCHEDULE)


@pytest.mark.parametrize("column", ["clamp(x + c, 0, w - 1)", "mod(x + c, w)"])
def test_the_middle_of_a_row_needs_no_gather(column: str) -> None:
    code = vector_code(f"Y[y, x] = max[r in -1..2, c in -1..2](X[clamp(y + r, 0, h - 1), {column}])")
    assert "vector.load" in code
    assert "vector.gather" not in code


def test_channels_that_are_assigned_apart_are_stored_together() -> None:
    code = vector_code("Y[y, x, 0] = X[y, x]\nY[y, x, 1] = X[y, x] + 1\nY[y, x, 2] = X[y, x] / 2", "Y: u8[h, w, 3]")
    assert "vector.store" in code
    assert "vector.scatter" not in code


def test_an_enlarged_row_is_read_by_fixed_shuffles() -> None:
    code = vector_code("Y[y, x] = X[y, (x + 1) / 2]", "Y: u8[h, w]")
    assert re.search(r"vector.shuffle .* \[0, 1, 1, 2, 2,", code)


def test_a_checkerboard_needs_no_lanes_of_indices() -> None:
    assert "xindex>" not in vector_code("Y[y, x] = (x - y) % 2 == 0 ? X[y, x] : 0")


BOX = """def main(k: index, X: {T}[h, w], Y: {T}[h, w]) {{
  Y[y in k..h - k, x in k..w - k] = sum[r in -k..k + 1, c in -k..k + 1]({term})
}}"""


@pytest.mark.parametrize(
    ("name", "term", "fp", "is_separated"),
    [
        ("i32", "X[y + r, x + c]", "strict", True),
        ("f32", "X[y + r, x + c] * f32(c)", "relaxed", True),
        ("f32", "X[y + r, x + c]", "strict", False),
        ("i32", "X[y + r, x + c] * i32(r)", "relaxed", False),
        ("i32", "abs(X[y + r, x + c] - X[y, x])", "relaxed", False),
    ],
)
def test_a_window_is_separated_if_its_terms_only_slide(name: str, term: str, fp: Any, is_separated: bool) -> None:
    text = BOX.format(T=name, term=term)
    assert (
        "%across" in command("opt", "-", f"--fp={fp}", "--convert-linalg-to-sair", input=text).stdout
    ) == is_separated
    kernel, reference = sair.compile(text, fp=fp, sizes={"h": 500, "w": 500}), sair.compile(text, engine="interpreter")
    X = np.random.default_rng(0).integers(0, 100, (9, 37)).astype(TYPES[name])
    for k in (0, 2, 4, 5):
        assert np.array_equal(kernel(k, X), reference(k, X))


def test_a_row_that_a_remainder_only_shifts_is_read_in_vectors() -> None:
    text = """def main(A: u8[1024, 1024], B: u8[1032, 1032], M: i32[64, 64]) {
      cost[i in 0..64, j in 0..64, d in 0..81] = sum[y in 0..16, x in 0..16](
        abs(i32(A[16 * i + y, 16 * j + x]) - i32(B[16 * i + y + d / 9, 16 * j + x + d % 9])))
      M[i, j] = i32(argmin[d](cost[i, j, d]))
    }"""
    assert "vector.load %B" in optimized(text, "znver3", *SCHEDULE)
