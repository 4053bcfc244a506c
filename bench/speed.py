"""Times kernels beside OpenBLAS and clang -O3, prints a table, and can draw a chart."""

import argparse
import re
import statistics
import tempfile
from pathlib import Path

import chart
from race import race, typical_arguments
from workloads import WORKLOADS


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="time only the workloads whose names match")
    parser.add_argument("--sair", default="build/bin/sair")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--schedule", default="auto")
    parser.add_argument("--sized", action="store_true", help="tell the compiler the sizes, as the JIT does")
    parser.add_argument("--chart", type=Path, metavar="OUT.svg")
    return parser.parse_args()


def cpu_name() -> str:
    found = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return found[1] if found else "this CPU"


def main() -> None:
    options = parse_options()
    rows = []
    print(f"{'workload':22} {'compiling, ms':>13} {'peer':9} {'ours, µs':>10} {'peer, µs':>10} {'ratio':>6}")
    for workload in WORKLOADS:
        if not re.search(options.pattern, workload.name):
            continue
        command = [options.sair, "compile", f"--schedule={options.schedule}"]
        command += typical_arguments(workload) if options.sized else []
        with tempfile.TemporaryDirectory() as folder:
            took = race(workload, command, options.threads, Path(folder))
        peer = "OpenBLAS" if "cblas_" in workload.peer else "clang"
        rows.append((workload.name, peer, took.theirs / took.ours))
        print(
            f"{workload.name:22} {took.compiling * 1e3:13.0f} {peer:9} {took.ours * 1e6:10.2f} "
            f"{took.theirs * 1e6:10.2f} {took.theirs / took.ours:6.2f}",
            flush=True,
        )
    for peer in sorted({peer for _, peer, _ in rows}):
        mean = statistics.geometric_mean(ratio for _, other, ratio in rows if other == peer)
        print(f"geometric mean over {peer}: {mean:.2f}")
    if options.chart:
        title = f"Speed of sair over each peer ({cpu_name()}, threads: {options.threads})"
        options.chart.write_text(chart.draw(title, rows))


if __name__ == "__main__":
    main()
