"""`sair.einsum` against `numpy.einsum`. Elements are small whole numbers, so every order of summing is exact."""

from typing import Any

import numpy as np
import numpy.typing as npt
import pytest
from numpy.testing import assert_array_equal

import sair

LETTERS = "abcdeZ"
DTYPES = ["f4", "f4", "f8", "f8", "i8", "i4", "u1", "?", "c16"]
MATRIX = np.arange(6.0).reshape(2, 3)


def random_array(rng: np.random.Generator, shape: list[int], dtype: str) -> npt.NDArray[Any]:
    order = rng.permutation(len(shape)) if rng.random() < 0.3 else np.arange(len(shape))
    values = rng.integers(-1, 3, [shape[axis] for axis in order])
    array = np.asarray(values + 1j * rng.integers(-1, 2, values.shape) if dtype == "c16" else values).astype(dtype)
    array = array.transpose(np.argsort(order))
    return array[::-1] if shape and rng.random() < 0.1 else array


def random_expression(rng: np.random.Generator) -> tuple[str, list[npt.NDArray[Any]]]:
    sizes = dict(zip(LETTERS, rng.permutation([*rng.choice([1, 2, 3, 5], 4), 7, rng.integers(0, 70)]), strict=True))
    hidden = list(rng.integers(1, 4, rng.integers(0, 3)))
    dtype, terms, operands = rng.choice(DTYPES), [], []
    for _ in range(rng.choice([1, 2, 2, 2, 3, 4])):
        letters = "".join(rng.choice(list(LETTERS), rng.integers(0, 4)))
        broadcast = rng.choice(list(LETTERS)) if rng.random() < 0.2 else None
        shape = [1 if letter == broadcast else sizes[letter] for letter in letters]
        if rng.random() < 0.2:
            place = rng.integers(0, len(letters) + 1)
            letters = f"{letters[:place]}...{letters[place:]}"
            shape[place:place] = [size if rng.random() < 0.8 else 1 for size in hidden[rng.integers(0, 2) :]]
        terms.append(letters)
        operands.append(random_array(rng, shape, dtype if rng.random() < 0.9 else "i1"))
    subscripts = ",".join(terms)
    if rng.random() < 0.7:
        kept = [letter for letter in LETTERS if letter in subscripts and rng.random() < 0.5]
        subscripts += "->" + "".join(rng.permutation(kept + ["..."] * ("..." in subscripts)))
    return subscripts, operands


@pytest.mark.parametrize("seed", range(10))
def test_a_hundred_random_expressions_agree_with_numpy(seed: int) -> None:
    rng = np.random.default_rng(seed)
    for _ in range(100):
        subscripts, operands = random_expression(rng)
        story = f"{subscripts} of {[(operand.shape, operand.dtype.name) for operand in operands]}"
        assert_array_equal(sair.einsum(subscripts, *operands), np.einsum(subscripts, *operands), story, strict=True)


def test_a_chain_is_contracted_in_a_good_order() -> None:
    """In one loop nest, this would take 10¹⁸ steps."""
    matrix = np.eye(1000)
    assert sair.einsum("ab,bc,cd,de,ef,f->a", *[matrix] * 5, np.ones(1000)).tolist() == [1] * 1000


def test_like_shapes_share_a_kernel(monkeypatch: pytest.MonkeyPatch) -> None:
    sair.einsum("ij,j->i", np.ones((100, 200)), np.ones(200))
    monkeypatch.delattr(sair._kernel, "compile")
    assert sair.einsum("ab,b", np.ones((101, 202)), np.ones(202)).tolist() == [202] * 101


def test_sublists_lists_halves_out_and_dtype_work() -> None:
    assert_array_equal(sair.einsum(MATRIX, [..., 1], MATRIX, [0, 1], [0, ...]), MATRIX @ MATRIX.T)
    assert sair.einsum("i, i", [1, 2], [3, 4]) == 11
    assert_array_equal(sair.einsum("i->", np.ones(3000, np.float16)), np.float16(3000), strict=True)
    assert sair.einsum("i->", np.full(3, 100, np.int8), dtype=np.int32) == 300
    out = np.zeros((3, 2))
    assert sair.einsum("ij->ji", MATRIX, out=out) is out
    assert_array_equal(out, MATRIX.T)


@pytest.mark.parametrize(
    ("subscripts", "count"),
    [("i", 1), ("ijk", 1), ("ij,jk", 1), ("ij,jk", 2), ("ii", 1), ("i1", 1), ("ij->k", 1), ("ij->ii", 1), ("...->", 1)],
)
def test_what_numpy_refuses_is_refused(subscripts: str, count: int) -> None:
    with pytest.raises(ValueError):
        np.einsum(subscripts, *[MATRIX] * count)
    with pytest.raises(sair.Error, match="einsum: "):
        sair.einsum(subscripts, *[MATRIX] * count)


@pytest.mark.parametrize("dtype", [np.float32, np.int32, bool])
def test_casting_and_order_are_numpys(dtype: Any) -> None:
    values = np.array([[1.5, -1.5], [2.5, 0.0]])
    options: dict[str, Any] = {"dtype": dtype, "casting": "unsafe", "order": "F"}
    got, want = (module.einsum("ij,kj", values, abs(values), **options) for module in (sair, np))
    np.testing.assert_array_equal(got, want, strict=True)
    assert got.flags.f_contiguous
    with pytest.raises(sair.Error, match="float64 cannot be cast"):
        sair.einsum("ij", values, dtype=dtype)
