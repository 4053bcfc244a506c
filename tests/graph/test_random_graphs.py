"""What becomes of a graph computes what the interpreter makes of its text."""

import random

import numpy as np
import pytest
from harness import sair as command
from random_graphs import Writer

import sair


def assert_agrees(writer: Writer, text: str, kernel: sair.Kernel, seed: int) -> None:
    reference, rng = sair.compile(text, engine="interpreter"), np.random.default_rng(seed)
    for m, n in [(3, 4), (random.Random(seed).choice([0, 1, 5]), 2)]:
        arrays = [rng.integers(-99, 99, shape, dtype=np.int32) for shape in writer.shapes(m=m, n=n)]
        for result, expected in zip(kernel(m, n, *arrays), reference(m, n, *arrays), strict=True):
            np.testing.assert_array_equal(result, expected)


@pytest.mark.sampled
@pytest.mark.parametrize("seed", range(30))
def test_the_imported_text_agrees(seed: int) -> None:
    writer = Writer(seed)
    text = writer.function()
    imported = command("opt", "-", "--convert-linalg-to-sair", input=text).stdout
    assert_agrees(writer, text, sair.compile(imported, engine="interpreter"), seed)


@pytest.mark.sampled
@pytest.mark.parametrize("seed", range(30, 39))
def test_the_compiled_code_agrees(seed: int) -> None:
    writer = Writer(seed)
    text = writer.function()
    assert_agrees(writer, text, sair.compile(text, sizes={"m": 3, "n": 4}), seed)
