"""The pool of threads, in objects and in the JIT."""

import os
from pathlib import Path

import pytest
from harness import PYTHON, execute, sair

HERE = Path(__file__).parent
LAST = """func.func @last(%n: index) -> index {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %A = memref.alloc(%n) : memref<?xindex>
  scf.parallel (%i) = (%c0) to (%n) step (%c1) {
    memref.store %i, %A[%i] : memref<?xindex>
  }
  %end = arith.subi %n, %c1 : index
  %last = memref.load %A[%end] : memref<?xindex>
  memref.dealloc %A : memref<?xindex>
  return %last : index
}"""


def with_request(request: str | None) -> dict[str, str]:
    others = {name: value for name, value in os.environ.items() if name != "OMP_NUM_THREADS"}
    return others if request is None else others | {"OMP_NUM_THREADS": request}


@pytest.fixture(scope="module")
def driver(tmp_path_factory: pytest.TempPathFactory) -> Path:
    folder = tmp_path_factory.mktemp("threads")
    for name, prefix in ("first.o", []), ("second.o", ["--prefix=other_"]):
        sair("compile", HERE / "threads.mlir", "--threads=all", "-o", name, *prefix, cwd=folder)
    wraps = "-Wl,--wrap=pthread_create,--wrap=sched_getaffinity"
    execute("cc", HERE / "threads.c", "first.o", "second.o", "-lm", wraps, cwd=folder)
    return folder / "a.out"


@pytest.mark.parametrize(
    ("scene", "asked", "threads"),
    [
        ("plain", "3", 3),
        ("plain", " 5,2", 5),
        ("plain", "1", 1),
        ("pinned", None, 1),
        ("pinned", "3x", 1),
        ("pinned", "-2", 1),
        ("stalled", "3", 1),
        ("refused", "3", 1),
        ("crowd", "3", 3),
        ("two_loops", "3", 3),
        ("cancelled", None, 1),
    ],
)
def test_each_iteration_runs_once_on_the_threads_that_can_be_had(
    driver: Path, scene: str, asked: str | None, threads: int
) -> None:
    execute(driver, scene, threads, env=with_request(asked))


def test_unloading_a_library_ends_its_threads_and_frees_its_workspaces(tmp_path: Path) -> None:
    (tmp_path / "last.mlir").write_text(LAST)
    sair("compile", "last.mlir", "--threads=3", "-o", "last.so", cwd=tmp_path)
    execute("cc", HERE / "unloading.c", cwd=tmp_path)
    execute("./a.out", "./last.so", cwd=tmp_path)


def test_the_pool_runs_on_aarch64(tmp_path: Path) -> None:
    (tmp_path / "last.mlir").write_text(LAST)
    (tmp_path / "main.c").write_text("long last(long); int main(void) { return last(1 << 20) != (1 << 20) - 1; }")
    sair("compile", "last.mlir", "--threads=3", "--target=aarch64", "-o", "last.o", cwd=tmp_path)
    execute("aarch64-linux-gnu-gcc", "-static", "main.c", "last.o", "-lm", cwd=tmp_path)
    execute("qemu-aarch64", "a.out", cwd=tmp_path)


def test_kernels_share_one_pool_which_survives_them_and_a_fork_after_openmp() -> None:
    script = f"""
import ctypes, os, signal, sair
def threads(): return os.listdir("/proc/self/task")
ctypes.CDLL("libgomp.so.1").GOMP_parallel(ctypes.CDLL(None).getpid, None, 2, 0)
before = len(threads())
for _ in range(5): assert sair.compile({LAST!r})(1 << 20) == (1 << 20) - 1
assert 2 <= len(threads()) - before <= 3  # One that compiled may still be counted.
if not os.fork():
    signal.alarm(60)
    os._exit(int(sair.compile({LAST!r})(1 << 20) != (1 << 20) - 1 or len(threads()) < 3))
assert os.wait()[1] == 0
"""
    execute(*PYTHON, "-c", script, env=with_request("3"))


def test_the_plan_is_for_the_threads_that_may_be_used(tmp_path: Path) -> None:
    program = tmp_path / "vecmat.ix"
    program.write_text("def vecmat(X: f32[k], A: f32[k, n], Y: f32[n]) { Y[j] = sum[l](X[l] * A[l, j]) }")
    words = ["opt", program, "X=zeros:4096", "A=zeros:4096x256", "Y=zeros:256", "--sair-auto-schedule"]
    plans = {count: sair(*words, env=with_request(count)).stdout for count in ("1", "16,2")}
    assert plans["16,2"] == sair(*words, "--threads=16").stdout != plans["1"]
    one = {min(os.sched_getaffinity(0))}
    assert sair(*words, env=with_request(None), preexec_fn=lambda: os.sched_setaffinity(0, one)).stdout == plans["1"]
