"""Short integers stay short, channels move by shuffles, and conversions saturate."""

import os
import re
from typing import Any

import numpy as np
import pytest
from harness import sair as command
from loop_runs import optimized
from random_pixels import channels, elements, stages

import sair

SEEDS = int(os.environ.get("SAIR_PIXELS", "24"))
SCHEDULE = ["--sair-auto-schedule", "--convert-sair-to-loop"]


def output(text: str, arguments: dict[str, Any], **options: Any) -> Any:
    arguments = arguments | {"Y": arguments["Y"].copy()}
    sair.compile(text, **options)(**arguments)
    return arguments["Y"]


@pytest.mark.parametrize("seed", range(SEEDS))
def test_a_random_pipeline_keeps_its_results(seed: int) -> None:
    text, arguments = (channels if seed % 3 == 0 else stages)(seed)
    assert np.array_equal(output(text, arguments), output(text, arguments, engine="interpreter")), text


@pytest.mark.parametrize("wide", ["i32", "index"])
def test_a_blur_of_bytes_computes_in_16_bits(wide: str) -> None:
    text = f"""def main(X: u8[h, w], Y: u8[m, n]) {{
      T[y in 0..m, x] = {wide}(X[y, x]) + 14 * {wide}(X[y + 1, x]) + {wide}(X[y + 2, x])
      Y[y, x] = u8((T[y, x] + 14 * T[y, x + 1] + T[y, x + 2] + 128) / 256)
    }}"""
    vectors = set(re.findall(r"vector<\d+x(\w+)>", optimized(text, "znver4", *SCHEDULE)))
    assert vectors - {"i1"} == {"i8", "i16"}


def test_a_blend_of_bytes_computes_in_16_bits() -> None:
    text = """def main(X: u8[n, 4], Y: u8[n, 4]) {
      Y[i, c] = u8((i32(X[i, c]) * i32(X[i, 3]) + i32(Y[i, c]) * (255 - i32(X[i, 3])) + 127) / 255)
    }"""
    assert not re.search(r"vector<\d+xi32>", optimized(text, "znver4", *SCHEDULE))
    rng = np.random.default_rng(0)
    arguments = {name: elements(rng, "u8", (500, 4)) for name in "XY"}
    assert np.array_equal(output(text, arguments), output(text, arguments, engine="interpreter"))


def test_a_short_sum_of_differences_is_kept_in_16_bits() -> None:
    text = """def main(A: u8[n, 64], B: u8[n, 64], Y: u8[n]) {
      Y[i] = u8(sum[k](abs(i32(A[i, k]) - i32(B[i, k]))) / 64)
    }"""
    assert "i32" not in command("opt", "-", "--sair-auto-schedule", input=text).stdout.replace("array<i32", "")


@pytest.mark.parametrize("source", ["float32", "float64"])
@pytest.mark.parametrize(("target", "dtype"), [("u8", "uint8"), ("u16", "uint16"), ("i16", "int16"), ("i64", "int64")])
def test_lanes_of_floats_saturate(source: str, target: str, dtype: str) -> None:
    special = [np.nan, np.inf, -np.inf, 2.0**31, -(2.0**31), 2.0**40, -1e30, -0.9, 255.5, 256, 65535.5, -32769]
    x = np.random.default_rng(0).uniform(-300, 300, 640).astype(source)
    x[np.arange(len(special)) * 47] = special
    info = np.iinfo(dtype)
    wanted = [0 if np.isnan(v) else min(max(int(np.clip(v, -1e35, 1e35)), info.min), info.max) for v in x]
    text = f"def main(X: f{source[-2:]}[n], Y: {target}[n]) {{\n Y[i] = {target}(X[i])\n}}"
    assert output(text, {"X": x, "Y": np.zeros(640, dtype)}).tolist() == wanted


@pytest.mark.parametrize("target", ["float32", "float64"])
def test_lanes_of_long_integers_round_once(target: str) -> None:
    x = np.arange(-160, 160) * 1000003
    x[::37] = [2**31, -(2**31) - 1, 2**31 - 1, -(2**31), 2**63 - 1, -(2**63), 2**53 + 1, 2**32, 2**40 + 2**16 + 1]
    text = f"def main(X: i64[n], Y: f{target[-2:]}[n]) {{\n Y[i] = f{target[-2:]}(X[i])\n}}"
    assert np.array_equal(output(text, {"X": x, "Y": np.zeros(320, target)}), x.astype(target))


@pytest.mark.parametrize("size", [16, 64, 256])
def test_a_table_of_bytes_gives_every_entry(size: int) -> None:
    rng = np.random.default_rng(0)
    table, x = rng.permutation(256)[:size].astype(np.uint8), rng.permutation(1001).astype(np.uint8)
    text = f"def main(T: u8[{size}], X: u8[n], Y: u8[n]) {{\n Y[i] = T[X[i] & {size - 1}]\n}}"
    assert np.array_equal(output(text, {"T": table, "X": x, "Y": np.zeros_like(x)}), table[x & (size - 1)])


@pytest.mark.parametrize(("element", "dtype"), [("u8", "uint8"), ("f32", "float32"), ("f64", "float64")])
def test_a_row_is_resampled_at_any_rate(element: str, dtype: str) -> None:
    text = f"def main(P: f32[n], X: {element}[h, w], Y: {element}[h, n]) {{\n Y[y, x] = X[y, index(P[x])]\n}}"
    kernel, rng = sair.compile(text, sizes={"n": 1000, "h": 1000, "w": 1000}), np.random.default_rng(0)
    for width, places in [(3, np.linspace(0, 2.9, 99)), (150, np.linspace(149, 0, 99))] + [
        (150, np.linspace(0, 149.9, count)) for count in (20, 70, 75, 150, 411)
    ]:
        x, y = rng.integers(0, 255, (2, width)).astype(dtype), np.zeros((2, len(places)), dtype)
        kernel(places.astype(np.float32), x, y)
        assert np.array_equal(y, x[:, places.astype(np.float32).astype(int)])
