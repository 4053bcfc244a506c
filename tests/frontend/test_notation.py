"""What index notation means: each kernel runs on both engines, against NumPy."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pytest
from harness import sair

N = 7
GENERATOR = np.random.default_rng(0)
A = GENERATOR.integers(-9, 10, (N, N)).astype(np.float64)
X = GENERATOR.integers(-9, 10, N).astype(np.float64)
OLD = GENERATOR.integers(-9, 10, N).astype(np.float64)
P = GENERATOR.permutation(N).astype(np.int32)
STEPS = np.arange(N)
SIGNATURE = "A: f64[n, n], X: f64[n], P: i32[n], shift: index, Y: f64[n]"
HELPERS = """
def twice(x: f64) -> f64 { return 2 * x }
def at(V: f64[m], i: index) -> f64 { return V[i] }
def add_mirror(From: f64[m], To: f64[m]) {
  for repeat in 0..2 { To[i] += From[m - 1 - i] }
}
def doublings(x: i32) -> i32 {  # It never ends for 0.
  count = i32(0)
  while x < 8 {
    x *= 2
    count += 1
  }
  return count
}
"""
CALL = re.compile(r"\b(twice|at|add_mirror|doublings)\(")


def recur(step: Callable[[list[Any], int], Any]) -> list[Any]:
    """The sequence whose element `i` is `step(the earlier elements, i)`."""
    elements: list[Any] = []
    for i in range(N):
        elements.append(step(elements, i))
    return elements


def shifted(values: Any, by: int, padding: float = 0) -> Any:
    return np.array([values[i + by] if 0 <= i + by < N else padding for i in range(N)])


# Statements, separated by semicolons here, and the Y that they leave.
MEANINGS = {
    "Y[i] = 2 + 3 * X[i] - -X[i] / 4": 2 + 3 * X + X / 4,
    "Y[i] = X[i] % 4 + f64((P[i] - 3) / 2) + f64((P[i] - 3) % 2)": np.fmod(X, 4)
    + np.fix((P - 3) / 2)
    + np.fmod(P - 3, 2),
    "Y[i] = f64(P[i] << 2 | 1 ^ P[i] & 2)": P << 2 | 1 ^ P & 2,
    "Y[i] = X[i] > 0 && !(P[i] == 2) || i == 0 ? 1 : P[i] ? 2 : 3": np.where(
        (X > 0) & (P != 2) | (STEPS == 0), 1, np.where(P, 2, 3)
    ),
    "Y[i] = max(abs(X[i]), 3) + floor(X[i] / 2) + fma(X[i], 2, 1)": np.maximum(abs(X), 3) + X // 2 + X * 2 + 1,
    "Y[i] = f64(X[i] < 0) + f64(i8(P[i] * 50)) + f64(f16(bf16(X[i])))": (X < 0) + (P * 50).astype(np.int8) + X,
    "Y[i] = A[i, i] + A[n - 1 - i, 0]": A.diagonal() + A[::-1, 0],
    "Y[i] = X[mod(i - shift, n)] + X[clamp(i + 3, 0, n - 1)]": np.roll(X, 2) + X[np.minimum(STEPS + 3, N - 1)],
    "Y[i] = X[P[P[i]]]": X[P[P]],
    "Y[i] = X[i - 1] else 5 * X[i + shift] else -inf": shifted(X, -1, 5) * shifted(X, 2, -np.inf),
    "Y[i] = X[P[i] + 3] else X[i - 9] else 0.5": np.append(X, [0.5] * 3)[P + 3],
    "Y[i] = i + 1 < n && X[i + 1] > 0 ? X[i + 1] : 0": np.maximum(shifted(X, 1), 0),
    "Y[i] = P[i] == 0 ? -1 : f64(12 / P[i])": np.where(P, 12 // np.maximum(P, 1), -1),
    "Y[i] = i > 0 ? sum[j](A[i - 1, j]) : 9": shifted(A.sum(1), -1, 9),
    "Y[i] = sum[j, k](A[j, k] * A[i, k]) + prod[j in 1..4](f64(j))": (A @ A.T).sum(1) + 6,
    "Y[i] = sum[j](X[j] * max[k](A[j, k] + A[i, k]))": (A[:, None] + A).max(2) @ X,
    "Y[i] = f64(argmax[j](abs(A[i, j])) + 10 * argmin[j in i..n](X[j]))": abs(A).argmax(1)
    + [10 * (i + X[i:].argmin()) for i in range(N)],
    "Y[i] = f64(argmax[j in i + 1..n](-inf + X[j]))": STEPS + 1,
    "Y[i] = max[j in 0..i](X[j])": [X[:i].max(initial=-np.inf) for i in range(N)],
    "Y[i] = sum[j in 0..P[i], k in j..n](A[j, k])": [np.triu(A)[:p].sum() for p in P],
    "last = max[i](P[i]); Y[i] = sum[j in 2..last](A[i, j]) + X[last]": A[:, 2:-1].sum(1) + X[-1],
    "max[i] = max[j](A[i, j]); sum = sum[i](max[i]); Y[i] = max[i] - sum": A.max(1) - A.max(1).sum(),
    # Outputs, before and after their statement.
    "t[i] = Y[i] + 1; Y[i] = Y[i] * t[i]": OLD * (OLD + 1),
    "Y[i] = Y[n - 1 - i] + Y[i + 1] else 0": OLD[::-1] + shifted(OLD, 1),
    "Y[i] = sum[j](A[i, j] * old Y[j])": A @ OLD,
    "Y[i] = Y[i] - max[j](Y[j])": OLD - OLD.max(),
    "A[i, j] = A[j, i] - max[k](A[i, k]); Y[i] = A[i, 1]": A[1] - A.max(1),
    "A[i, j] = A[i + 1, j - 1] else 0; Y[i] = A[i, 1]": shifted(A[:, 0], 1),
    "A[i, j in i + 1..n] = i > 0 ? A[j, i] : 0; Y[i] = A[1, i]": np.where(STEPS > 1, A[:, 1], A[1]),
    "A[i in shift + 1..n, j in shift + 1..n] = A[i, shift] * A[shift, j]; Y[i] = A[i, 4]": np.where(
        STEPS > 2, A[:, 2] * A[2, 4], A[:, 4]
    ),
    "A[i, j in 0..i - 1] = 2 * A[j, i]; Y[i] = A[5, i]": np.where(STEPS < 4, 2 * A[:, 5], A[5]),
    "Y[i in (n + 1) / 2..n] = Y[n - 1 - i]": np.where(STEPS > 3, OLD[::-1], OLD),
    "Y[i in 1..n] = Y[i] - Y[0]": np.where(STEPS, OLD - OLD[0], OLD),
    "Y[i] = sum[j in i..n](A[i, j] * Y[j])": np.triu(A) @ OLD,
    "Y[i in 0..index(abs(Y[0])) % n] = 1": np.where(abs(OLD[0]) % N > STEPS, 1, OLD),
    "t[i in 0..n] = Y[n - 1 - i]; Y[i] = t[i]": OLD[::-1],
    "X[i] = X[i] + 1; Y[i] = X[i] + X[P[i]]": X + X[P] + 2,
    "X[i in 0..3] = 0; Y[i] = X[i]": np.where(STEPS < 3, 0, X),
    "Y[i in 2..n - 1] = Y[i] + Y[i + 1] + sum[j](Y[j])": np.where(
        (STEPS >= 2) & (STEPS < N - 1), OLD + shifted(OLD, 1) + OLD.sum(), OLD
    ),
    # Temporaries.
    "t[i, j] = A[j, i]; Y[i] = sum[j](t[j, i] * t[i, j]) + t[0, i]": (A * A.T).sum(1) + A[:, 0],
    "t[i in -2..n - 2] = f64(i); Y[i] = t[i - 2] + t[i] else 100": STEPS - 2 + np.where(STEPS < N - 2, STEPS, 100),
    "t[i, j in 0..i + 1] = A[i, j] + 0 * X[i]; Y[r] = max[c](t[r, c])": [A[i, : i + 1].max() for i in range(N)],
    "t[i, j in P[i]..n] = A[i, j]; Y[r] = sum[c](t[r, c]) + t[r + 1, 3] else 0": [
        A[i, P[i] :].sum() + (A[i + 1, 3] if i + 1 < N and P[i + 1] <= 3 else 0) for i in range(N)
    ],
    # Recurrences.
    "Y[i] = Y[i - 1] else 1 + Y[i - 3] else 2 + Y[i]": recur(
        lambda y, i: (y[i - 1] if i else 1) + (y[i - 3] if i > 2 else 2) + OLD[i]
    ),
    "Y[i] = i == 0 ? X[0] : max(Y[i - 1], X[i])": np.maximum.accumulate(X),
    "Y[i in 1..n] = Y[i - 1] + Y[i]": OLD.cumsum(),
    "Y[i in 1..n] = Y[i - 4 / 2 / index(2)] + Y[i]": OLD.cumsum(),
    "t[i, j] = t[i - 1, j] else X[j] + A[i, j]; Y[j] = sum[i](t[i, j])": (A.cumsum(0) + X).sum(0),
    "A[i, j] = A[i - 1, j] else 0 + A[i, j - 1] else 0 - A[i - 1, j - 1] else 0 + A[i, j]; Y[i] = A[i, i]": (
        A.cumsum(0).cumsum(1).diagonal()
    ),
    "t[s in 0..n, i] = max[p](A[p, i] + t[s - 1, p] else X[p]); Y[i] = t[n - 1, i]": recur(
        lambda t, s: ((t[-1] if s else X)[:, None] + A).max(0)
    )[-1],
    "t[i] = X[i] + sum[k in 0..i](t[k]); Y[i] = t[i]": recur(lambda t, i: X[i] + sum(t)),
    "t[i] = X[i] + t[i - shift] else 0; Y[i] = t[i]": recur(lambda t, i: X[i] + (t[i - 2] if i > 1 else 0)),
    "t[i] = X[i] + f64(i32(t[i - 1] else 0)); Y[i] = t[i]": X.cumsum(),
    "t[i] = X[i] + new t[i - 1] else 0; Y[i] = t[i]": X.cumsum(),
    "t[i in 0..1] = X[i] + sum[k in 0..i](t[k]); Y[i] = t[0]": np.full(N, X[0]),
    # `new` and `old`.
    "Y[i in 1..n] = Y[i] - old Y[i - 1]": np.append(OLD[0], np.diff(OLD)),
    "Y[i] = old Y[i - 1] else 1 + Y[i - 2] else 0": recur(
        lambda y, i: (OLD[i - 1] if i else 1) + (y[i - 2] if i > 1 else 0)
    ),
    "Y[i] = X[i] + new Y[i - shift] else 0": recur(lambda y, i: X[i] + (y[i - 2] if i > 1 else 0)),
    "Y[i] = X[i] + new Y[i + shift] else 0": X + shifted(OLD, 2),
    "Y[i] = X[i] - sum[j in 0..i](A[i, j] * new Y[j])": recur(lambda y, i: X[i] - A[i, :i] @ np.array(y)),
    "Y[i] = sum[j](new Y[j]) - old Y[P[i]]": recur(lambda y, i: sum(y) + OLD[i:].sum() - OLD[P[i]]),
    "Y[i] = 1 + new Y[n - 1 - i]": recur(lambda y, i: 1 + [*y, *OLD[i:]][N - 1 - i]),
    "Y[i in 0..4] = 1 + new Y[P[i]]": [*recur(lambda y, i: 1 + [*y[:4], *OLD[min(i, 4) :]][P[i]])[:4], *OLD[4:]],
    "new[i] = X[i]; old = X[0]; Y[i] = new[i + 1] else old * old else 0": shifted(X, 1, X[0]) * X[0],
    # Any subscript on the left, updates, `where` and `reverse`.
    "Y[P[i]] = X[i]; Y[shift] = 0": np.where(STEPS == 2, 0, X[P.argsort()]),
    "Y[i / 3] = X[i]; Y[2 * i + 4] *= 2 where i in 0..2": [X[2], X[5], X[6], OLD[3], 2 * OLD[4], OLD[5], 2 * OLD[6]],
    "Y[P[i] % 2] += X[i]; Y[i] max= 0; Y[i] min= 9": np.clip(OLD + np.bincount(P % 2, X, N), 0, 9),
    "A[i, i] = 0; Y[j + i] -= A[i, j] where j in 0..n - i, i in 0..n": OLD
    - [np.fliplr(A - np.diag(A.diagonal())).trace(N - 1 - k) for k in range(N)],
    "Y[i + 1] = Y[i] + X[i] where i in 0..n - 1": OLD[0] + np.append(0, X[:-1].cumsum()),
    "Y[i] = sum[r](X[i + r] else 0); where r in 0..shift": X + shifted(X, 1),
    "Y[i in reverse 0..n] = X[i] + Y[i + 1] else 0 + Y[i - 1] else 0": (X + shifted(OLD, -1))[::-1].cumsum()[::-1],
    "t[i in reverse 0..n] = X[i] + t[i + shift] else 0; Y[i] = t[i]": [X[i::2].sum() for i in range(N)],
    "A[shift, j] = A[shift, n - 1 - j]; A[i, 0] -= max[k](A[k, 0]); Y[j] = A[2, j]": A[2, ::-1]
    - (STEPS == 0) * max(*np.delete(A[:, 0], 2), A[2, -1]),
    "P[old P[i]] = i32(i); Y[i] = f64(P[i])": P.argsort(),
    "A[i, j in 0..index(A[0, 0] * 0) + i] = 1; Y[i] = sum[j in 0..i](A[i, j])": STEPS,
    # Variables and blocks.
    "shift *= 2; for k in reverse 1..shift { shift = 10 * shift + k }; Y[i] = f64(shift)": np.full(N, 4321),
    "s = 0.0; for k in 0..n {; if X[k] > 0 { s += X[k] } else if k == 0 { s = 50 }; Y[k] = s; }": np.maximum(
        X, 0
    ).cumsum()
    + 50 * (X[0] <= 0),
    "k = 2; t[i in 0..k, j in 0..i + k] = 1.0; k = 5; Y[i] = sum[a, b](t[a, b]) + f64(k)": np.full(N, 10),
    "t[i in 0..sum[k](i32(P[k] < 3))] = X[i]; P[i] = 0; Y[i] = t[i] else 0": np.where(STEPS < 3, X, 0),
    "if shift > 0 { k = 3; Y[i] = k * X[i] } else { k = 4; Y[i] = k }": 3 * X,
    "for k in 0..0 { Y[i] = X[i + 9] }; if shift < 0 { Y[i] = X[i - 1] }": OLD,
    "while max[i](abs(Y[i])) > 1 { Y[i] /= 2 }": OLD / 2 ** np.ceil(np.log2(abs(OLD).max())),
    "for = 1; if[i] = X[i]; while = for; reverse = 2; where = 3; Y[i in reverse..n] = if[i] * where + while": np.where(
        STEPS > 1, 3 * X + 1, OLD
    ),
    # Tables.
    "w = [[0.5, 1], [2, -3]]; Y[i] = w[i % 2, 1] * w[0, 0] + w[i, 0] else 0": [1, 0.5, 0.5, -1.5, 0.5, -1.5, 0.5],
    "w = [X[0], 1]; w[1] += w[0]; Y[i] = w[i % 2]": X[0] + STEPS % 2,
    # Calls, of HELPERS.
    "Y[i] = twice(twice(X[i])) + at(X, n - 1 - i)": 4 * X + X[::-1],
    "Y[i] = i > 0 ? at(old Y, i - 1) : at(new Y, 0)": np.append(OLD[0], OLD[:-1]),
    "Y[i in 1..n] = at(new Y, i - 1) + at(old Y, i - 1)": OLD[0] + np.append(0, OLD[:-1].cumsum()),
    "t[i in 2..n - 1] = X[i]; Y[i in 2..5] = at(t, i + 1)": np.where((STEPS > 1) & (STEPS < 5), shifted(X, 1), OLD),
    "Y[i] = P[i] > 0 ? f64(doublings(P[i])) : -1": np.array([-1, 3, 2, 2, 1, 1, 1])[P],
    "add_mirror(Y, Y); add_mirror(X, Y)": OLD + 2 * OLD[::-1] + 2 * X[::-1],
    # Comments.
    "Y[i] = X[i] / 2 // halves X; # Y[i] = 0; // 2": X / 2,
    "Y[i] = X[i] # // 2": X,
    "t[i] = X[i] // n, n; Y[i] = t[i] // 0..n": X,
    "Y[i] = (X[i] // ----; + 1 //; + 2 // 2 is enough; )": X + 3,
    "Y[i] = sum[k](1 // k < 3 ? X[k] is wrong; * f64(P[k]))": np.full(N, P.sum()),
}

FAULTS = {
    "Y[i] = X[i + 1]": "X has 7 elements, but is indexed at 7",
    "Y[P[i] + 1] += 1": "Y has 7 elements, but is indexed at 7",
    "for k in 0..n { Y[k] = X[2 * k] }": "X has 7 elements, but is indexed at 8",
    "while true { shift += 1; Y[i in 0..shift] = 0 }": "Y has 7 elements, but is indexed at 7",
    "t[i in 1..n] = X[i]; Y[i] = at(t, i)": "the range of i in t starts at 1, but it is indexed at 0",
    "t[i in 0..shift] = X[i]; add_mirror(t, Y)": "To has 7 elements, but m is 2, from From",
    "Y[i] = A[0, i - shift]": "A has 7 columns, but is indexed at -2",
    "Y[i] = X[P[i] * 2]": "X has 7 elements, but is indexed at",
    "Y[i] = X[i] + X[i - 1] + X[i - 3] + X[i - 2]": "<stdin>:2:26: error: X has 7 elements, but is indexed at -3",
    "Y[i] = X[(i - 1) % n]": "X has 7 elements, but is indexed at -1",
    "Y[i] = X[min(u8(i) - 1, 9)]": "X has 7 elements, but is indexed at",
    "Y[i] = X[min(i8(i) + 127, 0)]": "X has 7 elements, but is indexed at -12",
    "Y[i] = Y[i - 1]": "Y has 7 elements, but is indexed at -1",
    "Y[i in 0..n + 1] = 0": "Y has 7 elements, but is indexed at 7",
    "Y[i] = sum[j in 0..P[i] + 2](X[j])": "X has 7 elements, but is indexed at 7",
    "Y[i] = sum[j in 0..(shift << 61) + 1](X[4 * j])": "X has 7 elements, but is indexed at 8",
    "t[i in 0..3] = 1.0; Y[i] = t[i]": "t has 3 elements, but i runs over 7",
    "t[i] = X[i] + t[i + 2 - shift] else 0; Y[i] = t[i]": "this element of t is not computed yet",
    "t[i in 1..n] = X[i]; Y[i] = t[i]": "the range of i in t starts at 1, but it is indexed at 0",
}


def run(folder: Path, statements: str, engine: str, status: int = 0) -> str:
    np.savez(folder / "in.npz", A=A, X=X, P=P, Y=OLD, shift=2)
    body = statements.replace("; ", "\n")
    flags = ["--engine", engine, "--verify-each", "--inputs", "in.npz", "--out", "out.npz"]
    text = f"def main({SIGNATURE}) {{\n{body}\n}}{HELPERS if CALL.search(body) else ''}"
    return sair("run", "-", *flags, input=text, cwd=folder, status=status).stderr


@pytest.mark.parametrize("engine", ["jit", "interpreter"])
@pytest.mark.parametrize("statements", MEANINGS)
def test_meaning(statements: str, engine: str, tmp_path: Path) -> None:
    run(tmp_path, statements, engine)
    np.testing.assert_array_equal(np.load(tmp_path / "out.npz")["Y"], MEANINGS[statements])


@pytest.mark.parametrize("engine", ["jit", "interpreter"])
@pytest.mark.parametrize("statements", FAULTS)
def test_fault(statements: str, engine: str, tmp_path: Path) -> None:
    assert FAULTS[statements] in run(tmp_path, statements, engine, status=1)


AMBIGUOUS = [
    "Y[i] = X[i] - sum[j in 0..i](A[i, j] * Y[j])",
    "Y[i] = sum[j](A[i, j] * Y[j])",
    "Y[i] = Y[i - shift] else 0",
    "Y[i] = Y[i + shift] else 0",
    "step = 1; Y[i] = Y[i - step] else 0",
    "Y[i] = Y[i / 2]",
    "Y[i] = Y[P[i]]",
    "Y[i] = Y[i] / Y[0]",
    "Y[i] = 2 * i < n ? X[i] : Y[n - 1 - i]",
    "Y[i] = i < n - 1 ? X[i] : sum[j](Y[j])",
    "A[i, j] = j < i ? A[j, i] : X[j]",
    "A[i, j] = min(A[i, j], A[i, shift] + A[shift, j])",
    "Y[P[i]] = Y[P[i]] + 1",
    "Y[i in 1..n] = at(Y, i - 1)",
    "for k in 0..n { A[i, k] /= A[k, k] }",
]


@pytest.mark.parametrize("statements", AMBIGUOUS)
def test_a_look_back_must_say_which_contents(statements: str, tmp_path: Path) -> None:
    assert "write 'new " in run(tmp_path, statements, "interpreter", status=1)


DIVISIONS = [
    "Y[i] = X[i] // 2",
    "Y[i] = X[i]//X[0] # A ratio.",
    "Y[i] = (X[i] // 2) + 1",
    "Y[i] = X[i // shift]",
    "Y[i] = max(X[i] // 2,; 1)",
    "Y[i] = X[i] > 0 ? X[i] // 2 : 0",
    "Y[i in 0..n // 2] = 0",
    "Y[i] = X[i] // twice(2) where i in 0..n",
    "if shift // 2 > 0 {; }",
    "Y[i] = sum[k in 0..n](X[k]) // sum[k](A[i, k]) // A share.",
]


@pytest.mark.parametrize("statements", DIVISIONS)
def test_a_floor_division_is_no_comment(statements: str, tmp_path: Path) -> None:
    assert "reads as a division" in run(tmp_path, statements, "interpreter", status=1)


def test_a_hash_starts_a_comment_only_in_the_notation() -> None:
    assert "@f" in sair("opt", "-", input="# Twice.\r\n\r\n#\ndef f(x: f32) -> f32 { return x } # End.").stdout
    assert "@f" in sair("opt", "-", input="#map = affine_map<(i) -> (i)>\nfunc.func private @f()").stdout


def test_an_unread_temporary_is_a_warning_if_every_array_is_used(tmp_path: Path) -> None:
    assert "warning: 't' is a temporary that nothing reads" in run(tmp_path, "t = A[0, P[0]]; Y[i] = X[i]", "jit")


def test_equal_size_names_must_agree() -> None:
    text = "def f(A: f32[m, k], B: f32[k, n]) -> f32 { return sum[i, j, l](A[i, l] * B[l, j]) }"
    assert (
        "B has 7 rows, but k is 8, from A"
        in sair("run", "-", "A=zeros:2x8", "B=zeros:7x2", input=text, status=1).stderr
    )


def test_an_access_that_never_runs_is_no_fault() -> None:
    text = "def f(X: f32[n], m: index) -> (f32, index) { return sum[i in 0..m](X[i + 5]), n }"
    assert "result1: i64 = 2" in sair("run", "-", "X=zeros:2", "m=0", input=text).stdout


@pytest.mark.parametrize("around", ["{}", "for t in 0..m {{ {} }}"])
def test_linear_subscripts_are_checked_on_entry(around: str) -> None:
    statement = around.format("Y[i] += sum[r](X[2 * i + r] * W[r])")
    printed = sair("opt", "-", input=f"def f(X: f32[n], W: f32[k], Y: f32[m]) {{ {statement} }}").stdout
    before, _, after = printed.partition("scf.for %t" if "scf.for %t" in printed else "sair.program")
    assert "cf.assert" in before
    assert "memref.load" in after
    assert "cf.assert" not in after


@pytest.mark.parametrize(
    "statements",
    [
        "for k in reverse 0..n { A[i in k + 1..n, k] = A[k, i] }",
        "for k in 0..n { if k > 0 { A[k, j] = A[k - 1, j] } }",
        "for k in 0..n { half = k / 2; A[k, j] = A[half, j] }",
        "t[i in 1..n] = at(A, i - 1, i); A[0, j in 1..n] = t[j]",
        "steps = [0, 2, 1]; A[i in 0..n - 2, j] = sum[k](A[i + steps[k], j])",
    ],
)
def test_what_loops_branches_variables_calls_and_tables_say_needs_no_check(statements: str) -> None:
    helper = "def at(F: f32[a, b], i: index, j: index) -> f32 { return F[i, j] }" * ("at(" in statements)
    text = "def f(A: f32[n, n]) {\n" + statements.replace("; ", "\n") + "\n}\n" + helper
    assert "indexed at" not in sair("opt", "-", input=text).stdout


def test_clamped_data_need_only_an_array_that_is_not_empty() -> None:
    text = "def f(X: f32[n], P: i32[m], Y: f32[m]) { Y[i] = X[clamp(index(P[i]), 0, n - 1)] }"
    assert "cf.assert" not in sair("opt", "-", input=text).stdout.split("sair.program")[1]
    sair("run", "-", "X=zeros:0", "P=zeros:0", "Y=zeros:0", input=text)
    assert "X has 0 elements" in sair("run", "-", "X=zeros:0", "P=zeros:1", "Y=zeros:1", input=text, status=1).stderr


def test_only_the_old_elements_that_are_read_are_copied() -> None:
    text = "def f(D: i32[n, n]) { for k in 0..n { D[i, j] min= old D[i, k] + old D[k, j] } }"
    assert not re.search(r"memref.alloc.*\?x\?", sair("opt", "-", input=text).stdout)


def test_a_def_that_another_calls_is_compiled_only_as_the_entry() -> None:
    text = "def inner(x: f32) -> f32 { return x + 1 }\ndef outer(x: f32) -> f32 { return 2 * inner(x) }"
    assert "= 8" in sair("run", "-", "x=3", input=text).stdout
    assert "= 4" in sair("run", "-", "--entry", "inner", "x=3", input=text).stdout
    assert "inner" not in sair("opt", "-", input=text).stdout


@pytest.mark.parametrize(
    ("statements", "warning"),
    [
        ("for k in n - 1..0 { Y[k] = 0 }", "to count down, write 'reverse"),
        ("while shift < 0 { Y[i] = 0 }", "nothing in this loop changes its condition"),
        ("shift = 3", "'shift' is a copy of its argument"),
    ],
)
def test_a_likely_mistake_is_a_warning(statements: str, warning: str, tmp_path: Path) -> None:
    assert warning in run(tmp_path, statements, "interpreter")


def test_a_temporary_is_freed_after_its_last_use() -> None:
    stages = [f"T{s + 1}[i] = T{s}[i - 1] else 0 + T{s}[i] + T{s}[i + 1] else 0" for s in range(8)]
    text = "def f(T0: f32[n], T8: f32[n]) {\n" + "\n".join(stages) + "\n}"
    for passes in [], ["--sair-auto-schedule", "--convert-sair-to-loop"]:
        steps = re.findall(r"memref\.(alloc|dealloc)\b", sair("opt", "-", *passes, input=text).stdout)
        alive = np.cumsum([1 if step == "alloc" else -1 for step in steps])
        assert (alive.max(), alive[-1]) == (2, 0)


@pytest.mark.parametrize("subscript", ["P[i]", "mod(i - 1, 256)", "clamp(i * i, 0, 255)", "i & 255", "u16(i) >> 8"])
def test_a_subscript_that_cannot_leave_its_array_is_not_checked(subscript: str) -> None:
    text = f"def f(T: f32[256], P: u8[n], Y: f32[n]) {{ Y[i] = T[{subscript}] }}"
    assert "indexed at" not in sair("opt", "-", input=text).stdout
