"""Each vector math function keeps the bound that docs/reference/numerics.md states, against libm's `long double`."""

import ctypes
import re
from pathlib import Path
from typing import Any

import numpy as np
import pytest
from harness import ROOT, sair
from numpy.typing import NDArray

Array = NDArray[Any]
SAMPLES = 8_000
TYPES = {"f32": np.float32, "f64": np.float64}
ROW = re.compile(r"^\| `math\.(\w+)` \| ([\d.]+) \| ([\d.]+) \|", re.MULTILINE)
BOUNDS = {
    (name, element): float(bound)
    for name, *bounds in ROW.findall((ROOT / "docs/reference/numerics.md").read_text())
    for element, bound in zip(TYPES, bounds, strict=True)
}
NUMPY_NAMES = {"atan": "arctan", "powf": "power"}

PROGRAM = """
func.func @main(%X: memref<?x{T}>, %Y: memref<?x{T}>, %Out: memref<?x{T}>) {{
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %n = memref.dim %X, %c0 : memref<?x{T}>
  scf.for %i = %c0 to %n step %c1 {{
    %x = memref.load %X[%i] : memref<?x{T}>
    %y = memref.load %Y[%i] : memref<?x{T}>
    %result = math.{name} {operands} : {T}
    memref.store %result, %Out[%i] : memref<?x{T}>
  }} {{sair.vectorize = 16}}
  func.return
}}
"""


class LongDouble(ctypes.c_longdouble):
    """ctypes would round its own type to a Python float."""


def exact(name: str, *operands: Array) -> Array:
    wide = [operand.astype(np.longdouble) for operand in operands]
    if name == "rsqrt":
        return np.asarray(1 / np.sqrt(wide[0]))
    if name != "erf":
        return np.asarray(getattr(np, NUMPY_NAMES.get(name, name))(*wide))
    erf = ctypes.CDLL("libm.so.6").erfl
    erf.argtypes, erf.restype = [ctypes.c_longdouble], LongDouble
    return np.frombuffer(b"".join(bytes(erf(float(x))) for x in operands[0]), np.longdouble)


def special_values(dtype: Any) -> Array:
    info = np.finfo(dtype)
    edges = [info.smallest_subnormal, info.tiny, info.max, np.log(info.max), np.log(info.smallest_subnormal)]
    values = np.array([0, 0.5, 1, 2, 3, np.inf, np.nan, *edges], dtype)
    return np.concatenate([values, -values])


def operand_pairs(dtype: Any) -> tuple[Array, Array]:
    """Any bit patterns, the ranges where the formulas change, and powers that stay finite."""
    random = np.random.default_rng(0)
    limit = np.log(np.finfo(dtype).max)
    ranges = [random.uniform(-reach, reach, SAMPLES) for reach in (0.5, 2, 8, 1.2 * limit, 2**18)]
    near_poles = np.arange(SAMPLES) * (np.pi / 2)
    patterns = np.frombuffer(random.bytes(SAMPLES * dtype().itemsize), dtype)
    x = np.concatenate([patterns, near_poles, *ranges], dtype=dtype)
    y = random.uniform(-limit, limit, x.size) / np.log(np.abs(x))
    y[::3] = np.round(y[::3])
    special_x, special_y = np.meshgrid(special_values(dtype), special_values(dtype))
    return np.append(x, special_x), np.append(y.astype(dtype), special_y)


def errors_in_ulps(actual: Array, expected: Array) -> Array:
    """Infinity counts as the step after the largest number. A wrong NaN or sign of zero is infinitely wrong."""
    info = np.finfo(actual.dtype)
    beyond = np.ldexp(np.longdouble(1), info.maxexp)
    got, want = (np.clip(array.astype(np.longdouble), -beyond, beyond) for array in (actual, expected))
    exponent = np.clip(np.frexp(want)[1] - 1, info.minexp, info.maxexp - 1)
    errors = np.abs(got - want) / np.ldexp(np.longdouble(1), np.where(want == 0, info.minexp, exponent) - info.nmant)
    errors[np.isnan(errors) | (np.signbit(got) != np.signbit(want))] = np.inf
    return np.where(np.isnan(got) & np.isnan(want), 0, errors)


def worst_error(name: str, element: str, folder: Path, *target: str) -> tuple[float, str]:
    program, inputs, outputs = folder / "math.mlir", folder / "in.npz", folder / "out.npz"
    program.write_text(PROGRAM.format(T=element, name=name, operands="%x, %y" if name == "powf" else "%x"))
    x, y = operand_pairs(TYPES[element])
    np.savez(inputs, X=x, Y=y, Out=x)
    program.write_text(sair("opt", program, "--sair-optimize-loops", *target).stdout)
    sair("run", program, "--inputs", inputs, "--out", outputs, "--fp", "strict" if target else "relaxed")
    actual = np.load(outputs)["Out"]
    errors = errors_in_ulps(actual, exact(name, x, y) if name == "powf" else exact(name, x))
    at = errors.argmax()
    return float(errors[at]), f"{errors[at]:.2f} ULP at x = {x[at]!r}, y = {y[at]!r}: {actual[at]!r}"


@pytest.mark.parametrize(("name", "element"), BOUNDS)
@pytest.mark.parametrize("target", [(), ("--target", "x86_64-linux-gnu", "--cpu", "x86-64")], ids=["host", "no-fma"])
def test_the_error_is_within_its_bound(name: str, element: str, target: tuple[str, ...], tmp_path: Path) -> None:
    with np.errstate(all="ignore"):
        error, story = worst_error(name, element, tmp_path, *target)
    assert error <= BOUNDS[name, element], story


SMALL_POWERS = np.arange(-17, 18) / 2


@pytest.mark.parametrize("element", TYPES)
def test_a_small_power_is_accurate_and_the_same_as_a_constant(element: str, tmp_path: Path) -> None:
    dtype, info = TYPES[element], np.finfo(TYPES[element])
    random = np.random.default_rng(0)
    with np.errstate(all="ignore"):
        y = SMALL_POWERS[:, None].astype(dtype)
        near_ends = [random.uniform(-20, 20, SAMPLES // 4) + end for end in (info.minexp, 0, info.maxexp)]
        x = np.exp2(np.concatenate(near_ends) / y) * random.choice([1, 1, -1], 3 * SAMPLES // 4)
        x = np.hstack([x, np.tile(special_values(dtype), (len(y), 1))]).astype(dtype)
        constants = "".join(f"  F{row}[j] = pow(X[{row}, j], {power})\n" for row, power in enumerate(SMALL_POWERS))
        fixed = {f"F{row}": x[row] for row in range(len(y))}
        array, parameters = f"{element}[{len(y)}, n]", ", ".join(f"{name}: {element}[n]" for name in fixed)
        kernel = f"def main(X: {array}, Y: {element}[{len(y)}], Varied: {array}, {parameters}) {{\n"
        kernel += f"  Varied[i, j] = pow(X[i, j], Y[i])\n{constants}}}\n"
        np.savez(tmp_path / "in.npz", X=x, Y=y[:, 0], Varied=x, **fixed)
        sair("run", "-", "--inputs", tmp_path / "in.npz", "--out", tmp_path / "out.npz", input=kernel)
        got = np.load(tmp_path / "out.npz")
        assert errors_in_ulps(got["Varied"], exact("powf", x, y)).max() <= BOUNDS["powf", element]
        assert not errors_in_ulps(np.stack([got[name] for name in fixed]), got["Varied"].astype(np.longdouble)).any()
