"""Prints polynomials.c: the minimax coefficients of the vector math functions. Needs mpmath.

python3 lowering/math/polynomials.py | clang-format-19 > lowering/math/polynomials.c
"""

from collections.abc import Callable
from itertools import groupby
from typing import Any, NamedTuple

import mpmath as mp  # type: ignore[import-not-found, import-untyped, unused-ignore]

Function = Callable[[Any], Any]
mp.mp.dps = 60


class Fit(NamedTuple):
    """A polynomial P that minimises the largest `weight(x) · |P(x) - target(x)|` between `low` and `high`."""

    target: Function
    weight: Function
    low: float
    high: float
    terms: int


def remez(fit: Fit) -> list[Any]:
    """Exchanges points of a grid until the error alternates at one level."""
    size, count = 1200, fit.terms + 1
    grid = [fit.low + (fit.high - fit.low) * (1 - mp.cospi((i + mp.mpf(0.5)) / size)) / 2 for i in range(size)]
    targets, weights = [fit.target(x) for x in grid], [fit.weight(x) for x in grid]
    points = [int((i + 0.4) * size / count) for i in range(count)]
    for _ in range(40):
        rows = [[grid[p] ** k for k in range(fit.terms)] + [(-1) ** i / weights[p]] for i, p in enumerate(points)]
        *coefficients, _level = mp.lu_solve(rows, [targets[p] for p in points])
        errors = [w * (mp.polyval(coefficients[::-1], x) - t) for x, t, w in zip(grid, targets, weights, strict=True)]
        runs = groupby(enumerate(errors), key=lambda entry: entry[1] > 0)
        peaks = [max(run, key=lambda entry: abs(entry[1]))[0] for _, run in runs]
        while len(peaks) > count:
            peaks.pop(0 if abs(errors[peaks[0]]) < abs(errors[peaks[-1]]) else -1)
        if peaks == points:
            break
        points = peaks
    return list(coefficients)


def log_ratio(z: Any) -> Any:
    """log((1 + s) / (1 - s)) / s, where z = s²."""
    return 2 * mp.atanh(mp.sqrt(z)) / mp.sqrt(z)


def erf_ratio(z: Any) -> Any:
    return mp.erf(mp.sqrt(z)) / mp.sqrt(z)


def atan_ratio(z: Any) -> Any:
    return mp.atan(mp.sqrt(z)) / mp.sqrt(z)


def sin_ratio(z: Any) -> Any:
    return mp.sinc(mp.sqrt(z))


def fits(wide: bool) -> dict[str, Fit]:
    def odd(ratio: Function, high: float, terms: int) -> Fit:
        return Fit(lambda z: (ratio(z) - 1) / z, lambda z: z / ratio(z), 0, high, terms)

    half, square = 0.3467, 0.02944  # Just above log(2) / 2, and above s² for a mantissa of √2.
    return {
        "exp": Fit(lambda r: mp.expm1(r) / r, lambda r: abs(r) / mp.exp(r), -half, half, 11 if wide else 5),
        "exp2": Fit(lambda r: (2**r - 1) / r, lambda r: abs(r) / 2**r, -0.5, 0.5, 11 if wide else 5),
        "expm1": Fit(lambda r: (mp.expm1(r) - r) / r**2, lambda r: abs(r), -half, half, 11 if wide else 5),
        "log": Fit(lambda z: (log_ratio(z) - 2) / z, lambda z: z, 0, square, 7 if wide else 3),
        "sin": odd(sin_ratio, 2.8, 8 if wide else 5),
        "atan": odd(atan_ratio, 1, 20 if wide else 8),
        "erf": Fit(lambda z: erf_ratio(z) - 1, lambda z: 1 / erf_ratio(z), 0, 1, 12 if wide else 7),
        "erfc": Fit(lambda u: mp.log(mp.erfc(1 + u)), lambda u: mp.erfc(1 + u), 0, 5 if wide else 3, 17 if wide else 7),
    } | (
        {"long_log": Fit(lambda z: (log_ratio(z) - 2 - 2 * z / 3) / z**2, lambda z: z**2, 0, square, 8)} if wide else {}
    )


def main() -> None:
    print('// Written by polynomials.py.\n#include "lowering/math/polynomials.h"')
    for name, bits in (("f32", 24), ("f64", 53)):
        print(f"\nconst Polynomials {name}_polynomials = {{")
        for field, fit in fits(name == "f64").items():
            numbers = [mp.nstr(mp.fadd(c, 0, prec=bits), 9 if bits == 24 else 17) for c in remez(fit)]
            print(f".{field} = {{{fit.terms}, {{{', '.join(numbers)}}}}},")
        print("};")


if __name__ == "__main__":
    main()
