"""Writes random kernels in index notation: stencils, products, poolings and recurrences, in any layout.

All values are small whole numbers, so results are exact. Each array is just as large as its subscripts need.
"""

import math
import re
from dataclasses import dataclass
from random import Random

import numpy as np

MOST_POINTS = 60_000
DTYPES = {"i8": np.int8, "i16": np.int16, "i32": np.int32, "i64": np.int64, "f32": np.float32, "f64": np.float64}


@dataclass(frozen=True)
class Index:
    name: str
    count: int
    bound: str  # The count as the kernel knows it: a number, or a parameter.

    def declared(self) -> str:
        return f"{self.name} in 0..{self.bound}"


class Kernel:
    def __init__(self, seed: int) -> None:
        self.random = Random(seed)
        self.element = self.random.choice(["i8", "i16", "i32", "i32", "i64", "f32", "f32", "f64"])
        self.stored = self.random.choice(["i8", "i16", "i32"]) if self.element == "i32" else self.element
        self.plainness = self.random.choice([0.5, 0.75, 0.9])  # The share of subscripts that are just an index.
        self.parameters: list[str] = []
        self.inputs: dict[str, np.ndarray] = {}
        self.output = ""
        self.temporaries: list[tuple[str, list[Index]]] = []
        self.names = 0
        self.text = self.definition()

    def name(self, stem: str) -> str:
        self.names += 1
        return f"{stem}{self.names}"

    def size(self, count: int) -> str:
        """A short dimension is mostly a constant, and a long one mostly a parameter."""
        if self.random.random() < (0.8 if count <= 5 else 0.25):
            return str(count)
        name = self.name("n")
        self.parameters.append(f"{name}: index")
        self.inputs[name] = np.array(count, np.int64)
        return name

    def indices(self, how_many: int, room: int) -> list[Index]:
        indices = []
        for _ in range(how_many):
            count = self.random.choice([n for n in (1, 2, 3, 3, 4, 5, 9, 16, 23, 40, 64, 75, 150, 290) if n <= room])
            room //= count
            indices.append(Index(self.name("i"), count, self.size(count)))
        return indices

    def array(self, counts: list[int], sizes: list[str], element: str) -> str:
        name = self.name("A")
        self.parameters.append(f"{name}: {element}[{', '.join(sizes)}]")
        self.inputs[name] = np.random.default_rng(self.names).integers(-2, 3, counts).astype(DTYPES[element])
        return name

    def at_border(self, index: Index, shifted: str) -> str:
        n = index.bound
        return self.random.choice(
            [
                f"min(max({shifted}, 0), {n} - 1)",
                f"max(0, min({n} - 1, {shifted}))",
                f"({shifted} + 300 * {n}) % {n}",
                f"({shifted} < 0 || {n} <= {shifted} ? {index.name} : {shifted})",
                f"(0 > {shifted} ? 0 : {shifted} > {n} - 1 ? 0 : {shifted})",
                f"({index.name} == 0 ? {n} - 1 : {index.name} - 1)",
                f"({index.name} != {n} - 1 ? {index.name} + 1 : 0)",
                shifted,
            ]
        )

    def repeated(self, index: Index) -> tuple[int, str, list[str]]:
        period = self.random.choice([1, 2, 2, 3, 4, 7, 8, 16, 50])
        divided = f"{index.name} {self.random.choice('/%')} {self.size(period)}"
        count = (period if "%" in divided else (index.count - 1) // period + 1) + 1
        return count, self.size(count), [divided, f"{divided} + 1"] * 2

    def dimension(self, index: Index, scope: list[Index]) -> tuple[int, str, list[str]]:
        """The count and size of a dimension, and a subscript for each of up to four reads of it."""
        i, tap, kind = index.name, self.random.choice(scope), self.random.random()
        if self.random.random() < self.plainness:
            return index.count, index.bound, [i] * 4
        if kind < 0.1:
            return index.count, index.bound, [f"{index.bound} - 1 - {i}", i] * 2
        if kind < 0.2:
            return self.repeated(index)
        if kind < 0.6:
            moved = self.random.choice(
                [i, f"{i} + {tap.name}", f"{i} - {tap.name}", f"2 * {i}", f"3 * {i} + {tap.name}"]
            )
            shifts = [f"{moved} + {self.random.randint(-2, 2)}" for _ in range(4)]
            return index.count, index.bound, [self.at_border(index, shifted) for shifted in shifts]
        stride = self.random.choice([1, 1, 2, 2, 3, 4, 5])
        reach, shifts = self.random.choice([(tap.count, [tap.name] * 4), (2, "0101"), (3, "0121"), (4, "0123")])
        count = stride * (index.count - 1) + reach
        return count, self.size(count), [f"{stride} * {i} + {shift}" for shift in shifts]

    def read(self, scope: list[Index]) -> str:
        usable = [(name, indices) for name, indices in self.temporaries if set(indices) <= set(scope)]
        if usable and self.random.random() < 0.5:
            name, indices = self.random.choice(usable)
            read = f"{name}[{', '.join(index.name for index in indices)}]"
            return f"max(min({read}, 9), -9)" if self.element == "f32" else read  # Sums of products must stay exact.
        chosen = self.random.sample(scope, self.random.randint(max(len(scope) - 2, 1), len(scope)))
        if self.random.random() < 0.7:
            chosen.sort(key=scope.index)
        counts, sizes, subscripts = zip(*(self.dimension(index, scope) for index in chosen), strict=True)
        if math.prod(counts) > 20 * MOST_POINTS:
            return self.read(scope)
        name = self.array(list(counts), list(sizes), self.stored)
        reads = [", ".join(read) for read in zip(*subscripts, strict=True)][: self.random.choice([1, 1, 2, 3, 4])]
        is_inside = all(re.fullmatch(r"\w+( [/%] \w+( \+ 1)?)?", word) for read in reads for word in read.split(", "))
        pads = ["" if is_inside else self.random.choice([" else 0", " else 1", " else 1"]) for _ in reads]
        terms = (f"{self.element}({name}[{read}]{pad})" for read, pad in zip(reads, pads, strict=True))
        return f"({' - '.join(terms)})"

    def value(self, scope: list[Index]) -> str:
        left = self.read(scope)
        if self.random.random() < 0.3:
            return left
        if self.random.random() < 0.15:
            index, bound = self.random.choice(scope), self.random.choice([*(other.name for other in scope), "5"])
            return f"({index.name} {self.random.choice(['<', '<=', '>', '>='])} {bound} ? {left} : {self.read(scope)})"
        return self.random.choice(["{} * {}", "{} * {}", "{} + {}", "max({}, {})"]).format(left, self.read(scope))

    def statement(self, name: str, indices: list[Index]) -> str:
        target, kind = f"{name}[{', '.join(index.declared() for index in indices)}]", self.random.random()
        if kind < 0.35:
            return f"{target} = {self.value(indices)}"
        if kind < 0.45:
            along = self.random.choice(indices)
            before = ", ".join(index.name + " - 1" * (index is along) for index in indices)
            return f"{target} = {self.value(indices)} - ({name}[{before}] else 0)"
        folded = self.indices(self.random.choice([1, 1, 2]), MOST_POINTS // math.prod(index.count for index in indices))
        scope = self.random.choice([indices + folded, indices[:-1] + folded + indices[-1:]])
        fold = self.random.choice(["sum", "sum", "sum", "max"])
        return f"{target} = {fold}[{', '.join(index.declared() for index in folded)}]({self.value(scope)})"

    def definition(self) -> str:
        indices = self.indices(self.random.choice([1, 2, 2, 2, 3, 3]), MOST_POINTS // 4)
        lines = []
        for _ in range(self.random.choice([0, 0, 1, 2])):
            name, own = self.name("T"), self.random.sample(indices, self.random.randint(1, len(indices)))
            lines.append(self.statement(name, own))
            self.temporaries.append((name, own))
        self.output = self.array([index.count for index in indices], [index.bound for index in indices], self.element)
        kept = [self.statement(self.output, indices)]
        for (name, _), line in zip(reversed(self.temporaries), reversed(lines), strict=True):
            if any(f"{name}[" in later for later in kept):  # An unread temporary would draw a warning.
                kept.insert(0, line)
        return "\n".join([f"def main({', '.join(self.parameters)}) {{", *kept, "}"])
