"""Judges the cost model: draws kernels at random, and has `sair tune --report` time each one's candidates.

A row starts with the *regret*, the time of the model's choice over that of the best candidate. Then come the time that
the model estimated for its choice, and the time that it took.
"""

import argparse
import math
import random
import re
import statistics
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass


@dataclass
class Draw:
    title: str
    sizes: dict[str, int]
    arrays: dict[str, str]  # Each with the names of its sizes, a letter for each. The last is the output.
    body: str

    def text(self) -> str:
        parameters = ", ".join(f"{name}: f32[{', '.join(shape)}]" for name, shape in self.arrays.items())
        return f"def kernel({parameters}) {{\n  {self.body}\n}}\n"

    def arguments(self) -> list[str]:
        return [
            f"{name}=random:{'x'.join(str(self.sizes[size]) for size in shape)}" for name, shape in self.arrays.items()
        ]


def size(dice: random.Random, least: int, most: int) -> int:
    """Evenly spread over the scales, and as often round as not."""
    drawn = round(math.exp(dice.uniform(math.log(least), math.log(most))))
    return drawn if drawn < 16 or dice.random() < 0.5 else drawn // 16 * 16


def sizes_within(dice: random.Random, names: str, points: int) -> dict[str, int]:
    """Sizes whose product is between a thirtieth of `points`, and `points`."""
    most = round(points ** (1.6 / len(names)))
    while True:
        sizes = {name: size(dice, 2, most) for name in names}
        if points / 30 <= math.prod(sizes.values()) <= points:
            return sizes


def shuffled(dice: random.Random, letters: str) -> str:
    return "".join(dice.sample(letters, len(letters)))


def at(array: str, shape: str) -> str:
    """The index along the size `A` is `a`."""
    return f"{array}[{', '.join(shape.lower())}]"


def contract(dice: random.Random, left: str, right: str, output: str) -> Draw:
    summed = ", ".join(name.lower() for name in left if name not in output)
    sizes = sizes_within(dice, "".join(sorted(set(left + right))), 10**8)
    body = f"{at('Y', output)} = sum[{summed}]({at('U', left)} * {at('V', right)})"
    return Draw(f"{left},{right}->{output}".lower(), sizes, {"U": left, "V": right, "Y": output}, body)


def product(dice: random.Random) -> Draw:
    return contract(dice, shuffled(dice, "IK"), shuffled(dice, "KJ"), "IJ")


def contraction(dice: random.Random) -> Draw:
    rows, columns, summed = (letters[: dice.randint(1, 2)] for letters in ("AB", "CD", "KL"))
    batch = dice.choice(["", "N"])
    return contract(dice, *(batch + shuffled(dice, part) for part in (rows + summed, summed + columns, rows + columns)))


def window(dice: random.Random, width: int, fallback: str, channel: str) -> tuple[str, dict[str, int], str]:
    """A padded, strided read of an image: its layout, its sizes and the output's, and the text."""
    layout, stride, side = dice.choice(["NHWC", "NCHW"]), dice.choice([1, 1, 2]), size(dice, 7, 64)
    across = {"H": "p + r", "W": "q + s"}
    subscripts = {name: f"{stride} * {text} - {width // 2}" for name, text in across.items()} | {"N": "n", "C": channel}
    sizes = {"N": size(dice, 1, 4), "C": size(dice, 3, 128), "H": side, "W": side}
    sizes |= dict.fromkeys("PQ", math.ceil(side / stride))
    return layout, sizes, f"(X[{', '.join(subscripts[name] for name in layout)}] else {fallback})"


def convolution(dice: random.Random) -> Draw:
    width = dice.choice([1, 3, 3, 5])
    layout, sizes, read = window(dice, width, "0", "c")
    output, filters = ("NPQO", "RSCO") if layout == "NHWC" else ("NOPQ", "OCRS")
    sizes |= {"O": size(dice, 8, 128), "R": width, "S": width}
    body = f"{at('Y', output)} = sum[r, s, c]({read} * {at('F', filters)})"
    return Draw(layout.lower(), sizes, {"X": layout, "F": filters, "Y": output}, body)


def pooling(dice: random.Random) -> Draw:
    width, (fold, fallback) = dice.choice([2, 3, 5]), dice.choice([("max", "-inf"), ("sum", "0")])
    layout, sizes, read = window(dice, width, fallback, "c")
    output = layout.replace("HW", "PQ")
    body = f"{at('Y', output)} = {fold}[r in 0..{width}, s in 0..{width}]({read})"
    return Draw(f"{fold} of {width}x{width}, {layout.lower()}", sizes, {"X": layout, "Y": output}, body)


def reduction(dice: random.Random) -> Draw:
    shape = "ABCD"[: dice.randint(2, 4)]
    kept = "".join(sorted(dice.sample(shape, dice.randint(1, len(shape) - 1))))
    folded = ", ".join(name.lower() for name in shape if name not in kept)
    fold, term = dice.choice(["sum", "max"]), dice.choice(["{0}", "abs({0})", "{0} * {0}"])
    body = f"{at('Y', kept)} = {fold}[{folded}]({term.format(at('X', shape))})"
    return Draw(f"{fold} {shape}->{kept}".lower(), sizes_within(dice, shape, 4 * 10**6), {"X": shape, "Y": kept}, body)


def permutation(dice: random.Random) -> Draw:
    shape = output = "ABCD"[: dice.randint(2, 4)]
    while output == shape:
        output = shuffled(dice, shape)
    sizes = sizes_within(dice, shape, 4 * 10**6)
    return Draw(f"{shape}->{output}".lower(), sizes, {"X": shape, "Y": output}, f"{at('Y', output)} = {at('X', shape)}")


def stencil(dice: random.Random) -> Draw:
    shape, reach = "ABC"[: dice.randint(1, 3)], dice.randint(1, 2)
    edge, read = dice.choice([("clamped", "clamp({} + {}, 0, {} - 1)"), ("padded", "{} + {}")])
    taps = [at("X", shape)]
    for moved in shape:
        for shift in [*range(-reach, 0), *range(1, reach + 1)]:
            subscripts = (read.format(name.lower(), shift, name) if name == moved else name.lower() for name in shape)
            tap = f"X[{', '.join(subscripts)}]"
            taps.append(f"{dice.random():.2f} * ({tap}{' else 0' if edge == 'padded' else ''})")
    body = f"{at('Y', shape)} = {' + '.join(taps)}"
    return Draw(f"{len(taps)} taps, {edge}", sizes_within(dice, shape, 2 * 10**6), {"X": shape, "Y": shape}, body)


FAMILIES: dict[str, Callable[[random.Random], Draw]] = {
    family.__name__: family for family in (product, contraction, convolution, pooling, reduction, permutation, stencil)
}


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("families", nargs="*", help=f"of {', '.join(FAMILIES)}; NAME:K is the Kth draw alone")
    parser.add_argument("--sair", default="build/bin/sair")
    parser.add_argument("--seed", type=int, default=random.randrange(10**6))
    parser.add_argument("--draws", type=int, default=8, help="for each family")
    parser.add_argument("--threads", default="1")
    parser.add_argument("--budget", default="2", help="seconds for each draw")
    parser.add_argument("--show", action="store_true", help="print each kernel, and all its candidates")
    options = parser.parse_args()
    if any(word.partition(":")[0] not in FAMILIES for word in options.families):
        parser.error(f"the families are {', '.join(FAMILIES)}")
    return options


def measure_regret(options: argparse.Namespace, name: str, draw: Draw) -> float:
    command = [options.sair, "tune", "-", *draw.arguments(), "--report"]
    command += ["--threads", options.threads, "--budget", options.budget]
    done = subprocess.run(command, input=draw.text(), capture_output=True, text=True, check=False)
    found = re.search(r"^ +0 +(none|\S+ \S+) +(\S+ \S+).*^regret ([\d.]+)", done.stdout, re.MULTILINE | re.DOTALL)
    if done.returncode or not found:
        sys.exit(f"{name} failed:\n{draw.text()}{done.stderr}")
    sizes = " ".join(f"{letter.lower()}={count}" for letter, count in draw.sizes.items())
    print(f"{float(found[3]):6.2f} {found[1]:>9} {found[2]:>9}  {name:14} {draw.title}; {sizes}", flush=True)
    if options.show:
        print(draw.text(), *draw.arguments(), f"\n{done.stdout}", flush=True)
    return float(found[3])


def main() -> None:
    options = parse_options()
    print(f"seed {options.seed}, threads {options.threads}\nregret estimated  measured")
    regrets = {}
    for word in options.families or FAMILIES:
        family, _, only = word.partition(":")
        for number in [int(only)] if only else range(options.draws):
            name = f"{family}:{number}"
            regrets[name] = measure_regret(options, name, FAMILIES[family](random.Random(f"{options.seed} {name}")))
    worst = max(regrets, key=regrets.__getitem__)
    mean = statistics.geometric_mean(regrets.values())
    print(f"regret over {len(regrets)} kernels: geometric mean {mean:.3f}, worst {regrets[worst]:.2f} ({worst})")


if __name__ == "__main__":
    main()
