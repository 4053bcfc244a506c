"""Draws speed ratios as bars on a logarithmic axis, in SVG. As a script, it draws the rows of a race that it reads."""

import argparse
import math
import re
import sys
from html import escape
from pathlib import Path

ROW, LABEL_WIDTH, OCTAVE, TOP = 16, 250, 90, 50
TICKS = [0.5, 1, 2, 4, 8, 16]
COLOURS = {"OpenBLAS": "#1f6fb2", "clang": "#d9822b", "ORT": "#1f6fb2"}


def position(ratio: float) -> float:
    return LABEL_WIDTH + OCTAVE * math.log2(min(max(ratio, TICKS[0]), TICKS[-1]) / TICKS[0])


def draw(title: str, rows: list[tuple[str, str, float]]) -> str:
    """Each row is a workload, its peer, and the peer's time over ours."""
    ticks = [tick for tick in TICKS if tick < 2 * max(2, *(ratio for _, _, ratio in rows))]
    width, bottom, even = max(position(ticks[-1]) + 50, 560), TOP + ROW * len(rows), position(1)
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width:.0f} {bottom + 10}" font-family="sans-serif" '
        'font-size="11"><rect width="100%" height="100%" fill="white"/>',
        f'<text x="10" y="20" font-size="13">{escape(title)}</text>',
    ]
    for tick in ticks:
        parts.append(f'<path d="M{position(tick):.0f} {TOP - 4}V{bottom}" stroke="{"#444" if tick == 1 else "#ddd"}"/>')
        parts.append(f'<text x="{position(tick):.0f}" y="{TOP - 8}" text-anchor="middle">{tick}x</text>')
    for row, (name, peer, ratio) in enumerate(rows):
        y, (left, right) = TOP + ROW * row, sorted((even, position(ratio)))
        parts.append(f'<text x="{LABEL_WIDTH - 8}" y="{y + 10}" text-anchor="end">{escape(name)}, over {peer}</text>')
        parts.append(f'<rect x="{left:.0f}" y="{y}" width="{right - left:.0f}" height="12" fill="{COLOURS[peer]}"/>')
        parts.append(f'<text x="{right + 4:.0f}" y="{y + 10}">{ratio:.2f}</text>')
    return "\n".join([*parts, "</svg>\n"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("chart", type=Path, metavar="OUT.svg")
    path = parser.parse_args().chart
    machine, rows = "", []
    for line in sys.stdin:
        print(line, end="", flush=True)
        machine = machine or line.strip()
        if row := re.match(r" *([\d.]+) +(\S+) .*ms: ours [\d.e+]+, (\w+)", line):
            rows.append((row[2], row[3], float(row[1])))
    if not rows:
        sys.exit("the race has no rows")
    path.write_text(draw(f"Speed of sair over each peer ({machine})", rows))


if __name__ == "__main__":
    main()
