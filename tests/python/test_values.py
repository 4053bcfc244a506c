"""What goes into a kernel and comes out of it keeps its value, or is refused."""

import collections
import sys
from typing import Any

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import sair

ENGINES = ["jit", "interpreter"]
INTEGERS = [np.dtype(f"{kind}{size}") for kind in "iu" for size in (1, 2, 4, 8)]
MASKED = np.ma.masked_equal([1.0, -999.0], -999)
WIDEN = "def widen(X: bf16[n], Y: f32[n]) { Y[i] = f32(X[i]) }"


def same(kind: str, mark: str = "", **options: Any) -> sair.Kernel:
    return sair.compile(f"func.func @f(%x: {kind} {mark}) -> ({kind} {mark}) {{ return %x : {kind} }}", **options)


def mark_of(dtype: np.dtype[Any]) -> str:
    return "{sair.unsigned}" if dtype.kind == "u" else "{sair.signed}"


@pytest.fixture
def bfloat16() -> Any:
    import ml_dtypes

    return ml_dtypes.bfloat16


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("dtype", INTEGERS, ids=str)
def test_an_integer_must_lie_in_the_range_of_its_type(dtype: np.dtype[Any], engine: str) -> None:
    limits, kernel = np.iinfo(dtype), same(f"i{8 * dtype.itemsize}", mark_of(dtype), engine=engine)
    for number in limits.min, limits.max, np.uint8(7), np.int64(7), True:
        assert (int(kernel(number)), kernel(number).dtype) == (number, dtype)
    for number in limits.min - 1, limits.max + 1, 2**70, 1.5, np.float32(1):
        with pytest.raises(sair.Error, match="which does not fit"):
            kernel(number)


@pytest.mark.parametrize("dtype", INTEGERS, ids=str)
def test_an_array_must_have_the_signedness_of_its_type(dtype: np.dtype[Any]) -> None:
    kind, values = f"tensor<2xi{8 * dtype.itemsize}>", np.array([np.iinfo(dtype).min, np.iinfo(dtype).max], dtype)
    other = values.view(f"{'i' if dtype.kind == 'u' else 'u'}{dtype.itemsize}")
    kernel, signless = same(kind, mark_of(dtype)), same(kind)
    assert_array_equal(kernel(values), values, strict=True)
    with pytest.raises(sair.Error, match="argument 'x' is"):
        kernel(other)
    assert signless(values).tobytes() == signless(other).tobytes() == values.tobytes()


def test_an_output_has_the_signedness_of_its_type() -> None:
    fill = sair.compile("""func.func @f(%Y: memref<2xi8> {sair.unsigned}) {
      %x = arith.constant 200 : i8
      linalg.fill ins(%x : i8) outs(%Y : memref<2xi8>)
      return
    }""")
    assert_array_equal(fill(), np.full(2, 200, np.uint8), strict=True)
    with pytest.raises(sair.Error, match="argument 'Y' is 2xi8"):
        fill(np.zeros(2, np.int8))


@pytest.mark.parametrize("engine", ENGINES)
def test_an_integer_that_fills_part_of_a_byte_keeps_its_value(engine: str) -> None:
    assert same("i4", "{sair.unsigned}", engine=engine)(15) == 15
    signed = same("tensor<2xi4>", "{sair.signed}", engine=engine)
    assert signed(np.array([-8, 7], np.int8)).tolist() == [-8, 7]
    with pytest.raises(sair.Error, match="holds 8, which does not fit"):
        signed(np.array([0, 8], np.int8))


class Variable:
    def __array__(self, dtype: Any = None, copy: Any = None) -> Any:
        return MASKED


def test_a_mask_is_refused_wherever_it_stands() -> None:
    kernel = sair.compile("def f(a: f64, X: f64[n], M: f64[m, n], Y: f64[n]) { Y[i] = a * X[i] + sum[j](M[j, i]) }")
    plain = {"a": 2, "X": MASKED.data, "M": np.ones((1, 2)), "Y": np.zeros(2)}
    wrong: list[tuple[str, object]] = [
        ("a", np.ma.masked),
        ("X", MASKED),
        ("X", [1.0, np.ma.masked]),
        ("X", Variable()),
    ]
    wrong += [("M", [MASKED]), ("M", collections.deque([(1.0, np.ma.masked)])), ("Y", np.ma.zeros(2))]
    for name, value in wrong:
        with pytest.raises(sair.Error, match=f"argument '{name}' has a mask"):
            kernel(**plain | {name: value})
    output = np.zeros(2).view(np.recarray)  # Other subclasses serve.
    assert kernel(**plain | {"Y": output}) is output and output.tolist() == [3, -1997]


def test_bf16_is_its_own_type_in_either_byte_order(bfloat16: Any) -> None:
    widen, values = sair.compile(WIDEN), np.array([1, -2.5, 256], bfloat16)
    swapped = values.view(np.uint16).byteswap().view(values.dtype.newbyteorder())
    for given in values, swapped, values[::-1].copy()[::-1], list(values):
        assert widen(given).tolist() == [1, -2.5, 256]
    for dtype in np.uint16, np.int16, np.float16:
        with pytest.raises(sair.Error, match=r"argument 'X' is [uif]16\[3\], expected bf16\[n\]"):
            widen(values.view(dtype))
    with pytest.raises(sair.Error, match="is 3xbf16"):
        same("tensor<3xi16>")(values)


def test_a_number_serves_as_an_input_of_rank_zero_where_it_fits(bfloat16: Any) -> None:
    unsigned = "{sair.unsigned}"
    for element, mark, fitting, unfitting in [
        ("i32", "", [7, -(2**31), True, np.int64(7), np.uint8(200)], [2**31, 1.0, np.float32(1), 2**70]),
        ("i64", unsigned, [7, 2**64 - 1, np.int8(1)], [-1, np.int64(-1)]),
        ("i1", "", [True, 0], [2]),
        ("f32", "", [3, 0.5, np.float64(0.5), np.inf, bfloat16(2)], [1e39, 1j]),
        ("bf16", "", [3, 0.5], [1e39]),
        ("complex<f32>", "", [3, 1 - 2j], [1e39j]),
    ]:
        kernel = same(f"tensor<{element}>", mark)
        assert [kernel(number).item() for number in fitting] == fitting
        for number in unfitting:
            with pytest.raises(sair.Error, match=r"argument 'x' is .*, which does not fit"):
                kernel(number)
    with pytest.raises(sair.Error, match="expected"):
        same("tensor<i32>")(np.array(7, np.int64))  # The elements of an array are never converted.


def test_a_bf16_scalar_is_a_number(bfloat16: Any) -> None:
    assert same("bf16")(np.uint16(3)) == same("bf16")(bfloat16(3)) == same("f32")(bfloat16(3)) == 3
    assert type(same("bf16")(3)) is bfloat16


def test_bf16_comes_back_as_itself_or_not_at_all(bfloat16: Any, monkeypatch: pytest.MonkeyPatch) -> None:
    narrow, values = sair.compile("def f(X: f32[n], Y: bf16[n]) { Y[i] = bf16(X[i]) }"), np.array([1, 2], np.float32)
    for output in None, np.zeros(2, bfloat16):
        assert (narrow(values, output).dtype, narrow(values, output).tolist()) == (bfloat16, [1, 2])
    with pytest.raises(sair.Error, match="argument 'Y' is u16"):
        narrow(values, np.zeros(2, np.uint16))
    monkeypatch.setitem(sys.modules, "ml_dtypes", None)
    with pytest.raises(sair.Error, match="needs the package ml_dtypes"):
        narrow(values)
