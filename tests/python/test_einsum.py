"""`sair.einsum` against `numpy.einsum`. Elements are small whole numbers, so every order of summing is exact."""

import functools
import tracemalloc
from typing import Any

import numpy as np
import numpy.typing as npt
import pytest
from numpy.testing import assert_array_equal

import sair

Array = npt.NDArray[Any]
LETTERS = "abcdeZ"
DTYPES = ["f4", "f4", "f8", "f8", ">f8", "i8", "i4", "u1", "u8", "?", "c8", "c16"]
MATRIX = np.arange(6.0).reshape(2, 3)


def random_array(rng: np.random.Generator, shape: list[int], dtype: str) -> Array:
    """Its axes may be permuted, strided, reversed or broadcast."""
    order = rng.permutation(len(shape)) if rng.random() < 0.3 else np.arange(len(shape))
    steps = rng.choice([1, 2, -1, 5], len(shape), p=[0.85, 0.05, 0.05, 0.05])
    values = rng.integers(-1, 3, [shape[axis] * abs(steps[axis]) for axis in order])
    array = np.asarray(values + 1j * rng.integers(-1, 2, values.shape) if dtype[0] == "c" else values).astype(dtype)
    array = array.transpose(np.argsort(order))[(*(np.s_[::step] for step in steps), ...)]
    if rng.random() < 0.9:
        return array
    return np.broadcast_to(array[(*(np.s_[: rng.choice([1, 99])] for _ in shape), ...)], shape)


def random_expression(rng: np.random.Generator) -> tuple[str, list[Array]]:
    sizes = dict(zip(LETTERS, rng.permutation([*rng.choice([1, 2, 3, 5], 4), 7, rng.integers(0, 40)]), strict=True))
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
        operands.append(random_array(rng, shape, dtype if rng.random() < 0.85 else rng.choice(["?", "u1", "f4"])))
    subscripts = ",".join(terms)
    if rng.random() < 0.7:
        kept = [letter for letter in LETTERS if letter in subscripts and rng.random() < 0.5]
        subscripts += "->" + "".join(rng.permutation(kept + ["..."] * ("..." in subscripts)))
    return subscripts, operands


def axes_in_memory(array: Array) -> list[int]:
    return [axis for axis in np.argsort(array.strides) if array.shape[axis] > 1 and array.size]


@pytest.mark.parametrize("seed", range(6))
def test_a_hundred_random_expressions_agree_with_numpy(seed: int) -> None:
    rng = np.random.default_rng(seed)
    for _ in range(100):
        subscripts, operands = random_expression(rng)
        if np.result_type(*operands).kind in "fc":  # As a float, a wrapped -1 would make the sums inexact.
            operands = [operand % 3 if operand.dtype.kind == "u" else operand for operand in operands]
        order: Any = rng.choice(list("KKCFA"))
        story = f"{subscripts} of {[(a.shape, a.strides, a.dtype.str) for a in operands]} in order {order}"
        got, want = sair.einsum(subscripts, *operands, order=order), np.einsum(subscripts, *operands, order=order)
        assert_array_equal(got, want.astype(want.dtype.newbyteorder("=")), story, strict=True)
        assert want.base is not None or axes_in_memory(got) == axes_in_memory(want), story  # NumPy's may be a view.
        if rng.random() < 0.15:
            shape = [3 if size == 1 else size for size in want.shape]
            out = random_array(rng, shape, rng.choice([got.dtype.str[1:].replace("b1", "?"), "c16"]))
            out = out if out.flags.writeable else out.copy()
            options: dict[str, Any] = {"dtype": got.dtype, "casting": "unsafe"}
            assert sair.einsum(subscripts, *operands, out=out, **options) is out
            assert_array_equal(out, np.broadcast_to(want, shape), story)


def signs(*shape: int) -> Array:
    return np.random.default_rng(len(shape)).choice([-1.0, 1.0], shape)


def test_more_indices_than_a_kernel_has_loops_work() -> None:
    rng = np.random.default_rng(0)
    left, right, output = (rng.permutation(indices).tolist() for indices in (18, range(12, 22), [*range(14), 20, 21]))
    arguments = signs(*[2] * 18), left, signs(*[2] * 10) * 1j, right, output
    assert_array_equal(sair.einsum(*arguments), np.einsum(*arguments), strict=True)


def test_all_letters_and_an_ellipsis_work_at_once() -> None:
    links = [np.roll(np.eye(4), link, 0) * np.array([1, -1])[:, None, None] for link in range(26)]
    ring = [(link.reshape(2, 2, 2, 2, 2), [..., *((2 * n + k) % 52 for k in range(4))]) for n, link in enumerate(links)]
    got = sair.einsum(*(part for pair in [*ring, (np.eye(2), [..., 0])] for part in pair), [..., 0, 1])
    diagonal = functools.reduce(np.matmul, links).diagonal(0, 1, 2).reshape(2, 2, 2)
    assert_array_equal(got, diagonal * np.eye(2)[:, :, None])


def test_an_array_may_have_as_many_dimensions_as_numpy_allows() -> None:
    array = signs(2, *[1] * 30, 3, *[1] * 31, 4)
    assert_array_equal(sair.einsum("i...,i...->...", array, array + 1), (array * (array + 1)).sum(0), strict=True)


def test_there_may_be_any_number_of_operands() -> None:
    turn = np.array([[0, 1j], [1, 0]])
    chain = [part for n in range(51) for part in (turn, [n, n + 1])]
    assert_array_equal(sair.einsum(*chain), np.linalg.matrix_power(turn, 51))
    assert sair.einsum(",".join("i" * 1001) + "->i", *[np.array([1, -1])] * 1001).tolist() == [1, -1]


BIG = np.ones((600, 1200), np.complex64)


@pytest.mark.parametrize(
    "view",
    [BIG, BIG.real[::-1, ::-1], BIG.real.T[::7], BIG.view(np.int8)[:, :4000], np.broadcast_to(BIG[0], (9999, 1200))],
    ids=["complex", "reversed", "transposed", "converted", "broadcast"],
)
def test_a_view_is_read_in_place(view: Array) -> None:
    ones = np.ones(view.shape[1], np.float32)
    want = sair.einsum("ij,j", view, ones)
    tracemalloc.start()
    got = sair.einsum("ij,j", view, ones)
    taken = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert taken < view.size and np.array_equal(got, want) and np.array_equal(got, view.sum(1))


def test_a_broadcast_axis_may_be_summed() -> None:
    for value in np.float32(3), np.int8(3), np.True_, np.complex64(1j):
        repeated = np.broadcast_to(value, (256, 3))
        assert_array_equal(sair.einsum("ij->j", repeated), np.einsum("ij->j", repeated), strict=True)


def test_a_long_sum_is_accurate_along_any_axis() -> None:
    tenths = np.full((10**6, 3), 0.1, np.float32)
    np.testing.assert_allclose(sair.einsum("ij->j", tenths[::-1]), 10**5, rtol=1e-5)


def test_any_byte_but_zero_is_true() -> None:
    truths = np.array([0, 16, 255], np.uint8).view(bool)
    assert sair.einsum("i,i->i", truths, truths).tolist() == [False, True, True]
    assert sair.einsum("i,i", truths, np.ones(3)) == 2


def test_out_may_be_an_operand() -> None:
    square = MATRIX[:, :2] + 1j
    want = square @ square
    assert_array_equal(sair.einsum("ij,jk", square, square, out=square), want)


@pytest.mark.parametrize(
    "options",
    [{"order": "Z"}, {"casting": "save"}, {"optimize": "best"}, {"dtype": object}]
    + [{"out": out} for out in (np.zeros(3), np.zeros((1, 3)), np.ma.zeros((2, 3)), [], np.broadcast_to(0.0, (2, 3)))],
    ids=str,
)
def test_a_wrong_option_is_refused(options: dict[str, Any]) -> None:
    with pytest.raises(sair.Error, match="einsum: "):
        sair.einsum("ij->ij", MATRIX, **options)


def test_a_masked_operand_is_refused() -> None:
    with pytest.raises(sair.Error, match="operand 1 has a mask"):
        sair.einsum("i,ji", np.ones(2), [np.ma.masked_equal([1, 2], 2)])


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
    for kind in sair.Error, TypeError:
        with pytest.raises(kind, match="float64 cannot be cast"):
            sair.einsum("ij", values, dtype=dtype)
