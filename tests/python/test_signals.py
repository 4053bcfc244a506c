"""Signal handlers run during a call or a compilation, as they do between Python's own instructions."""

import signal
import threading
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pytest
from harness import PYTHON, execute

import sair

Alarm = Callable[[Callable[[], object]], None]
WAVES = "def waves(terms: index, X: f64[n], Y: f64[n]) { Y[i] = sum[k in 0..terms](sin(X[i] + f64(k % 7))) }"
WAIT = """func.func @wait(%flag: memref<i8>) {
  %unset = arith.constant 0 : i8
  scf.while : () -> () {
    %now = memref.load %flag[] : memref<i8>
    %waiting = arith.cmpi eq, %now, %unset : i8
    scf.condition(%waiting)
  } do { scf.yield }
  return
}"""
FOREVER = 2**60
X = np.linspace(0, 1, 4096)


class Stop(Exception):
    pass


def stop() -> None:
    raise Stop


@pytest.fixture
def alarm() -> Iterator[Alarm]:
    """Makes a function the handler of a signal that comes once this process has computed for a moment."""

    def arrange(handler: Callable[[], object]) -> None:
        signal.signal(signal.SIGVTALRM, lambda *_: handler())
        signal.setitimer(signal.ITIMER_VIRTUAL, 0.05)

    yield arrange
    signal.setitimer(signal.ITIMER_VIRTUAL, 0)
    signal.signal(signal.SIGVTALRM, signal.SIG_DFL)


def assert_works(waves: sair.Kernel) -> None:
    np.testing.assert_allclose(waves(7, X), np.sin(X[:, None] + np.arange(7)).sum(1), atol=1e-9)


@pytest.mark.parametrize("options", [{"threads": 1}, {"threads": 3}, {"engine": "interpreter"}], ids=str)
def test_a_handler_that_raises_ends_a_call_and_the_kernel_still_works(alarm: Alarm, options: dict[str, Any]) -> None:
    waves = sair.compile(WAVES, **options)
    for _ in range(2):
        alarm(stop)
        with pytest.raises(Stop):
            waves(FOREVER, X)
        assert_works(waves)


def test_the_interpreter_can_be_stopped_among_empty_ranges(alarm: Alarm) -> None:
    text = "def f(terms: index, X: f64[n]) -> f64 { return sum[k in 0..terms, j](X[j] * f64(k)) }"
    kernel = sair.compile(text, engine="interpreter")
    alarm(stop)
    with pytest.raises(Stop):
        kernel(FOREVER, np.zeros(0))


def test_a_handler_that_raises_ends_a_compilation(alarm: Alarm) -> None:
    steps = "".join(f" T{n + 1}[i, j] = sum[k](exp(T{n}[i, k]) * T{n}[k, j])\n" for n in range(3000))
    text = f"def long(T0: f32[n, n], T3000: f32[n, n]) {{\n{steps}}}"
    alarm(stop)
    with pytest.raises(Stop):
        sair.compile(text)
    assert_works(sair.compile(WAVES))


def test_a_call_goes_on_after_a_handler_that_returns(alarm: Alarm) -> None:
    wait, flag = sair.compile(WAIT, engine="interpreter"), np.zeros((), np.int8)
    alarm(lambda: flag.fill(1))
    assert wait(flag) is None


def test_a_handler_may_call_the_kernel_that_it_interrupts(alarm: Alarm) -> None:
    def call_and_wait_for_another() -> None:
        assert_works(waves)
        alarm(stop)

    waves = sair.compile(WAVES, threads=2)
    alarm(call_and_wait_for_another)
    with pytest.raises(Stop):
        waves(FOREVER, X)


def test_a_call_on_another_thread_is_left_alone(alarm: Alarm) -> None:
    wait, flag, returned = sair.compile(WAIT, engine="interpreter"), np.zeros((), np.int8), []
    thread = threading.Thread(target=lambda: returned.append(wait(flag)))
    waves = sair.compile(WAVES, threads=1)
    thread.start()
    alarm(stop)
    with pytest.raises(Stop):
        waves(FOREVER, X)
    flag.fill(1)
    thread.join()
    assert returned == [None]


def test_ctrl_c_works_in_a_child_that_another_thread_forked() -> None:
    script = f"""
import os, signal, threading, numpy as np, sair
waves = sair.compile({WAVES!r}, threads=1)
signal.signal(signal.SIGINT, signal.default_int_handler)
def fork():
    if os.fork():
        return os.wait()
    try:
        threading.Timer(0.1, os.kill, [os.getpid(), signal.SIGINT]).start()
        waves({FOREVER}, np.ones(9))
    except KeyboardInterrupt:
        print("interrupted", flush=True)
    os._exit(0)
thread = threading.Thread(target=fork)
thread.start()
thread.join()"""
    assert execute(*PYTHON, "-c", script).stdout == "interrupted\n"
