"""Times the Python package beside NumPy's einsum and Numba, and prints tables in Markdown.

Usage: python.py [einsum] [fused] [calls] [versions] [views]      Numba must be installed for `fused` and `calls`.
"""

import statistics
import sys
import time
import timeit
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import sair

EXAMPLES = Path(__file__).resolve().parents[1] / "examples"
CONTRACTIONS = [
    ("ij,jk->ik", {"i": 512, "j": 512, "k": 512}),
    ("bij,bjk->bik", {"b": 256, "i": 32, "j": 32, "k": 32}),
    ("bhqd,bhkd->bhqk", {"b": 4, "h": 8, "q": 128, "k": 128, "d": 64}),
    ("abcd,cedf->abef", dict.fromkeys("abcdef", 20)),
    ("ij,jk,kl->il", {"i": 512, "j": 16, "k": 512, "l": 256}),
    ("bi,ij,bj->b", {"b": 2048, "i": 128, "j": 128}),
    ("ijk,jr,kr->ir", {"i": 128, "j": 128, "k": 128, "r": 16}),
    ("ij,j->i", {"i": 2048, "j": 2048}),
    ("ij,ij->i", {"i": 2048, "j": 512}),
    ("nij,nj->ni", {"n": 100_000, "i": 3, "j": 3}),
    ("i,j->ij", {"i": 1024, "j": 1024}),
    ("ij,jk->ik", {"i": 8, "j": 8, "k": 8}),
]


def random(*shape: int) -> Any:
    return np.random.default_rng(0).random(shape, np.float32)


def best_seconds(call: Callable[[], object]) -> float:
    time.sleep(0.15)  # The other side's threads spin for a while after their last call.
    once = min(timeit.repeat(call, number=1, repeat=3))
    number = max(1, round(0.01 / once))
    return min(timeit.repeat(call, number=number, repeat=10)) / number


def print_row(*cells: object) -> None:
    print("|", " | ".join(f"{cell:.3g}" if isinstance(cell, float) else str(cell) for cell in cells), "|", flush=True)


def print_header(*titles: str) -> None:
    print()
    print_row(*titles)
    print_row(*["---"] * len(titles))


def einsum() -> None:
    print_header("`f32` contraction", "sizes", "sair, ms", "NumPy with `optimize=True`, ms", "speed-up")
    ratios = []
    for subscripts, sizes in CONTRACTIONS:
        operands = [random(*map(sizes.__getitem__, term)) for term in subscripts.split("->")[0].split(",")]
        ours, theirs = (
            partial(sair.einsum, subscripts, *operands),
            partial(np.einsum, subscripts, *operands, optimize=True),
        )
        np.testing.assert_allclose(ours(), theirs(), rtol=1e-3)
        our_time, their_time = best_seconds(ours), best_seconds(theirs)
        ratios.append(their_time / our_time)
        print_row(f"`{subscripts}`", "×".join(map(str, sizes.values())), 1e3 * our_time, 1e3 * their_time, ratios[-1])
    print_row("geometric mean", "", "", "", statistics.geometric_mean(ratios))


def fused() -> None:
    from numba import njit, prange

    def softmax(X: Any, Y: Any) -> None:
        for i in prange(X.shape[0]):
            top, norm = X[i].max(), np.float32(0)
            for j in range(X.shape[1]):
                Y[i, j] = np.exp(X[i, j] - top)
                norm += Y[i, j]
            for j in range(X.shape[1]):
                Y[i, j] /= norm

    def layer_norm(X: Any, Gain: Any, Bias: Any, Y: Any) -> None:
        n = X.shape[1]
        for i in prange(X.shape[0]):
            mean, spread = X[i].sum() / np.float32(n), np.float32(0)
            for j in range(n):
                spread += (X[i, j] - mean) * (X[i, j] - mean)
            scale = np.float32(1) / np.sqrt(spread / np.float32(n) + np.float32(1e-5))
            for j in range(n):
                Y[i, j] = (X[i, j] - mean) * scale * Gain[j] + Bias[j]

    def laplacian(X: Any, Y: Any) -> None:
        for i in prange(Y.shape[0]):
            for j in range(Y.shape[1]):
                Y[i, j] = (
                    X[i, j + 1] + X[i + 2, j + 1] + X[i + 1, j] + X[i + 1, j + 2] - np.float32(4) * X[i + 1, j + 1]
                )

    jit = njit(parallel=True, fastmath=True)
    jit(lambda X: X.sum())(random(4))  # Numba's start-up is not held against its first kernel.
    print_header("kernel, on 512×1024 `f32`", "sair, ms", "Numba, ms", "first result: sair, ms", "Numba, ms")
    X, row = random(512, 1024), random(1024)
    for loops, inputs in [(softmax, [X]), (layer_norm, [X, row, row]), (laplacian, [random(514, 1026)])]:
        outputs, calls, firsts = [np.empty_like(X), np.empty_like(X)], [], []
        makers = [partial(sair.compile, EXAMPLES / f"{loops.__name__}.ix"), partial(jit, loops)]
        for make, output in zip(makers, outputs):
            start = time.perf_counter()
            call = partial(make(), *inputs, output)
            call()
            firsts.append(1e3 * (time.perf_counter() - start))
            calls.append(1e3 * best_seconds(call))
        np.testing.assert_allclose(outputs[0], outputs[1], rtol=1e-3, atol=1e-5)
        print_row(loops.__name__, *calls, *map(round, firsts))


def calls() -> None:
    from numba import njit

    @njit
    def loops(A: Any, B: Any, C: Any) -> None:
        for i in range(A.shape[0]):
            for j in range(B.shape[1]):
                total = np.float32(0)
                for k in range(A.shape[1]):
                    total += A[i, k] * B[k, j]
                C[i, j] = total

    print_header("a 4×4 matrix product", "µs")
    matmul, A, C = sair.compile(EXAMPLES / "matmul.ix"), random(4, 4), random(4, 4)
    print_row("`matmul(A, A, C)`", 1e6 * best_seconds(partial(matmul, A, A, C)))
    print_row("Numba's `loops(A, A, C)`", 1e6 * best_seconds(partial(loops, A, A, C)))
    print_row("`matmul(A, A)`", 1e6 * best_seconds(partial(matmul, A, A)))
    print_row('`sair.einsum("ij,jk", A, A)`', 1e6 * best_seconds(partial(sair.einsum, "ij,jk", A, A)))
    print_row("NumPy's `A @ A`", 1e6 * best_seconds(partial(np.matmul, A, A)))


def seconds(call: Callable[[], object]) -> float:
    return timeit.timeit(call, number=1)


def versions() -> None:
    """A call's second run is of a known class, so the difference is what the first one spent compiling."""
    print_header("1,000 matrix products of random sizes from 1 to 512", "compiling, s", "computing, s")
    for threads in (1, "all"):
        start = time.perf_counter()
        matmul = sair.compile(EXAMPLES / "matmul.ix", threads=threads)
        compiling, computing, room = time.perf_counter() - start, 0.0, random(3, 512 * 512)
        for m, k, n in np.random.default_rng().integers(1, 513, (1000, 3)):
            shapes = (m, k), (k, n), (m, n)
            call = partial(matmul, *(row[: a * b].reshape(a, b) for row, (a, b) in zip(room, shapes)))
            first, second = seconds(call), seconds(call)
            compiling, computing = compiling + first - second, computing + second
        print_row(f"`threads={threads!r}`", compiling, computing)


def views() -> None:
    print_header("time over that for a dense 768×768 `f32`", "`X.T`", "`X[:, :768]`", "`X[:, ::2]`", "`X[:, ::-1]`")
    X, wide = random(768, 768), random(768, 1536)
    for name, others in [("softmax", []), ("laplacian", [random(766, 766)]), ("matmul", [X])]:
        kernel = sair.compile(EXAMPLES / f"{name}.ix", threads=1)
        others += [random(768, 768)] * (len(kernel.arguments) - 1 - len(others))
        layouts = X, X.T, wide[:, :768], wide[:, ::2], X[:, ::-1]
        dense, *strided = (best_seconds(partial(kernel, view, *others)) for view in layouts)
        print_row(name, *(taken / dense for taken in strided))


if __name__ == "__main__":
    for table in (einsum, fused, calls, versions, views):
        if table.__name__ in sys.argv[1:] or len(sys.argv) == 1:
            table()
