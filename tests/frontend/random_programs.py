"""Random programs in index notation, with loops, updates, calls and reads of the array that is being assigned.

Each part of a program is made as its text together with a Python function that does what the manual says, so the judge
shares nothing with the compiler. A program must give the judge's arrays, or fault exactly if the judge does.

    PYTHONPATH=build/python python tests/frontend/random_programs.py FIRST_SEED COUNT [jit]
"""

import functools
import operator
import random
import sys
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

import sair

Names = dict[str, Any]  # Scalars, indices and arrays. An array maps coordinates to elements, and has no others.
RANKS = {"A": 2, "B": 2, "X": 1, "Y": 1}
HELPERS = """
def at(F: index[a, b], i: index, j: index) -> index { return (F[i, j] else 1) - (F[j, i - 1] else 2) }
def halvings(x: index) -> index {
  count = 0
  while x > 1 {
    x /= 2
    count += 1
  }
  return count
}
def stir(From: index[a], To: index[a]) {
  To[i] = From[a - 1 - i]
  To[i] -= 2 * From[i]
}
"""
UPDATES = {"=": lambda _, b: b, "+=": operator.add, "-=": operator.sub, "max=": max, "min=": min}


class Part(NamedTuple):
    text: str
    run: Callable[[Names], Any]


class Loop(NamedTuple):
    name: str
    lower: Part
    upper: Part
    is_reversed: bool

    @property
    def text(self) -> str:
        return f"{self.name} in {'reverse ' * self.is_reversed}{self.lower.text}..{self.upper.text}"

    def coordinates(self, names: Names) -> range:
        return range(self.lower.run(names), self.upper.run(names))[:: -1 if self.is_reversed else 1]


def number(value: int) -> Part:
    return Part(f"index({value})", lambda _: value)


def named(name: str) -> Part:
    return Part(name, lambda names: names[name])


def combined(form: str, function: Callable[..., Any], *parts: Part) -> Part:
    return Part(form.format(*(p.text for p in parts)), lambda names: wrap(function(*(p.run(names) for p in parts))))


def wrap(value: int) -> int:
    return (value + 2**63) % 2**64 - 2**63


def points(loops: list[Loop], names: Names) -> Iterator[Names]:
    if not loops:
        yield names
        return
    for coordinate in loops[0].coordinates(names):
        yield from points(loops[1:], {**names, loops[0].name: coordinate})


@dataclass
class Maker:
    draw: random.Random
    ranks: dict[str, int] = field(default_factory=lambda: dict(RANKS))
    counters: list[str] = field(default_factory=list)  # Of `for`, of the left side, and of reductions.
    target: str = ""
    serial: int = 0

    def fresh(self, stem: str) -> str:
        self.serial += 1
        return f"{stem}{self.serial}"

    def chance(self, odds: float) -> bool:
        return self.draw.random() < odds

    def bound(self, usual: Part) -> Part:
        if self.chance(0.6):
            return usual
        outer = named(self.draw.choice(self.counters or ["n"]))
        choices = [
            number(1),
            number(2),
            outer,
            combined("min({} + 1, {})", lambda a, n: min(a + 1, n), outer, named("n")),
        ]
        choices += [combined("{} - 1", lambda n: n - 1, named("n")), combined("({} & 3)", lambda s: s & 3, named("s"))]
        return self.draw.choice(choices)

    def loop(self, stem: str) -> Loop:
        loop = Loop(self.fresh(stem), self.bound(number(0)), self.bound(named("n")), self.chance(0.25))
        self.counters.append(loop.name)
        return loop

    def subscript(self, index: Part | None = None) -> Part:
        index, n = index or named(self.draw.choice(self.counters[-3:] or ["s"])), named("n")
        step, kind = self.draw.choice([-2, -1, 1, 2]), self.draw.random()
        if kind < 0.55 and self.counters:
            return index
        if kind < 0.62:
            return combined(f"{{}} + {step}", lambda i: i + step, index)
        if kind < 0.72 and self.counters:
            return combined("{} - 1 - {}", lambda n, i: n - 1 - i, n, index)
        if kind < 0.8 and self.counters:
            return combined("{} / 2", lambda i: int(i / 2), index)
        if kind < 0.9:
            return combined(f"clamp({{}} + {step}, 0, {{}} - 1)", lambda i, n: min(max(i + step, 0), n - 1), index, n)
        return combined("mod({} + {}, {})", lambda i, x, n: wrap(i + x) % n, index, self.term(0), n)

    def aged(self, name: str) -> tuple[str, str]:
        """How to spell an array, and the name under which the judge finds those contents."""
        age = self.draw.choice(["old ", "new "]) if name == self.target else ""
        return age + name, "old" if age == "old " else name

    def read(self) -> Part:
        name = self.target if self.target in self.ranks and self.chance(0.5) else self.draw.choice(list(self.ranks))
        spelling, key = self.aged(name)
        subscripts = [self.subscript() for _ in range(self.ranks[name])]
        text = f"{spelling}[{', '.join(s.text for s in subscripts)}]"
        if self.chance(0.5 if name in RANKS else 0.9):
            return Part(f"({text} else 7)", lambda names: names[key].get(tuple(s.run(names) for s in subscripts), 7))
        return Part(text, lambda names: names[key][tuple(s.run(names) for s in subscripts)])

    def reduction(self, depth: int) -> Part:
        loop, body = self.loop("k"), self.term(depth - 1)
        self.counters.pop()
        return Part(f"sum[{loop.text}]({body.text})", lambda names: wrap(sum(map(body.run, points([loop], names)))))

    def call(self, depth: int) -> Part:
        if self.chance(0.4):
            return combined("halvings({})", lambda x: max(x, 1).bit_length() - 1, self.term(depth - 1))
        (spelling, key), i, j = self.aged(self.draw.choice("AB")), self.subscript(), self.subscript()
        array = Part(spelling, lambda names: names[key])
        return combined("at({}, {}, {})", lambda f, i, j: f.get((i, j), 1) - f.get((j, i - 1), 2), array, i, j)

    def condition(self) -> Part:
        return combined("{} < {}", operator.lt, self.subscript(), self.term(0))

    def term(self, depth: int) -> Part:
        kind = self.draw.random()
        if depth <= 0 or kind < 0.2:
            return self.read() if self.chance(0.6) else named(self.draw.choice([*self.counters, "s", "u"]))
        if kind < 0.35:
            return self.reduction(depth)
        if kind < 0.45:
            return self.call(depth)
        a, b = self.term(depth - 1), self.term(depth - 1)
        if kind < 0.6:
            c = self.condition()
            return Part(f"({c.text} ? {a.text} : {b.text})", lambda names: (a if c.run(names) else b).run(names))
        return combined("({} - 3 * {})", lambda a, b: a - 3 * b, a, b)

    def assignment(self) -> Part:
        name = self.target = self.draw.choice(list(self.ranks))
        outside, sign = len(self.counters), self.draw.choice(list(UPDATES))
        loops = [self.loop("i") for _ in range(self.draw.choice([self.ranks[name]] * 3 + [self.ranks[name] - 1]))]
        # Each index first appears in a subscript of its own, so that the left side has the loops' order.
        inner, subscripts = self.counters[outside:], []
        for dim in range(-self.ranks[name] + len(loops), len(loops)):
            self.counters[outside:] = inner[: max(dim + 1, 0)]
            subscripts.append(self.subscript(named(loops[dim].name) if dim >= 0 else None))
        value = self.term(2)
        self.counters[outside:], self.target = [], ""

        def run(names: Names) -> None:
            array = names[name]
            for point in points(loops, {**names, "old": dict(array)}):
                place = tuple(s.run(point) for s in subscripts)
                array[place] = wrap(UPDATES[sign](array[place], value.run(point)))

        where = " where " + ", ".join(loop.text for loop in loops) if loops else ""
        return Part(f"{name}[{', '.join(s.text for s in subscripts)}] {sign} {value.text}{where}", run)

    def temporary(self) -> Part:
        name, loops = self.fresh("T"), [self.loop("i") for _ in range(self.draw.randint(1, 2))]
        value = self.term(1)
        del self.counters[-len(loops) :]
        self.ranks[name] = len(loops)

        def run(names: Names) -> None:
            names[name] = {tuple(p[loop.name] for loop in loops): value.run(p) for p in points(loops, names)}

        return Part(f"{name}[{', '.join(loop.text for loop in loops)}] = {value.text}", run)

    def scalar(self) -> Part:
        name, value = self.draw.choice("su"), self.term(2)
        return Part(f"{name} -= {value.text}", lambda names: names.update({name: wrap(names[name] - value.run(names))}))

    def stir(self) -> Part:
        source, target = self.draw.choice("XY"), self.draw.choice("XY")

        def run(names: Names) -> None:
            old, n = dict(names[source]), names["n"]
            names[target].update({(i,): wrap(old[n - 1 - i,] - 2 * old[i,]) for i in range(n)})

        return Part(f"stir({source}, {target})", run)

    def repetition(self, depth: int) -> Part:
        loop, body = self.loop("t"), self.block(depth - 1)
        self.counters.pop()

        def run(names: Names) -> None:
            for coordinate in loop.coordinates(names):
                names[loop.name] = coordinate
                body.run(names)

        return Part(f"for {loop.text} {body.text}", run)

    def branch(self, depth: int) -> Part:
        c, a, b = self.condition(), self.block(depth - 1), self.block(depth - 1)
        return Part(f"if {c.text} {a.text} else {b.text}", lambda names: (a if c.run(names) else b).run(names))

    def statement(self, depth: int) -> Part:
        if depth and self.chance(0.3):
            return self.draw.choice([self.repetition, self.repetition, self.branch])(depth)
        return self.draw.choice([self.assignment] * 5 + [self.temporary, self.temporary, self.scalar, self.stir])()

    def block(self, depth: int, last: str = "") -> Part:
        outside = dict(self.ranks)
        statements = [self.statement(depth) for _ in range(self.draw.randint(1, 3))]
        self.ranks = outside
        text = "".join(f"{statement.text}\n" for statement in statements)
        return Part(f"{{\n{text}{last}}}", lambda names: [statement.run(names) for statement in statements])


def check(seed: int, engine: str) -> bool:
    """Returns whether the program ran to its end."""
    draw = random.Random(seed)
    body = Maker(draw).block(2, last="return s + u + A[0, 0] * B[0, 0] * X[0] * Y[0] * 0\n")
    signature = "s: index, u: index, A: index[n, n], B: index[n, n], X: index[n], Y: index[n]"
    text = f"def main({signature}) -> index {body.text}{HELPERS}"
    compiled = functools.cache(lambda: sair.compile(text, engine=engine))  # A certain fault is an error of the text.
    for n in draw.choice([1, 2, 3]), draw.choice([4, 5, 9, 11]):
        arrays = {name: np.random.default_rng([seed, ord(name)]).integers(-9, 10, [n] * r) for name, r in RANKS.items()}
        names: Names = {name: {at: int(x) for at, x in np.ndenumerate(array)} for name, array in arrays.items()}
        names |= {"n": n, "s": 1, "u": -2}
        try:
            body.run(names)
            wanted = wrap(names["s"] + names["u"]), {name: list(names[name].values()) for name in RANKS}
        except KeyError:
            wanted = None
        try:
            result = compiled()(1, -2, **arrays)
            got = (
                result[-1] if isinstance(result, tuple) else result,
                {k: a.ravel().tolist() for k, a in arrays.items()},
            )
        except sair.Error as error:
            assert "indexed at" in str(error), f"seed {seed}: {error}\n{text}"
            got = None
        assert got == wanted, f"seed {seed}, n = {n}:\n{text}"
    return wanted is not None


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    seeds = range(int(sys.argv[1]), int(sys.argv[1]) + int(sys.argv[2]))
    print(sum(check(seed, [*sys.argv, "interpreter"][3]) for seed in seeds), "of", len(seeds), "ran to their end")
