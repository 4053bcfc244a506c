"""Python's values as NumPy arrays that mean the same, and `bf16`, for which NumPy has no type of its own."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import numpy.typing as npt

from sair._native import Error

Array = npt.NDArray[Any]
Shape = tuple[int, ...]
Indices = tuple[int, ...]


def _holds_mask(value: object) -> bool:
    """Looks into nested sequences too, since `numpy.asarray` drops the masks of their items."""
    pending, seen = [value], {}
    while pending:
        item = pending.pop()
        if isinstance(item, np.ndarray):
            if hasattr(item, "mask"):
                return True
        elif isinstance(item, Sequence) and not isinstance(item, str | bytes | memoryview) and id(item) not in seen:
            seen[id(item)] = item
            if not set(map(type, item)) <= {bool, int, float, complex}:
                pending += item
    return False


def to_array(value: object, name: str) -> Array:
    """Refuses a masked array, whose mask would be lost. `name` stands for the value in messages."""
    if type(value) is np.ndarray:
        return value
    if not _holds_mask(value):
        try:
            array = np.asanyarray(value)
        except (TypeError, ValueError) as error:
            raise Error(f"{name} is no array") from error
        if not hasattr(array, "mask"):
            return np.asarray(array)
    raise Error(f"{name} has a mask, which would be ignored; pass its filled(value), or its data")


def number_as(number: Any, dtype: np.dtype[Any]) -> Array | None:
    """An array of rank 0, or None if the number does not fit. A float may be rounded, but not to infinity."""
    value = number.item() if isinstance(number, np.generic) else number
    if dtype.kind in "biu":
        least, greatest = (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
        return np.array(value, dtype) if isinstance(value, int) and least <= value <= greatest else None
    if isinstance(value, complex) and dtype.kind != "c":
        return None
    wide = np.array(value, np.complex128 if dtype.kind == "c" else np.float64)
    with np.errstate(over="ignore"):
        array = wide.astype(dtype)
    rounded = array.astype(wide.dtype)
    keeps_finite = np.isinf(rounded.real) == np.isinf(wide.real) and np.isinf(rounded.imag) == np.isinf(wide.imag)
    return array if keeps_finite else None


def with_bfloat16_as_bits(array: Array) -> tuple[Array, bool]:
    """The buffer protocol has no `bf16`, so such an array goes to C as `uint16`, with a flag that says so."""
    if array.dtype.name != "bfloat16":
        return array, False
    return array.view(np.dtype(np.uint16).newbyteorder("=" if array.dtype.isnative else "S")), True


def in_native_order(array: Array) -> Array:
    return array.astype(array.dtype.newbyteorder("="), copy=False)


def bfloat16_from_bits(bits: Array, name: str) -> Array:
    try:
        import ml_dtypes
    except ImportError as error:
        raise Error(f"'{name}' is bf16, for which NumPy needs the package ml_dtypes") from error
    return np.asarray(bits.view(ml_dtypes.bfloat16))
