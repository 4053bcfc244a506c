"""Long random networks of integers in index notation, with now and then a statement that no graph can take.

`python3 random_statements.py SEED` prints one.
"""

import random
import sys

SIGNATURE = "X: i32[n, d], W: i32[d, d], L: i32[3, d, d], B: i32[d], a: i32, Y: i32[n, d]"
# Each assigns `{t}[i, j]`, from the earlier arrays `{p}` and `{q}`.
DEFINITIONS = [
    "{t}[i, j] = max(sum[k]({p}[i, k] * W[k, j]) + B[j], -9)",
    "{t}[i, j] = sum[k]({p}[i, k] * W[j, k]) - {q}[i, j]",
    "{t}[i, j] = sum[k]({p}[i, k] * L[1, k, j]) + sum[k]({q}[i, k] * L[2, j, k])",
    "{t}[i, j] = sum[r, k]({p}[i, k] * L[r, k, j]) * a",
    "{t}[i, j] = {p}[i, j] - max[k]({q}[i, k]) + min[k]({p}[k, j])",
    "{t}[i, j] = i <= j ? a + i32(j) : i32(n) where i in 0..n, j in 0..d",
    "{t}[i, j] = {p}[i, j]",
    "{t}_s[i, k] = sum[j]({p}[i, j] * {q}[k, j])\n{t}[i, j] = sum[k]({t}_s[k, i] * {p}[k, j])",
    "{t}_w[r in 0..6, j, i] = {p}[i, j] * i32(r)\n"
    "{t}[i, j] = sum[r in 0..3]({t}_w[2 * r + 1, j, i] ^ {t}_w[4 - r, j, i]) + {t}_w[5, j, i]",
    "{t}[i, j] = sum[r in 0..2, k]({p}[i, k] * L[r + 1, k, j])",
    "{t}_c[j] = sum[i]({p}[i, j])\n{t}[i, j] = {q}[i, j] + sum[k]({t}_c[k] * W[k, j])",
    "{t}[i, j] = {q}[i, j]\n{t}[i, j] += sum[k]({p}[i, k] * W[k, j])",
    "{t}[i, j] = 0 * {p}[i, j]\nlayer({p}, W, {t})",
]
UPDATES = ["{p}[i, j] = {p}[i, j] * 3 + {q}[i, j]", "{p}[i, j] -= B[j]"]
OBSTACLES = [
    "a += sum[i, j]({p}[i, j])",
    "Y[i, j] += {p}[i, j]",
    "{p}[i, j] += {p}[i, j - 1] else 0",
    "{p}[i, j] = sum[k](old {p}[i, k] * W[k, j])",
    "{p}[i, j] = {p}[i, d - 1 - j]",
    "{p}[i, j in 1..d] = B[j]",
    "{p}[i, j] += max[k](sum[r](W[k, r] * W[r, j]))",
    "for s in 0..2 {{ {p}[i, j] += B[j] }}",
]


def shapes(n: int, d: int) -> list[tuple[int, ...]]:
    """Of the arrays before `a`."""
    return [(n, d), (d, d), (3, d, d), (d,)]


def network(seed: int, length: int = 32) -> str:
    rng, names, lines = random.Random(seed), ["x"], ["x[i, j] = X[i, j]"]
    for _ in range(rng.choice([1, 1, 2])):
        for _ in range(length):
            p, q, t = names[-1], rng.choice(names[-6:]), f"t{len(names)}"
            lines.append(rng.choice(DEFINITIONS).format(p=p, q=q, t=t))
            lines.append(f"{t}[i, j] += {p}[i, j]")
            if rng.random() < 0.2:
                lines.append(rng.choice(UPDATES).format(p=p, q=q))
            names.append(t)
        lines.append(rng.choice(OBSTACLES).format(p=rng.choice(names[-3:])))
    lines.append(f"Y[i, j] += {names[-1]}[i, j] + {names[-2]}[i, j] + {rng.choice(names)}[i, j] + a")
    body = "\n".join(lines)
    layer = "def layer(A: i32[m, c], M: i32[c, e], Z: i32[m, e]) { Z[i, j] = sum[k](A[i, k] * M[k, j]) >> 1 }"
    return f"{layer}\ndef main({SIGNATURE}) {{\n{body}\n}}\n"


if __name__ == "__main__":
    print(network(int(sys.argv[1])))
