"""Random pipelines on short integers, whose arithmetic is written wide, and pixels with channels side by side."""

import random
from typing import Any

import numpy as np

TYPES = {"u8": np.uint8, "i8": np.int8, "u16": np.uint16, "i16": np.int16, "i32": np.int32, "f32": np.float32}


def elements(rng: np.random.Generator, name: str, shape: tuple[int, ...]) -> Any:
    """Half are at an end of their type, where a range that is too tight would show."""
    if name == "f32":
        return rng.integers(-300, 300, shape).astype(np.float32)
    info = np.iinfo(TYPES[name])
    ends = rng.choice([info.min, info.max], shape)
    return np.where(rng.random(shape) < 0.5, ends, rng.integers(info.min, info.max, shape)).astype(TYPES[name])


def formula(r: random.Random, leaves: list[str], depth: int) -> str:
    if depth == 0:
        return r.choice(leaves)
    a, b = (formula(r, leaves, r.randrange(depth)) for _ in range(2))
    k = r.choice([1, 2, 3, 7, 16, 100, 127, 128, 129, 255, 256, 257])
    return r.choice(
        [
            *[f"({a} + {b})", f"({a} - {b})", f"({a} * {k})"] * 2,
            *[f"({a} * {b})", f"({a} + {k})", f"({k} - {a})", f"({a} / {k})", f"({a} % {k})", f"({a} & {k})"],
            *[
                f"({a} >> {k % 9})",
                f"({a} << {k % 9})",
                f"({a} ^ {b})",
                f"abs({a})",
                f"min({a}, {b})",
                f"max({a}, {b})",
            ],
            f"({a} * {leaves[-1]} + {b} * ({k} - {leaves[-1]}))",
            *[f"min(max({a}, 0), 255)", f"({a} {r.choice(['<', '>=', '=='])} {b} ? {a} : {k})"],
        ]
    )


def stages(seed: int) -> tuple[str, dict[str, Any]]:
    """A temporary, which is read at its own point, by a stencil or by a fold."""
    r, rng = random.Random(seed), np.random.default_rng(seed)
    source, wide = r.choice(["u8", "u8", "u8", "i8", "u16", "i16"]), r.choice(["i32", "i32", "i64", "index"])
    target = r.choice(["u8", "u8", "i8", "i16", "i32", "f32"])
    first = formula(r, [f"{wide}(X[y, x])", f"{wide}(Z[y, x])"], 3)
    fold = f"{r.choice(['sum', 'sum', 'max', 'min'])}[k in 0..3](T[y, x + k])"
    reads = r.choice([["T[y, x]"], ["T[y, x]", "T[y, x + 2]"], [fold], [fold, f"{wide}(p)"]])
    second = formula(r, reads, r.randrange(3))
    text = f"""def main(p: {source}, X: {source}[h, w], Z: {source}[h, w], Y: {target}[h, n]) {{
      T[y, x] = {first}
      Y[y, x in 0..n] = {target}({second}) + {target}(T[y, x] > {wide}(Z[y, x]) + {wide}(p))
    }}"""
    arrays = {name: elements(rng, source, (9, 133)) for name in "XZ"}
    return text, {"p": elements(rng, source, (1,))[0], **arrays, "Y": elements(rng, target, (9, 131))}


def channels(seed: int) -> tuple[str, dict[str, Any]]:
    """Channels that are computed alike, mixed into one, or updated in place."""
    r, rng = random.Random(seed), np.random.default_rng(seed)
    count, source, target = r.choice([2, 3, 3, 4]), r.choice(["u8", "u8", "u16", "f32"]), r.choice(["u8", "u16", "f32"])
    mixed = " + ".join(f"{c + 1} * f32(X[i, {c}])" for c in range(count))
    value = r.choice(
        [
            "f32(X[i, c]) * 2 + S[i]",
            "f32(X[i, c]) * f32(c) - f32(Y[i, c])",
            f"f32(X[i, c]) > S[i] ? {mixed} : S[i]",
            f"f32(X[i, {count - 1} - c]) - S[i]",
            f"min(f32(X[i, c]), f32(X[i, {count - 1}])) - f32(Y[i, c])",
            "f32(X[i, 1]) + f32(Y[i, c])",
            mixed,
        ]
    )
    text = f"""def main(S: f32[n], X: {source}[n, {count}], Y: {target}[n, {count}]) {{
      Y[i, c in 0..{count}] = {target}({value})
    }}"""
    shape = (203, count)
    return text, {
        "S": elements(rng, "f32", (203,)),
        "X": elements(rng, source, shape),
        "Y": elements(rng, target, shape),
    }
