"""Arrays that come through DLPack or the buffer protocol, from producers that use all that those allow."""

import ctypes
import hashlib
import sys
from typing import Any

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import sair

CPU, CUDA, CUDA_HOST, ROCM_HOST = 1, 2, 3, 11
CODES = {"i": 0, "u": 1, "f": 2, "c": 5, "b": 6}
READ_ONLY, IS_COPIED = 1, 2
VALUES = np.arange(6, dtype=np.float32).reshape(2, 3)
Deleter = ctypes.CFUNCTYPE(None, ctypes.c_void_p)
new_capsule = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_void_p, ctypes.c_char_p, ctypes.c_void_p)(
    ("PyCapsule_New", ctypes.pythonapi)
)
capsule_name = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(("PyCapsule_GetName", ctypes.pythonapi))


class Tensor(ctypes.Structure):
    _fields_ = (
        ("data", ctypes.c_void_p),
        *((name, ctypes.c_int32) for name in ("device_type", "device_id", "ndim")),
        ("code", ctypes.c_uint8),
        ("bits", ctypes.c_uint8),
        ("lanes", ctypes.c_uint16),
        *((name, ctypes.POINTER(ctypes.c_int64)) for name in ("shape", "strides")),
        ("byte_offset", ctypes.c_uint64),
    )


class Unversioned(ctypes.Structure):
    _fields_ = (("tensor", Tensor), ("manager", ctypes.c_void_p), ("deleter", Deleter))


class Versioned(ctypes.Structure):
    _fields_ = (
        ("major", ctypes.c_uint32),
        ("minor", ctypes.c_uint32),
        ("manager", ctypes.c_void_p),
        ("deleter", Deleter),
        ("flags", ctypes.c_uint64),
        ("tensor", Tensor),
    )


def integers(*items: int) -> Any:
    return (ctypes.c_int64 * len(items))(*items)


class Producer:
    """Has one capsule, without a destructor, so only a consumer can call the deleter. `major` 0 is unversioned."""

    def __init__(self, values: Any, major: int = 1, minor: int = 0, flags: int = 0, **changes: Any) -> None:
        self.values, self.deletions = values, 0
        tensor = Tensor(values.ctypes.data, CPU, 0, values.ndim, CODES[values.dtype.kind], 8 * values.itemsize, 1)
        tensor.shape = integers(*values.shape)
        tensor.strides = integers(*(stride // values.itemsize for stride in values.strides))
        for field, value in changes.items():
            setattr(tensor, field, value)
        deleter = Deleter(self.delete)
        self.managed = (
            Versioned(major, minor, None, deleter, flags, tensor) if major else Unversioned(tensor, 0, deleter)
        )
        self.name = b"dltensor_versioned" if major else b"dltensor"
        self.capsule = new_capsule(ctypes.addressof(self.managed), self.name, None)

    def delete(self, address: int) -> None:
        self.deletions += address == ctypes.addressof(self.managed)

    def __dlpack__(self, **_: object) -> object:
        return self.capsule


def copier(element: str, sizes: str = "?x?x") -> sair.Kernel:
    kind = f"memref<{sizes}{element}>"
    text = f"func.func @copy(%X: {kind}, %Y: {kind}) {{\n memref.copy %X, %Y : {kind} to {kind}\n return\n}}"
    return sair.compile(text, engine="interpreter")


@pytest.fixture(scope="module")
def copy() -> sair.Kernel:
    return sair.compile("def copy(X: f32[m, n], Y: f32[m, n]) { Y[i, j] = X[i, j] }")


@pytest.mark.parametrize("major", [0, 1])
def test_a_capsule_is_consumed_once(copy: sair.Kernel, major: int) -> None:
    producer = Producer(VALUES, major)
    assert_array_equal(copy(producer), VALUES)
    assert (capsule_name(producer.capsule), producer.deletions) == (b"used_" + producer.name, 1)
    with pytest.raises(sair.Error, match=r"'X' does not share its memory: .* one that has been used"):
        copy(producer)
    assert producer.deletions == 1


def test_a_tensor_needs_no_deleter(copy: sair.Kernel) -> None:
    producer = Producer(VALUES)
    producer.managed.deleter = Deleter()
    assert_array_equal(copy(producer), VALUES)


def test_a_failed_call_deletes_each_tensor_and_keeps_its_error(copy: sair.Kernel) -> None:
    source, target = Producer(VALUES), Producer(np.zeros((2, 3)))
    with pytest.raises(sair.Error, match=r"'Y' is f64\[2, 3\]"):
        copy(source, target)
    assert (source.deletions, target.deletions) == (1, 1)


@pytest.mark.parametrize(
    ("values", "changes"),
    [
        (VALUES, {"strides": None}),
        (VALUES[::-1, ::2], {}),
        (VALUES[1:], {"data": VALUES.ctypes.data, "byte_offset": 12}),
        (VALUES[:1], {"strides": integers(2**63 - 1, 1)}),
        (VALUES[:0], {"data": None}),
        (np.frombuffer(b"\0" + VALUES.tobytes(), np.float32, offset=1).reshape(2, 3), {}),
        (VALUES, {"device_type": CUDA_HOST}),
        (VALUES, {"device_type": ROCM_HOST}),
        (VALUES, {"minor": 9, "flags": READ_ONLY | IS_COPIED}),
    ],
)
def test_any_tensor_in_host_memory_is_read(copy: sair.Kernel, values: Any, changes: dict[str, Any]) -> None:
    assert_array_equal(copy(Producer(values, **changes)), values, strict=True)


@pytest.mark.parametrize(("element", "dtype"), [("i1", "?"), ("i8", "i1"), ("f16", "f2"), ("complex<f64>", "c16")])
def test_each_kind_of_element_comes_through_both_protocols(element: str, dtype: str) -> None:
    matrix, scalar = VALUES.astype(dtype), np.array(3, dtype)
    copy_matrix, copy_scalar = copier(element), copier(element, "")
    for export in (Producer, memoryview):
        assert_array_equal(copy_matrix(export(matrix)), matrix, strict=True)
        assert_array_equal(copy_scalar(export(scalar)), scalar, strict=True)
    assert copy_scalar(Producer(scalar, shape=None, strides=None)) == scalar


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"major": 2}, "version 2 of DLPack"),
        ({"device_type": CUDA}, "lies on a device"),
        ({"lanes": 4}, "lanes 4"),
        ({"code": 10, "bits": 8}, "code 10"),
        ({"code": CODES["i"], "bits": 4}, "bits 4"),
        ({"code": CODES["c"], "bits": 32}, "bits 32"),
        ({"ndim": 17, "shape": integers(*[1] * 17), "strides": None}, "17 dimensions"),
        ({"flags": READ_ONLY}, "is read-only"),
        ({"flags": IS_COPIED}, "is read-only"),
    ],
)
def test_a_refused_tensor_gets_a_reason_and_is_deleted(copy: sair.Kernel, changes: dict[str, Any], reason: str) -> None:
    target = Producer(np.zeros_like(VALUES), **changes)
    with pytest.raises(sair.Error, match=f"argument 'Y' .*{reason}"):
        copy(VALUES, target)
    assert target.deletions == 1
    assert not target.values.any()


def test_a_lazily_negated_view_is_refused(copy: sair.Kernel) -> None:
    """PyTorch exports `z.conj().imag` with the wrong sign."""
    view: Any = Producer(VALUES)
    view.is_neg = lambda: True
    with pytest.raises(sair.Error, match="pass its resolve_neg"):
        copy(view)
    view.is_neg = lambda: False
    assert_array_equal(copy(view), VALUES)


@pytest.mark.parametrize("code", "bBhHiIlLqQnN")
def test_an_integer_format_has_its_native_size(code: str) -> None:
    items = memoryview(bytes(range(16))).cast(code)
    assert copier(f"i{8 * items.itemsize}", "?x")(items).tolist() == items.tolist()


def test_a_ctypes_array_needs_no_strides(copy: sair.Kernel) -> None:
    target = (ctypes.c_float * 3 * 2)()
    copy(VALUES, target)
    assert_array_equal(target, VALUES)


def test_a_swapped_buffer_is_only_read(copy: sair.Kernel) -> None:
    swapped = memoryview(VALUES.astype(">f4"))
    assert_array_equal(copy(swapped), VALUES)
    with pytest.raises(sair.Error, match="byte order"):
        copy(VALUES, swapped)


@pytest.mark.filterwarnings("ignore:A builtin ctypes object")
def test_an_array_of_unions_is_no_array_of_integers() -> None:
    class Either(ctypes.Union):
        _fields_ = (("real", ctypes.c_float), ("integer", ctypes.c_int32))

    with pytest.raises(sair.Error, match="argument 'X'"):
        copier("i32", "?x")((Either * 2)())


@pytest.mark.parametrize("target", [None, np.zeros(3, np.int8), b"read", "text"])
def test_a_buffer_is_released_however_the_call_ends(target: object) -> None:
    source, copy = bytearray(4), copier("i8", "?x")
    references = sys.getrefcount(source)
    if target is None:
        copy(source)
    else:
        with pytest.raises(sair.Error):
            copy(source, target)
    source.append(0)  # An exported `bytearray` cannot grow.
    assert sys.getrefcount(source) == references


def test_a_result_serves_a_request_for_plain_bytes(copy: sair.Kernel) -> None:
    owner = copy(VALUES).base.obj
    assert hashlib.sha256(owner).digest() == hashlib.sha256(VALUES).digest()
