"""The command keeps the values that it reads and writes, and `check` overlooks no wrong one."""

import os
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt
import pytest
from harness import sair

Array = npt.NDArray[Any]
SIGNED, UNSIGNED = "{sair.signed}", "{sair.unsigned}"
BOTH = "def both(X: f64[n], Same: f64[n], Twice: f64[n]) {\n Same[i] = X[i]\n Twice[i] = 2 * X[i]\n}"
RANDOM = np.random.default_rng(0)

pytestmark = pytest.mark.usefixtures("scratch")


def echo(command: str, kind: str, mark: str, *words: str, status: int = 0) -> str:
    text = f"func.func @f(%x: {kind} {mark}) -> ({kind} {mark}) {{ return %x : {kind} }}"
    done = sair(command, "-", "--engine=interpreter", *words, input=text, status=status)
    return done.stderr if status else done.stdout


def compare(got: Array, want: Array, status: int, mark: str = "") -> str:
    np.save("got.npy", got)
    np.save("want.npy", want)
    element = f"{'f' if got.dtype.kind == 'f' else 'i'}{8 * got.itemsize}"
    return echo("check", f"tensor<?x{element}>", mark, "x=got.npy", "--expect=want.npy", status=status)


def test_a_scalar_must_lie_in_the_range_of_its_type() -> None:
    assert echo("run", "i64", UNSIGNED, f"x={2**64 - 1}") == f"result0: u64 = {2**64 - 1}\n"
    for kind, mark, text in [("i8", SIGNED, "128"), ("i8", UNSIGNED, "-1"), ("i64", SIGNED, 2**63), ("f16", "", 1e5)]:
        assert "does not fit" in echo("run", kind, mark, f"x={text}", status=1)
    assert "argument 'x'" in echo("run", "i64", UNSIGNED, "x= -1", status=1)


def test_a_summary_gives_large_integers_exactly() -> None:
    np.save("x.npy", np.arange(2**64 - 9, 2**64, dtype=np.uint64))
    summary = echo("run", "tensor<9xi64>", UNSIGNED, "x=x.npy")
    assert f"min {2**64 - 9}," in summary and summary.endswith(f"max {2**64 - 1}\n")


@pytest.mark.parametrize(
    ("element", "mark", "given", "low", "high"),
    [
        ("i8", UNSIGNED, "", 0, 100),
        ("i8", UNSIGNED, ":0..256", 0, 256),
        ("i8", SIGNED, ":-128..128", -128, 128),
        ("i4", SIGNED, "", -8, 8),
        ("i32", "", ":0.5..2.5", 1, 3),
        ("i64", UNSIGNED, f":{2**63}..{2**64}", 2**63, 2**64),
        ("i64", SIGNED, f":{2**62 + 1}..{2**62 + 4095}", 2**62 + 1, 2**62 + 4095),
        ("f16", "", ":1000.1..1002", 1000.1, 1002),
    ],
)
def test_random_values_lie_in_their_range(element: str, mark: str, given: str, low: float, high: float) -> None:
    echo("run", f"tensor<999x{element}>", mark, f"x=random{given}", "--out=x.npy")
    values = np.load("x.npy").tolist()
    assert low <= min(values) < max(values) < high


@pytest.mark.parametrize(
    ("element", "mark", "given"),
    [
        ("i8", SIGNED, "0..129"),
        ("i8", UNSIGNED, "-1..9"),
        ("i8", "", "0..257"),
        ("i1", "", "0..3"),
        ("i32", "", "0.2..0.8"),
        ("i64", SIGNED, "0..1e19"),
        ("f16", "", "0..1e5"),
        ("f64", "", "0..inf"),
    ],
)
def test_a_random_range_that_does_not_fit_is_refused(element: str, mark: str, given: str) -> None:
    assert "does not fit" in echo("run", f"tensor<9x{element}>", mark, f"x=random:{given}", status=1)


def test_integers_are_compared_by_value_unless_they_are_signless() -> None:
    minus_one = np.array([-1], np.int8)
    for want in np.array([255], np.uint8), np.array([255]):
        compare(minus_one, want, 0)
        assert "got -1, expected 255" in compare(minus_one, want, 1, SIGNED)
    compare(np.array([2**64 - 1], np.uint64), np.array([-1]), 1, UNSIGNED)
    compare(np.array([2**53 + 1]), np.array([2.0**53]), 1)


def test_check_demands_every_output() -> None:
    np.savez("want.npz", Same=np.zeros(4))
    words = "check", "-", "X=zeros:4", "Same=zeros:4", "Twice=zeros:4", "--expect=want.npz"
    assert "want.npz lacks the output 'Twice'" in sair(*words, input=BOTH, status=1).stderr


LARGE = {
    "one repeated": np.full(999, -1e9),
    "a modest one repeated": np.full(999, 3e3),
    "two repeated": np.repeat([-1e9, 9e8], 500),
    "a few": np.array([1e30, 2e30, 3e30]),
    "many that differ": RANDOM.uniform(1e9, 2e9, 99999),
    "spread around zero": 1e12 * RANDOM.standard_normal(999),
    "of every size": np.geomspace(10, 1e30, 999),
}


@pytest.mark.parametrize("large", LARGE)
@pytest.mark.parametrize("small", [[0], [1.5], np.linspace(1, 2, 10)], ids=["zero", "one", "ten"])
def test_large_values_hide_no_error_in_small_ones(small: Any, large: str) -> None:
    want = np.concatenate([small, LARGE[large]]).astype(np.float32)
    got = want.copy()
    got[0] += 0.25
    # Beside values that are spread around it, a zero may be one of them that was clamped.
    compare(got, want, 0 if (large, want[0]) == ("spread around zero", 0) else 1)


def test_a_repeated_one_hides_no_error_in_tiny_values() -> None:
    want = np.concatenate([np.linspace(1e-7, 2e-7, 10), np.ones(990)])
    compare(np.where(want < 1, want * 1.01, want).astype(np.float32), want, 1)


@pytest.mark.parametrize("scale", [1e-6, 1, 1e6])
@pytest.mark.parametrize("finish", [np.asarray, lambda sums: np.maximum(sums, 0)], ids=["plain", "clamped"])
def test_sums_that_cancel_are_no_error(finish: Any, scale: float) -> None:
    a, b = (scale * RANDOM.standard_normal((2, 300, 300))).astype(np.float32)
    compare(finish(a @ b).ravel(), finish(a.astype(float) @ b).ravel(), 0)


def test_a_function_that_cancels_is_no_error() -> None:
    x = np.linspace(-9, 9, 999, dtype=np.float32)
    compare(x * (1 + np.tanh(x)), x * (1 + np.tanh(x.astype(float))), 0)


def test_one_output_is_saved_as_one_array() -> None:
    values = np.asfortranarray(np.arange(6, dtype=np.uint16).reshape(2, 3))
    np.save("x.npy", values)
    text = "func.func @f(%x: memref<2x3xi16>) { memref.copy %x, %x : memref<2x3xi16> to memref<2x3xi16>\n return }"
    sair("run", "-", "x=x.npy", "--out=y.npy", input=text)
    np.testing.assert_array_equal(np.load("y.npy"), values, strict=True)
    words = "run", "-", "X=zeros:4", "Same=zeros:4", "Twice=zeros:4", "--out=z.npy"
    assert "has 2 outputs" in sair(*words, input=BOTH, status=1).stderr
    assert not Path("z.npy").exists()


def test_a_result_does_not_replace_an_output_of_its_name() -> None:
    text = "def f(result0: u8[2]) -> u8 {\n result0[i] = 200\n return 201\n}"
    sair("run", "-", "result0=zeros", "--out=out.npz", input=text)
    assert {name: array.tolist() for name, array in np.load("out.npz").items()} == {
        "result0": [200, 200],
        "result0_": 201,
    }


def test_bfloat16_loads_as_numpy_saves_it() -> None:
    np.save("x.npy", np.array([0x3FC0], np.uint16).view("V2"))
    assert echo("run", "tensor<1xbf16>", "", "x=x.npy") == "result0: 1xbf16 = [1.5]\n"


def test_an_output_goes_where_its_link_leads() -> None:
    Path("folder").mkdir()
    os.symlink("../second.npy", "folder/first.npy")
    os.symlink("folder/absent.npy", "second.npy")
    echo("run", "f64", "", "x=3", "--out=folder/first.npy")
    assert Path("folder/first.npy").is_symlink() and Path("second.npy").is_symlink()
    assert np.load("folder/absent.npy") == 3


def test_a_file_behind_a_descriptor_keeps_what_it_holds() -> None:
    Path("log").write_text("earlier\n")
    with open("log", "a") as log:
        sair("opt", "-", "-o", f"/dev/fd/{log.fileno()}", input=BOTH, pass_fds=[log.fileno()])
    assert Path("log").read_text().startswith("earlier\n") and "@both" in Path("log").read_text()
