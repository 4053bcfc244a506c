"""What compiled code keeps, what it gives back, and how long its arrays live."""

import gc
import resource
import threading
from pathlib import Path

import numpy as np
import pytest
from harness import PRELOAD, PYTHON, execute
from harness import sair as run_sair

import sair

MIB = 1 << 20
CONSTANTS = "%c0 = arith.constant 0 : index\n%c1 = arith.constant 1 : index\n"
measures_memory = pytest.mark.skipif(bool(PRELOAD), reason="the sanitizer has an allocator of its own")


def chain(length: int) -> str:
    """Each temporary is the one before it, reversed, plus 1. The result is `length`."""
    link = """%t{next} = memref.alloc(%n) : memref<?xindex>
      scf.for %i = %c0 to %n step %c1 {{
        %j = arith.subi %end, %i : index
        %x = memref.load %t{this}[%j] : memref<?xindex>
        %y = arith.addi %x, %c1 : index
        memref.store %y, %t{next}[%i] : memref<?xindex>
      }}
      memref.dealloc %t{this} : memref<?xindex>\n"""
    return f"""func.func @chain(%n: index) -> index {{
      {CONSTANTS} %end = arith.subi %n, %c1 : index
      %t0 = memref.alloc(%n) : memref<?xindex>
      linalg.fill ins(%c0 : index) outs(%t0 : memref<?xindex>)
      {"".join(link.format(this=i, next=i + 1) for i in range(length))}
      %last = memref.load %t{length}[%end] : memref<?xindex>
      memref.dealloc %t{length} : memref<?xindex>
      return %last : index
    }}"""


def resident_bytes() -> int:
    return int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize()


@measures_memory
@pytest.mark.parametrize("count", [5_000, 200_000, 3_000_000])
def test_repeated_calls_fault_no_pages_in(count: int) -> None:
    kernel = sair.compile(chain(3), threads=1)
    kernel(count)
    before = resource.getrusage(resource.RUSAGE_THREAD).ru_minflt
    assert all(kernel(count) == 3 for _ in range(10))
    assert resource.getrusage(resource.RUSAGE_THREAD).ru_minflt - before < 10


@measures_memory
def test_what_a_private_function_returns_is_a_workspace_too() -> None:
    kernel = sair.compile(f"""func.func private @make(%n: index) -> memref<?xindex> {{
      %A = memref.alloc(%n) : memref<?xindex>
      linalg.fill ins(%n : index) outs(%A : memref<?xindex>)
      return %A : memref<?xindex>
    }}
    func.func @f(%n: index) -> (index, memref<?xindex>) {{
      {CONSTANTS} %A = call @make(%n) : (index) -> memref<?xindex>
      %x = memref.load %A[%c1] : memref<?xindex>
      memref.dealloc %A : memref<?xindex>
      %B = memref.alloc(%c1) : memref<?xindex>
      return %x, %B : index, memref<?xindex>
    }}""")
    before = resident_bytes()
    assert kernel(5 * MIB)[0] == 5 * MIB
    assert resident_bytes() - before > 38 * MIB


@measures_memory
def test_a_chain_holds_two_temporaries_which_go_with_the_kernel() -> None:
    assert sair.compile(chain(20), threads=1)(2 * MIB) == 20  # The compiler takes its own memory first.
    kernel = sair.compile(chain(20), threads=1)
    before = resident_bytes()
    assert kernel(2 * MIB) == 20
    assert 30 * MIB < resident_bytes() - before < 40 * MIB
    del kernel
    gc.collect()
    assert resident_bytes() - before < 4 * MIB


@measures_memory
def test_what_a_kernel_keeps_is_bounded() -> None:
    kernel = sair.compile(chain(1), threads=1)
    before = resident_bytes()
    for mebibytes in 1, 5, 21, 90, 130, 3:
        assert kernel(mebibytes * MIB // 8) == 1
        assert resident_bytes() - before < 132 * MIB


@measures_memory
def test_malloc_still_maps_large_blocks_by_themselves() -> None:
    """It stops doing so once it has seen such a block freed."""
    script = f"""
import ctypes, sair
assert sair.compile({chain(2)!r})(1 << 21) == 2
libc = ctypes.CDLL(None)
libc.malloc.restype = ctypes.c_size_t
assert libc.malloc(12 << 20) % 4096 == 16"""
    execute(*PYTHON, "-c", script)


def test_concurrent_calls_have_workspaces_of_their_own() -> None:
    kernel, results = sair.compile(chain(4)), []
    callers = [
        threading.Thread(target=lambda size=size: results.extend(kernel(size + 999 * i) for i in range(50)))
        for size in (3_000, 20_000, 21_000, 70_000)
    ]
    for caller in callers:
        caller.start()
    for caller in callers:
        caller.join()
    assert results == [4] * 200


@pytest.mark.parametrize("engine", ["jit", "interpreter"])
def test_each_live_run_of_an_alloca_has_its_own_memory(engine: str) -> None:
    """Two earlier runs are alive: one through a view, and one that a branch may have kept for long."""
    kernel = sair.compile(
        f"""func.func @f(%x: memref<1xindex>, %n: index) -> (index, index) {{
      {CONSTANTS} %c7 = arith.constant 7 : index
      %seen = memref.cast %x : memref<1xindex> to memref<?xindex>
      %r:2 = scf.for %i = %c0 to %n step %c1 iter_args(%old = %seen, %kept = %x)
          -> (memref<?xindex>, memref<1xindex>) {{
        %new = memref.alloca() : memref<1xindex>
        memref.store %i, %new[%c0] : memref<1xindex>
        %a = memref.load %old[%c0] : memref<?xindex>
        %sum = arith.addi %a, %i : index
        memref.store %sum, %new[%c0] : memref<1xindex>
        %is_seventh = arith.cmpi eq, %i, %c7 : index
        %keep = arith.select %is_seventh, %new, %kept : memref<1xindex>
        %view = memref.cast %new : memref<1xindex> to memref<?xindex>
        scf.yield %view, %keep : memref<?xindex>, memref<1xindex>
      }}
      %last = memref.load %r#0[%c0] : memref<?xindex>
      %seventh = memref.load %r#1[%c0] : memref<1xindex>
      return %last, %seventh : index, index
    }}""",
        engine=engine,
    )
    assert kernel(np.array([100]), 20) == (100 + sum(range(20)), 100 + sum(range(8)))


def test_an_alloca_that_memory_holds_stays_alive() -> None:
    kernel = sair.compile(f"""func.func @f(%n: index) -> index {{
      {CONSTANTS} %cells = memref.alloca(%n) : memref<?xmemref<index>>
      scf.for %i = %c0 to %n step %c1 {{
        %cell = memref.alloca() : memref<index>
        memref.store %i, %cell[] : memref<index>
        memref.store %cell, %cells[%i] : memref<?xmemref<index>>
      }}
      %total = scf.for %i = %c0 to %n step %c1 iter_args(%sum = %c0) -> index {{
        %cell = memref.load %cells[%i] : memref<?xmemref<index>>
        %x = memref.load %cell[] : memref<index>
        %next = arith.addi %sum, %x : index
        scf.yield %next : index
      }}
      return %total : index
    }}""")
    assert kernel(100) == sum(range(100))


@measures_memory
def test_carried_allocas_do_not_pile_up() -> None:
    """They are kept as workspaces when the call ends, so any that had piled up would show."""
    kernel = sair.compile(f"""func.func @f(%x: memref<4096xindex>, %n: index) -> index {{
      {CONSTANTS} %last = scf.for %i = %c0 to %n step %c1 iter_args(%old = %x) -> memref<4096xindex> {{
        %new = memref.alloca() : memref<4096xindex>
        %a = memref.load %old[%c1] : memref<4096xindex>
        %b = arith.addi %a, %c1 : index
        linalg.fill ins(%b : index) outs(%new : memref<4096xindex>)
        scf.yield %new : memref<4096xindex>
      }}
      %count = memref.load %last[%c0] : memref<4096xindex>
      return %count : index
    }}""")
    before = resident_bytes()
    assert kernel(np.zeros(4096, np.int64), 2000) == 2000
    assert resident_bytes() - before < 4 * MIB


@pytest.mark.parametrize("engine", ["jit", "interpreter"])
def test_a_small_stack_ends_a_recursion_or_a_large_frame_with_a_fault(engine: str) -> None:
    text = f"""func.func @deep(%n: index) -> index {{
      {CONSTANTS} %is_done = arith.cmpi eq, %n, %c0 : index
      %depth = scf.if %is_done -> index {{ scf.yield %c0 : index }} else {{
        %fewer = arith.subi %n, %c1 : index
        %below = func.call @deep(%fewer) : (index) -> index
        %more = arith.addi %below, %c1 : index
        scf.yield %more : index
      }}
      return %depth : index
    }}
    func.func @wide(%i: index) -> index {{
      %table = memref.alloca() : memref<16000xindex>
      linalg.fill ins(%i : index) outs(%table : memref<16000xindex>)
      %x = memref.load %table[%i] : memref<16000xindex>
      return %x : index
    }}"""
    nested = "func.func @f(%x: i1) {" + "scf.if %x {" * 150 + 'cf.assert %x, "no"' + "}" * 150 + "return }"
    script = f"""
import concurrent.futures, threading, sair
deep, wide = (sair.compile({text!r}, entry=entry, engine={engine!r}) for entry in ("deep", "wide"))
threading.stack_size(100 << 10)
submit = concurrent.futures.ThreadPoolExecutor(1).submit
assert submit(sair.compile, {nested!r}).result()(True) is None
assert submit(deep, 5).result() == 5
assert "nested too deeply" in str(submit(deep, 10**6).exception())
assert {engine == "interpreter"} or "too little stack" in str(submit(wide, 3).exception())
assert wide(3) == 3
threading.stack_size(32 << 10)
error = concurrent.futures.ThreadPoolExecutor(1).submit(sair.compile({nested!r}, engine={engine!r}), True).exception()
assert error is None or "stack" in str(error)"""
    execute(*PYTHON, "-c", script)


def test_hundreds_of_arrays_survive_the_checks_between_the_entry_and_their_loop(tmp_path: Path) -> None:
    """So many values live through so many blocks that they are kept in stack slots."""
    names = [f"A{i}" for i in range(150)]
    parameters, terms = ", ".join(f"{name}: i32[m, n]" for name in names), (f"{name}[i, j]" for name in names)
    text = f"def f({parameters}, Y: i32[m, n]) {{ Y[i, j] = {' - '.join(terms)} }}"
    arguments = [f"{name}=random:3x5" for name in names]
    assert "agrees" in run_sair("check", "-", "--threads", "1", *arguments, "Y=zeros:3x5", input=text).stdout
    run_sair("compile", "-", "-o", tmp_path / "f.ll", input=text)
    assert (tmp_path / "f.ll").read_text().count("alloca i64") > len(names)
