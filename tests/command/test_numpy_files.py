"""NumPy files, as people save them and as they get damaged."""

import io
import pickle
import zipfile
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt
import pytest
from harness import sair
from numpy.lib.format import write_array

ELEMENTS = {"?": "i1", "i1": "i8", "u1": "i8", "i2": "i16", "u2": "bf16", "i4": "i32", "u4": "i32", "i8": "index"}
ELEMENTS |= {"u8": "i64", "f2": "f16", "f4": "f32", "f8": "f64"}
SAMPLE = np.arange(24, dtype=np.float32).reshape(2, 3, 4)

pytestmark = pytest.mark.usefixtures("scratch")


def echo(kind: str, *words: str, status: int = 0) -> str:
    """Passes the argument `x` through a function, into `result0` of out.npz, and returns the messages."""
    text = f"func.func @f(%x: tensor<{kind}>) -> tensor<{kind}> {{ return %x : tensor<{kind}> }}"
    return sair("run", "-", *words, "--out=out.npz", "--engine=interpreter", input=text, status=status).stderr


def npy_bytes(array: npt.NDArray[Any], version: tuple[int, int] = (1, 0)) -> bytes:
    stream = io.BytesIO()
    write_array(stream, array, version)
    return stream.getvalue()


def with_header(text: str) -> bytes:
    return b"\x93NUMPY\x01\x00" + len(text).to_bytes(2, "little") + text.encode() + SAMPLE.tobytes()


@pytest.mark.parametrize("dtype", ELEMENTS)
def test_every_version_byte_order_and_memory_order_loads(dtype: str) -> None:
    want = (SAMPLE % 7).astype(dtype)
    for version, byte_order, order in [(1, "<", "F"), (2, ">", "C"), (3, ">", "F")]:
        array = want.astype(byte_order + dtype)
        Path("x.npy").write_bytes(npy_bytes(np.asfortranarray(array) if order == "F" else array, (version, 0)))
        echo(f"?x?x?x{ELEMENTS[dtype]}", "x=x.npy")
        got = np.load("out.npz")["result0"]
        assert (got.shape, got.tobytes()) == (want.shape, want.tobytes())


def test_bf16_bits_are_shown_and_compared_as_floats() -> None:
    text = "def f(X: bf16[n]) { X[i] = X[i] + X[i] }"
    np.save("x.npy", np.array([0x3FC0], np.uint16))
    np.savez("want.npz", X=np.array([0x4041], np.uint16))
    assert sair("run", "-", "X=x.npy", input=text).stdout == "X: 1xbf16 = [3]\n"
    sair("check", "-", "X=x.npy", "--expect=want.npz", input=text)
    assert (
        "expected 3.016" in sair("check", "-", "X=x.npy", "--expect=want.npz", "--rtol=0", input=text, status=1).stderr
    )


@pytest.mark.parametrize("shape", [(), (0,), (3, 0, 2), (1,) * 16])
def test_odd_shapes_survive_a_compressed_archive(shape: tuple[int, ...]) -> None:
    np.savez_compressed("it's ä “file”.npz", x=np.full(shape, 7.0))
    echo("?x" * len(shape) + "f64", "--inputs", "it's ä “file”.npz")
    np.testing.assert_array_equal(np.load("out.npz")["result0"], np.full(shape, 7.0), strict=True)


def test_other_writers_headers_load() -> None:
    Path("a=b c.npy").write_bytes(with_header('{"shape":(4L,6L),"fortran_order":False,"descr":"=f4"}\n'))
    echo("4x6xf32", "x=a=b c.npy")
    np.testing.assert_array_equal(np.load("out.npz")["result0"], SAMPLE.reshape(4, 6))


DAMAGED = {
    "empty": (b"", "ends too soon"),
    "text": (b"1.0, 2.0, 3.0\n", "not a NumPy .npy file"),
    "pickle": (pickle.dumps(SAMPLE), "not a NumPy .npy file"),
    "archive": (b"PK\3\4" + bytes(30), "this is an archive"),
    "cut in the header": (npy_bytes(SAMPLE)[:40], "ends too soon"),
    "cut in the data": (npy_bytes(SAMPLE)[:-1], "ends too soon"),
    "version": (b"\x93NUMPY\x04\x00" + npy_bytes(SAMPLE)[8:], "version 4"),
    "objects": (npy_bytes(np.array([None])), "Python objects"),
    "records": (npy_bytes(np.zeros(2, "f4,f4")), "records"),
    "long complex": (npy_bytes(np.zeros(2, np.clongdouble)), "dtype '<c32'"),
    "strings": (npy_bytes(np.array(["a"])), "dtype '<U1'"),
    "rank": (npy_bytes(np.zeros((1,) * 17)), "17 dimensions"),
    "no shape": (with_header("{'descr': '<f4', 'fortran_order': False}"), "damaged"),
    "negative": (with_header("{'descr': '<f4', 'fortran_order': False, 'shape': (-1,)}"), "damaged"),
    "huge": (with_header(f"{{'descr': '<f4', 'fortran_order': False, 'shape': ({2**50},)}}"), "ends too soon"),
    "overflow": (with_header(f"{{'descr': '<f4', 'fortran_order': True, 'shape': ({2**62}, 4, 0)}}"), "overflows"),
}


@pytest.mark.parametrize("damage", DAMAGED)
def test_a_damaged_file_is_refused_by_name(damage: str) -> None:
    contents, message = DAMAGED[damage]
    Path("x.npy").write_bytes(contents)
    with zipfile.ZipFile("in.npz", "w") as archive:
        archive.writestr("x.npy", contents)
    for word, name in [("x=x.npy", "x.npy"), ("--inputs=in.npz", "in.npz(x.npy)")]:
        errors = echo("?x?x?xf32", word, status=1)
        assert errors.startswith(f"{name}: error: ") and message in errors


def test_a_damaged_archive_is_refused() -> None:
    np.savez("in.npz", x=SAMPLE)
    whole = Path("in.npz").read_bytes()
    Path("in.npz").write_bytes(whole.replace(SAMPLE.tobytes(), (SAMPLE + 1).tobytes()))
    assert "CRC" in echo("?x?x?xf32", "--inputs=in.npz", status=1)
    Path("in.npz").write_bytes(whole[:-30])
    assert "in.npz: error: cannot read" in echo("?x?x?xf32", "--inputs=in.npz", status=1)
