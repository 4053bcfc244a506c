"""Every shape of long work can be stopped. Each test has a process of its own, which a failure leaves running."""

import re
from pathlib import Path

import numpy as np
import pytest
from harness import PYTHON, execute

import sair

ENDLESS = Path(__file__).with_name("endless.mlir")
SHAPES = re.findall(r"func.func @(\w+)", ENDLESS.read_text())
STOPPING = """
import signal, sair
class Stop(Exception): pass
def stop(*_): raise Stop
def is_stopped(work):
    signal.signal(signal.SIGALRM, stop)
    signal.setitimer(signal.ITIMER_REAL, 0.05)
    try: work()
    except Stop: return True
"""


@pytest.mark.parametrize("options", ["threads=1", "threads=3", "engine='interpreter'"])
def test_a_call_stops_and_the_kernel_still_works(options: str) -> None:
    script = f"""
for shape in {SHAPES}:
    kernel = sair.compile({str(ENDLESS)!r}, entry=shape, {options})
    if shape == "one_thread_of_many" and "engine" in {options!r}: continue
    before = kernel(100)
    assert is_stopped(lambda: kernel(1 << 60)) and kernel(100) == before, shape"""
    execute(*PYTHON, "-c", STOPPING + script)


def test_a_loop_that_is_cut_into_strips_runs_each_iteration_once() -> None:
    kernel = sair.compile("""func.func @f(%lower: index, %upper: index, %step: index) -> (index, index) {
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %r:2 = scf.for %i = %lower to %upper step %step iter_args(%count = %c0, %sum = %c0) -> (index, index) {
        %more = arith.addi %count, %c1 : index
        %larger = arith.addi %sum, %i : index
        scf.yield %more, %larger : index, index
      }
      return %r#0, %r#1 : index, index
    }""")
    top = np.iinfo(np.int64).max
    spans = [(0, 0, 1), (5, 3, 1), (-7, 300_001, 1), (1, 900_000, 7), (top - 200_000, top, 3), (-top, top, top // 3)]
    for lower, upper, step in [*spans, (-top, top, 1 << 47), (-top, top, 1 << 49), (0, top, top)]:
        indices = range(lower, upper, step)
        count, total = kernel(lower, upper, step)
        assert (count, int(total) % 2**64) == (len(indices), sum(indices) % 2**64)


def test_llvm_is_left_behind_and_the_process_still_compiles_and_exits() -> None:
    """The program is small, so that our own passes are over at once, but LLVM takes seconds over it."""
    body = "".join(f"%v{i + 1} = arith.divf %v{i}, %v{i // 2} : vector<4096xf16>\n" for i in range(40))
    text = f"""func.func @f(%A: memref<4096xf16>, %i: index) {{
      %v0 = vector.load %A[%i] : memref<4096xf16>, vector<4096xf16>
      {body} vector.store %v40, %A[%i] : memref<4096xf16>, vector<4096xf16>
      return
    }}"""
    script = f"""
assert is_stopped(lambda: sair.compile({text!r}))
assert sair.compile({str(ENDLESS)!r}, entry="while")(5) == 5"""
    execute(*PYTHON, "-c", STOPPING + script)
