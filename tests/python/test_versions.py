"""A kernel has a version for each class of arguments: their sizes, coarsely, and how they lie."""

import itertools
import pickle
import re
import signal
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import pytest
from harness import PRELOAD, PYTHON, execute

import sair

MATMUL = "def matmul(A: f32[m, k], B: f32[k, n], C: f32[m, n]) { C[i, j] = sum[l](A[i, l] * B[l, j]) }"
WAVES = "def waves(terms: index, X: f32[n], Y: f32[n]) { Y[i] = sum[k in 0..terms](X[i] * f32(k)) }"
rng = np.random.default_rng(0)


def random(*shape: int) -> Any:
    return rng.random(shape, np.float32)


def factors(m: int, k: int, n: int) -> tuple[Any, Any]:
    return random(m, k), random(k, n)


def loops(explanation: str) -> list[str]:
    """Leaves out the reasons and the estimates."""
    return [line.partition("//")[0].strip() for line in explanation.splitlines() if re.match(r"\s*for ", line)]


def test_a_call_gets_the_schedule_for_its_sizes() -> None:
    kernel, seen = sair.compile(MATMUL, threads=1), []
    for m, k, n in [(1, 512, 512), (512, 512, 512), (512, 512, 1), (3, 3, 3)]:
        A, B = factors(m, k, n)
        np.testing.assert_allclose(kernel(A, B), A @ B, rtol=1e-4)
        tuned = sair.compile(MATMUL, threads=1, sizes={"A": (m, k), "B": (k, n), "C": (m, n)})
        assert kernel.explain() == tuned.explain()
        seen.append(tuple(loops(kernel.explain())))
    assert len(set(seen)) == len(seen)


def test_an_integer_that_bounds_a_loop_is_a_size() -> None:
    kernel, X = sair.compile(WAVES, threads=2), random(64)
    assert loops(kernel.explain(2, X)) != loops(kernel.explain(1 << 20, X))
    for terms in (-(2**63), -5, 0, 2, 1000):
        np.testing.assert_allclose(kernel(terms, X), X * sum(range(max(terms, 0))), rtol=1e-4)


def test_explain_takes_arguments_and_neither_runs_nor_remembers_them() -> None:
    kernel, (A, B), C = sair.compile(MATMUL), factors(1, 300, 300), np.zeros((1, 300), np.float32)
    before, for_one_row = kernel.explain(), kernel.explain(A, C=C, B=B)
    assert for_one_row != before == kernel.explain() and not C.any()
    assert kernel.explain(A, B, dot=True).startswith("digraph")
    kernel(A, B), kernel(B, B), kernel(A, B)
    assert kernel.explain() == for_one_row
    with pytest.raises(sair.Error, match="argument 'B' is missing"):
        kernel.explain(A)


def test_sizes_takes_the_names_of_dimensions_and_calls_decide_the_others() -> None:
    named = sair.compile(MATMUL, sizes={"m": 1, "k": 300, "n": 40})
    assert named.explain() == sair.compile(MATMUL, sizes={"A": (1, 300), "B": (300, 40), "C": (1, 40)}).explain()
    assert named.explain(*factors(200, 2, 200)) == named.explain() == pickle.loads(pickle.dumps(named)).explain()
    one_row = sair.compile(MATMUL, sizes={"m": 1})
    assert one_row.explain(*factors(200, 256, 64)) == sair.compile(MATMUL).explain(*factors(1, 256, 64))
    for sizes in ({"q": 3}, {"m": -1}, {"m": (3,)}, {"f32": 3}):
        with pytest.raises(sair.Error, match=f"'{next(iter(sizes))}'"):
            sair.compile(MATMUL, sizes=sizes)


def test_a_call_gives_the_same_bits_whatever_came_before() -> None:
    cases = [factors(*sizes) for sizes in [(1, 700, 3), (40, 700, 1), (33, 700, 50), (2, 9, 2), (33, 650, 60)]]
    forwards, backwards = sair.compile(MATMUL), sair.compile(MATMUL)
    first = [forwards(*case).tobytes() for case in cases]
    assert first == [backwards(*case).tobytes() for case in reversed(cases)][::-1]


def test_threads_may_meet_new_classes_at_once() -> None:
    kernel, cases = sair.compile(MATMUL), [factors(m, 20, n) for m in (1, 30) for n in (1, 30)] * 8
    with ThreadPoolExecutor(4) as pool:
        for (A, B), C in zip(cases, pool.map(lambda case: kernel(*case), cases)):
            np.testing.assert_allclose(C, A @ B, rtol=1e-5)


forks_beside_threads = pytest.mark.skipif(
    bool(PRELOAD), reason="the sanitizer's allocator stays locked in a child, if another thread was using it"
)


@forks_beside_threads
def test_a_child_can_compile_if_the_fork_came_during_the_first_compilation() -> None:
    script = f"""
import os, signal, threading, time, sair
for step in range(40):
    if not os.fork():
        threading.Thread(target=sair.compile, args=[{MATMUL!r}]).start()
        time.sleep(step * 2e-4)
        if not os.fork():
            signal.alarm(60)
            sair.compile({MATMUL!r})
            os._exit(0)
        os._exit(os.wait()[1] != 0)
    assert os.wait()[1] == 0"""
    execute(*PYTHON, "-W", "ignore", "-c", script)


@forks_beside_threads
def test_a_child_can_compile_whatever_other_threads_did_at_the_fork() -> None:
    script = f"""
import os, signal, threading, numpy as np, sair
kernel = sair.compile({MATMUL!r}, threads=1)
def multiply(m, n):
    return (kernel(np.ones((m, 9), "f"), np.ones((9, n), "f")) == 9).all()
thread = threading.Thread(target=lambda: [multiply(m, n) for m in (1, 2, 3) for n in (2, 4, 8)])
thread.start()
for _ in range(4):
    if not os.fork():
        signal.alarm(60)
        os._exit(not multiply(3, 8))
    assert os.wait()[1] == 0
thread.join()"""
    execute(*PYTHON, "-W", "ignore", "-c", script)


def test_a_signal_ends_a_call_that_compiles_and_the_kernel_still_works() -> None:
    steps = "".join(f" T{n + 1}[i, j] = sum[k](T{n}[i, k] * T0[k, j])\n" for n in range(12))
    kernel, X = sair.compile(f"def power(T0: f32[n, n], T12: f32[n, n]) {{\n{steps}}}"), np.eye(40, dtype=np.float32)
    signal.signal(signal.SIGVTALRM, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            signal.setitimer(signal.ITIMER_VIRTUAL, 0.01)
            kernel(X, output := np.zeros_like(X))
    finally:
        signal.signal(signal.SIGVTALRM, signal.SIG_DFL)
    assert not output.any()
    assert (kernel(X) == X).all()


def test_all_versions_share_the_globals() -> None:
    text = """
    memref.global "private" @calls : memref<f32> = dense<10.0>
    memref.global "private" constant @table : memref<2000xf32> = dense<0.5>
    func.func @count(%X: memref<?xf32>) {
      %state = memref.get_global @calls : memref<f32>
      %table = memref.get_global @table : memref<2000xf32>
      %last = arith.constant 1999 : index
      %step = memref.load %table[%last] : memref<2000xf32>
      %old = memref.load %state[] : memref<f32>
      %new = arith.addf %old, %step : f32
      memref.store %new, %state[] : memref<f32>
      linalg.fill ins(%new : f32) outs(%X : memref<?xf32>)
      return
    }"""
    kernel, schedules = sair.compile(text, threads=2), set()
    for calls, size in enumerate([1, 1 << 20, 4, 1, 100], 1):
        assert (kernel(np.zeros(size, np.float32)) == 10 + calls / 2).all()
        schedules.add(tuple(loops(kernel.explain())))
    assert len(schedules) > 2
    assert sair.compile(text)(np.zeros(1, np.float32)) == 10.5


def test_what_only_the_back_end_refuses_is_refused_by_compile() -> None:
    text = """func.func private @nowhere_defined(f32) -> f32
    func.func @apply(%X: memref<?xf32>) {
      linalg.generic {indexing_maps = [affine_map<(i) -> (i)>], iterator_types = ["parallel"]}
          outs(%X : memref<?xf32>) {
      ^bb0(%x: f32):
        %y = func.call @nowhere_defined(%x) : (f32) -> f32
        linalg.yield %y : f32
      }
      return
    }"""
    with pytest.raises(sair.Error, match="'@nowhere_defined' is not defined"):
        sair.compile(text)


def views(array: Any) -> dict[str, Any]:
    """Arrays with the same elements, of which each lies in another way."""

    def placed(*steps: int, order: str = "C") -> Any:
        room = np.full([abs(step) * size + 1 for step, size in zip(steps, array.shape)], np.nan, array.dtype, order)
        view = room[tuple(slice(None, None, step) for step in steps)][tuple(map(slice, array.shape))]
        view[...] = array
        return view

    return {
        "transposed": placed(1, 1, order="F"),
        "rows apart": placed(3, 1),
        "every other column": placed(1, 2),
        "columns far apart": placed(1, 9),
        "reversed": placed(-1, -1),
    }


BLUR = "def blur(X: f32[m, n], Y: f32[m, n]) { Y[i, j] = (X[i - 1, j] else 0) + 2 * (X[i, j + 1] else 0) }"
SCALE = "def scale(X: f32[m, n], Y: f32[m, n]) { Y[i, j] = X[i, j] / sum[k](X[i, k]) }"


@pytest.mark.parametrize("text", [BLUR, SCALE, MATMUL], ids=["blur", "scale", "matmul"])
def test_views_give_what_their_copies_do(text: str) -> None:
    kernel, X = sair.compile(text, threads=2), random(37, 37)
    count = len(kernel.arguments) - 1
    want = kernel(*[X] * count)
    outputs = itertools.chain(views(np.zeros_like(X)).values(), [np.zeros_like(X)])
    broadcast = np.broadcast_to(X[0], X.shape)
    for view, output in zip([broadcast, *views(X).values()], outputs):
        kernel(*[view] * count, output)
        np.testing.assert_allclose(output, kernel(*[view.copy()] * count) if view is broadcast else want, rtol=1e-5)
        assert output.base is None or np.isnan(output.base).sum() == output.base.size - output.size


def test_a_view_is_not_copied() -> None:
    kernel = sair.compile("def pick(X: f32[m, n], Y: f32[k]) { Y[i] = X[i + 5, i + 1] }")
    vast = np.broadcast_to(np.arange(1 << 16, dtype=np.float32), (1 << 40, 1 << 16))
    assert kernel(vast, np.zeros(3, np.float32)).tolist() == [1, 2, 3]


def test_the_schedule_follows_the_strides() -> None:
    kernel, X = sair.compile("def sums(X: f32[m, n], Y: f32[m]) { Y[i] = sum[j](X[i, j]) }"), random(256, 256)
    assert loops(kernel.explain(X)) != loops(kernel.explain(X.T))


def test_a_fault_in_a_view_names_the_dimension_as_it_was_written() -> None:
    kernel = sair.compile("def pick(X: f32[m, n], At: i32[m], Y: f32[m]) { Y[i] = X[i, At[i]] }")
    X, At, messages = random(30, 40), np.full(30, 40, np.int32), set()
    for view in (X, np.asfortranarray(X)):
        with pytest.raises(sair.Error) as fault:
            kernel(view, At)
        messages.add(str(fault.value))
    assert len(messages) == 1
