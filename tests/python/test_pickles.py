"""Pickled kernels: those of earlier formats load, and those of later ones are refused."""

import pickle
from pathlib import Path

import numpy as np
import pytest

import sair

# As format 1 was written, in pickle's protocols 4 and 0, by kernels that did not check bounds.
FIRST_FORMAT = [
    b"\x80\x04\x95\xcd\x00\x00\x00\x00\x00\x00\x00\x8c\x0csair._kernel\x94\x8c\x08_restore\x94\x93\x94h\x00\x8c\x07"
    b"_Recipe\x94\x93\x94(C\x06<text>\x94Crfunc.func @at(%X: memref<?xf64>, %i: index) -> f64 {\n"
    b"  %x = memref.load %X[%i] : memref<?xf64>\n  return %x : f64\n}\x94NK\x01\x89\x89\x89\x89\x8c\x01X\x94K\x04\x85"
    b"\x94\x86\x94\x8c\x01i\x94K\x02\x86\x94\x86\x94t\x94\x81\x94\x85\x94R\x94.",
    b"csair._kernel\n_restore\np0\n(ccopy_reg\n_reconstructor\np1\n(csair._kernel\n_Recipe\np2\nc__builtin__\ntuple\n"
    b"p3\n(c_codecs\nencode\np4\n(V<text>\np5\nVlatin1\np6\ntp7\nRp8\ng4\n(Vfunc.func @at(%X: memref<?xf64>, "
    b"%i: index) -> f64 {\\u000a  %x = memref.load %X[%i] : memref<?xf64>\\u000a  return %x : f64\\u000a}\np9\ng6\n"
    b"tp10\nRp11\nNI0\nI01\nI00\nI00\nI00\n(ttp12\ntp13\nRp14\ntp15\nRp16\n.",
]
DOUBLE = "def double(X: i32[n], Y: i32[n]) { Y[i] = 2 * X[i] }"


@pytest.mark.parametrize("pickled", FIRST_FORMAT, ids=["binary", "text"])
def test_the_first_format_loads_with_checks_on(pickled: bytes) -> None:
    at, table = pickle.loads(pickled), np.arange(9.0)[:4]
    assert at(table, 3) == 3
    with pytest.raises(sair.Error):
        at(table, 4)


def test_a_pickle_needs_no_file_and_compiles_once(tmp_path: Path) -> None:
    path = tmp_path / "double.ix"
    path.write_text(DOUBLE)
    pickled = pickle.dumps(sair.compile(path))
    path.unlink()
    assert pickle.loads(pickled) is pickle.loads(pickled)
    assert pickle.loads(pickled)(np.array([12], np.int32)).tolist() == [24]


def test_a_pickle_keeps_the_options() -> None:
    kernel = sair.compile(DOUBLE, threads=3, fp="strict", sizes={"X": [5]}, check_bounds=False)
    assert pickle.loads(pickle.dumps(kernel))._recipe == kernel._recipe


def test_a_later_format_is_refused_whatever_it_holds() -> None:
    class Later:
        def __reduce__(self) -> tuple[object, ...]:
            return sair.compile(DOUBLE).__reduce__()[0], ({"other": "fields"}, 99, "and more")

    with pytest.raises(sair.Error, match=r"pickled in format 99, but sair .* reads up to 3"):
        pickle.loads(pickle.dumps(Later()))


def test_a_text_that_is_refused_loses_nothing_of_the_pickle() -> None:
    pickled = pickle.dumps({"kernel": sair.compile(DOUBLE), "weights": [1, 2]}).replace(b"2 * X", b"2 * Z")
    loaded = pickle.loads(pickle.dumps(pickle.loads(pickled)))
    assert (loaded["weights"], loaded["kernel"].text) == ([1, 2], DOUBLE.replace("2 * X", "2 * Z"))
    with pytest.raises(sair.Error, match=r"<text>:1:\d+: error: .*Z"):
        loaded["kernel"](np.ones(2, np.int32))


@pytest.mark.parametrize(
    ("body", "wanted"),
    [
        ("Y[k] = X[k]", [5, 6, 7]),
        ("Y[m] = (X[m] // Then, m.\n + i32(m))", [5, 7, 9]),
        ("c = i32(k)\n  c_ = 2 * c\n  T[i] = X[i] + c_\n  Y[c] = T[c] + c_", [13, 14, 15]),
        ("Y[X] = X[X]", [5, 6, 7]),
        ("Y[i in 0..k] = X[i]", [5, 6, 0]),
    ],
)
def test_an_index_of_the_first_format_never_turns_into_a_value(body: str, wanted: list[int]) -> None:
    text = f"def f(k: index, X: i32[m], Y: i32[n]) {{ // Y[k] = 0\n  {body}\n}}"
    restore, (fields, _) = sair.compile(DOUBLE).__reduce__()
    kernel = pickle.loads(pickle.dumps(restore((fields[0], text.encode(), *fields[2:]))))
    assert kernel(2, np.arange(5, 8, dtype=np.int32), np.zeros(3, np.int32)).tolist() == wanted


def test_a_text_too_large_to_keep_is_still_given_back_whole() -> None:
    values = np.arange(1 << 18, dtype=np.float32)
    kind = f"tensor<{len(values)}xf32>"
    kernel = sair.compile(f"""func.func @at(%i: index) -> f32 {{
      %table = arith.constant dense<"0x{values.tobytes().hex()}"> : {kind}
      %x = tensor.extract %table[%i] : {kind}
      return %x : f32
    }}""")
    assert sair.compile(kernel.text)(100_000) == pickle.loads(pickle.dumps(kernel))(100_000) == 100_000
