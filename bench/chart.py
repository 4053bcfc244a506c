"""Draws speed ratios as bars on a logarithmic axis, in SVG."""

import math
from html import escape

ROW, LABEL_WIDTH, OCTAVE, TOP = 16, 250, 90, 50
TICKS = [0.5, 1, 2, 4, 8, 16]
COLOURS = {"OpenBLAS": "#1f6fb2", "clang": "#d9822b"}


def position(ratio: float) -> float:
    return LABEL_WIDTH + OCTAVE * math.log2(min(max(ratio, TICKS[0]), TICKS[-1]) / TICKS[0])


def draw(title: str, rows: list[tuple[str, str, float]]) -> str:
    """Each row is a workload, its peer, and the peer's time over ours."""
    width, bottom, even = position(TICKS[-1]) + 50, TOP + ROW * len(rows), position(1)
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width:.0f} {bottom + 10}" font-family="sans-serif" '
        'font-size="11"><rect width="100%" height="100%" fill="white"/>',
        f'<text x="10" y="20" font-size="13">{escape(title)}</text>',
    ]
    for tick in TICKS:
        parts.append(f'<path d="M{position(tick):.0f} {TOP - 4}V{bottom}" stroke="{"#444" if tick == 1 else "#ddd"}"/>')
        parts.append(f'<text x="{position(tick):.0f}" y="{TOP - 8}" text-anchor="middle">{tick}x</text>')
    for row, (name, peer, ratio) in enumerate(rows):
        y, (left, right) = TOP + ROW * row, sorted((even, position(ratio)))
        parts.append(f'<text x="{LABEL_WIDTH - 8}" y="{y + 10}" text-anchor="end">{escape(name)}, over {peer}</text>')
        parts.append(f'<rect x="{left:.0f}" y="{y}" width="{right - left:.0f}" height="12" fill="{COLOURS[peer]}"/>')
        parts.append(f'<text x="{right + 4:.0f}" y="{y + 10}">{ratio:.2f}</text>')
    return "\n".join([*parts, "</svg>\n"])
