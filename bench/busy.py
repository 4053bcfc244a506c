"""Times a product on one thread and on all, while another process keeps each processor busy.

Usage: busy.py [SIZE]      It fails if all threads take more than 1.25 times as long as one, in any of five runs.
"""

import os
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

import sair

MATMUL = Path(__file__).resolve().parents[1] / "examples/matmul.ix"
RUNS, TURNS, TURN_SECONDS = 5, 4, 0.15
LIMIT = 1.25


@contextmanager
def busy_processors() -> Iterator[None]:
    hogs = []
    try:
        for processor in os.sched_getaffinity(0):
            hogs.append(subprocess.Popen(["sh", "-c", "while :; do :; done"]))
            os.sched_setaffinity(hogs[-1].pid, {processor})
        yield
    finally:
        for hog in hogs:
            hog.kill()
            hog.wait()


def take_turn(kernel: sair.Kernel, arrays: list[np.ndarray]) -> list[float]:
    marks = [time.perf_counter()]
    while marks[-1] - marks[0] < TURN_SECONDS:
        kernel(*arrays)
        marks.append(time.perf_counter())
    return list(np.diff(marks))


def main() -> int:
    size = int(sys.argv[1]) if sys.argv[1:] else 256
    arrays = [np.ones((size, size), np.float32) for _ in range(3)]
    kernels = sair.compile(MATMUL, threads=1), sair.compile(MATMUL)
    print("| mean on one thread, ms | on all | ratio | ratio of medians |\n| --- | --- | --- | --- |")
    ratios = []
    with busy_processors():
        for _ in range(RUNS):
            one, many = [], []
            for _ in range(TURNS):
                one += take_turn(kernels[0], arrays)
                many += take_turn(kernels[1], arrays)
            ratios.append(np.mean(many) / np.mean(one))
            medians = np.median(many) / np.median(one)
            print(f"| {1e3 * np.mean(one):.3f} | {1e3 * np.mean(many):.3f} | {ratios[-1]:.2f} | {medians:.2f} |")
    return int(max(ratios) > LIMIT)


if __name__ == "__main__":
    sys.exit(main())
