"""The threaded code that we generate, and its pool, under ThreadSanitizer. Two callers run each function at once."""

import re
import subprocess
from pathlib import Path

import pytest
from harness import ROOT, SECONDS, execute
from harness import sair as command

import sair

HERE = Path(__file__).parent
ROUNDS = 3
# Each dynamic size and each integer of a program gets the number.
PROGRAMS = {
    "examples/matmul.ix": 200,
    "examples/softmax.ix": 300,
    "examples/layer_norm.ix": 300,
    "tests/programs/notation/covariance.ix": 200,
    "tests/programs/notation/nbody.ix": 200,
    "tests/programs/notation/syrk.ix": 280,
    "tests/programs/pipelines/chain.ix": 600,
    "tests/programs/pipelines/smooth.ix": 150,
    "tests/programs/scheduler/column_sums.ix": 1500,
    "tests/programs/scheduler/split_reduction.ix": 700,
}
DRIVER = """
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
int _sair_checked_{name}();
void *call(void *unused) {{
  struct {{ int line, column; char message[512]; }} fault;
  int64_t results[64];
  for (int round = 0; round < {rounds}; round++)
    puts(_sair_checked_{name}({arguments}) ? fault.message : "returned");
  return unused;
}}
int main(void) {{
  pthread_t other;
  pthread_create(&other, NULL, call, NULL);
  call(NULL);
  pthread_join(other, NULL);
  struct stat threads;
  stat("/proc/self/task", &threads);
  if (threads.st_nlink - 2 >= 3) puts("a team ran");
}}"""

pytestmark = pytest.mark.usefixtures("scratch")


def c_argument(spelling: str, number: int) -> str:
    if "[" in spelling and not spelling.startswith(("memref", "tensor")):
        extents = re.findall(r"[^][, ]+", spelling.partition("[")[2])
    elif "<" in spelling:
        extents = re.findall(r"(\?|\d+)x", spelling)
    else:
        return "0.0" if "f" in spelling else f"{number}L"
    sizes = [int(size) if size.isdigit() else number for size in extents]
    strides = [1]
    for size in reversed(sizes):
        strides.insert(0, strides[0] * size)
    return f"(int64_t[]){{0, (int64_t)calloc({strides[0]}, 8), 0, {', '.join(map(str, sizes + strides[1:]))}}}"


def run_sanitized(path: Path, number: int) -> subprocess.CompletedProcess[str]:
    command("compile", path, "--threads=3", "-o", "code.ll")
    # The sanitizer overlooks masked accesses, and those of more than 16 bytes, so all are taken apart into lanes.
    code = re.sub(r'"(target|tune)-(cpu|features)"="[^"]*"', "sanitize_thread", Path("code.ll").read_text())
    # A thread rests between its claims, so that the others get their turn however busy the machine is.
    code = re.sub(r"(?m)^(?=.* call .*@sair.pool_claim)", "call void @usleep(i32 1000)\n", code)
    code += "declare void @usleep(i32)\n"
    passes = ["-passes=scalarize-masked-mem-intrin,scalarizer", "-scalarize-load-store"]
    execute("opt-19", *passes, "-o", "lanes.bc", input=code.replace(" optnone", ""))
    kernel = sair.compile(path, engine="interpreter")
    arguments = ["&fault", *["results"][: len(kernel.results)], *(c_argument(p.type, number) for p in kernel.arguments)]
    Path("driver.c").write_text(DRIVER.format(name=kernel.name, rounds=ROUNDS, arguments=", ".join(arguments)))
    execute("clang-19", "-w", "-fsanitize=thread", "-march=native", "lanes.bc", "driver.c", "-lm")
    done = subprocess.run("./a.out", capture_output=True, text=True, timeout=SECONDS, check=False)
    assert "a team ran" in done.stdout, done.stdout + done.stderr
    return done


@pytest.mark.parametrize("name", PROGRAMS)
def test_a_scheduled_program_has_no_race(name: str) -> None:
    done = run_sanitized(ROOT / name, PROGRAMS[name])
    assert (done.stderr, done.stdout.count("returned")) == ("", 2 * ROUNDS)


def test_threads_that_allocate_and_fault_have_no_race() -> None:
    done = run_sanitized(HERE / "nested_faults.mlir", 3000)
    assert (done.stderr, done.stdout.count("is past 3000")) == ("", 2 * ROUNDS)


def test_a_planted_race_is_found() -> None:
    assert "ThreadSanitizer: data race" in run_sanitized(HERE / "planted.mlir", 400).stderr
