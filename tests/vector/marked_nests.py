"""Writes random nests of marked loops, whose iterations are independent wherever they claim to be.

A nest adds a random integer expression of (i, j, k) to each element (i, j) of an output, so results are exact.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from random import Random

SIDE = 420  # Of the input, which is large enough for every index that a nest makes.


class Writer:
    """Appends ops to the text of a function."""

    def __init__(self, seed: int) -> None:
        self.random = Random(seed)
        self.lines: list[str] = []
        self.names = 0
        self.element = self.random.choice(["i8", "i16", "i32", "i32", "i64"])

    def name(self) -> str:
        self.names += 1
        return f"%v{self.names}"

    def op(self, text: str) -> str:
        result = self.name()
        self.lines.append(f"{result} = {text}")
        return result

    def index(self, value: int | str) -> str:
        return self.op(f"arith.constant {value} : index") if isinstance(value, int) else value

    def compute(self, kind: str, left: int | str, right: int | str) -> str:
        return self.op(f"arith.{kind} {self.index(left)}, {self.index(right)} : index")

    def combine(self, kind: str, left: str, right: str) -> str:
        return self.op(f"arith.{kind} {left}, {right} : {self.element}")

    def memref(self, shape: str = "?x?") -> str:
        return f"memref<{shape}x{self.element}>"

    @contextmanager
    def loop(self, count: int | str, marks: str = "", step: int = 1) -> Iterator[str]:
        index = self.name()
        self.lines.append(f"scf.for {index} = {self.index(0)} to {self.index(count)} step {self.index(step)} {{")
        yield index
        self.lines.append(f"}} {{{marks}}}" if marks else "}")


class Expressions(Writer):
    """Random values of the element type. `indices` holds the values that an access may be indexed by."""

    def __init__(self, seed: int) -> None:
        super().__init__(seed)
        self.indices: list[str] = []

    def value(self, depth: int) -> str:
        leaves: list[Callable[[int], str]] = [self.load, self.load, self.load, self.position]
        others = [self.arithmetic] * 5 + [self.branch, self.division, self.fold, self.search, self.scratch, self.gather]
        return self.random.choice(others if depth > 0 else leaves)(depth - 1)

    def affine(self) -> str:
        index = self.random.choice(self.indices)
        if self.random.random() < 0.3:
            index = self.compute("addi", self.compute("muli", index, self.random.choice([-1, 2, 3])), 100)
        elif self.random.random() < 0.3:
            index = self.compute("addi", index, self.random.choice([*self.indices, 1]))
        elif self.random.random() < 0.2:
            index = self.compute("minsi", self.compute("maxsi", self.compute("addi", index, -2), 0), 50)
        elif self.random.random() < 0.2:
            index = self.at_border(index)
        return index

    def at_border(self, index: str) -> str:
        """An index that jumps at some point, which tiles may lie before, across or after."""
        pick = self.random.choice
        border = pick([self.index(pick([1, 15, 16, 17, 32, 64])), "%j"])
        if self.random.random() < 0.3:
            return self.compute(pick(["remsi", "remui"]), self.compute("addi", index, pick([0, 1, 49])), border)
        left, right = self.random.sample([self.compute("addi", index, pick([-1, 0, 1])), border], 2)
        predicate = pick(["eq", "ne", "slt", "sle", "sgt", "sge", "ult", "ule", "ugt", "uge"])
        condition = self.op(f"arith.cmpi {predicate}, {left}, {right} : index")
        return self.op(f"arith.select {condition}, {index}, {self.compute('addi', index, 7)} : index")

    def load(self, _depth: int) -> str:
        return self.op(f"memref.load %In[{self.affine()}, {self.affine()}] : {self.memref()}")

    def position(self, _depth: int) -> str:
        return self.op(f"arith.index_cast {self.affine()} : index to {self.element}")

    def arithmetic(self, depth: int) -> str:
        return self.combine(self.random.choice(["addi", "muli", "xori", "maxsi"]), self.value(depth), self.value(depth))

    def small_index(self, depth: int) -> str:
        return self.compute("andi", self.op(f"arith.index_cast {self.value(depth)} : {self.element} to index"), 3)

    def gather(self, depth: int) -> str:
        row, column = self.random.sample([self.small_index(depth), self.affine()], 2)
        return self.op(f"memref.load %In[{row}, {column}] : {self.memref()}")

    def choice(self, condition: str, then: Callable[[], str], otherwise: Callable[[], str]) -> str:
        result = self.op(f"scf.if {condition} -> {self.element} {{")
        self.lines.append(f"scf.yield {then()} : {self.element} }} else {{")
        self.lines.append(f"scf.yield {otherwise()} : {self.element} }}")
        return result

    def branch(self, depth: int) -> str:
        """One arm would read far outside the input, if it ran where it should not."""
        row = self.compute("muli", self.small_index(depth), 1 << 40)
        is_inside = self.op(f"arith.cmpi eq, {row}, {self.index(0)} : index")
        return self.choice(
            is_inside,
            lambda: self.op(f"memref.load %In[{row}, {self.affine()}] : {self.memref()}"),
            lambda: self.value(depth),
        )

    def division(self, depth: int) -> str:
        divisor, zero = self.value(depth), self.op(f"arith.constant 0 : {self.element}")
        is_safe = self.op(f"arith.cmpi ne, {divisor}, {zero} : {self.element}")
        return self.choice(is_safe, lambda: self.combine("divui", self.value(depth), divisor), lambda: zero)

    def fold(self, depth: int) -> str:
        lower, upper = (self.small_index(0) if self.random.random() < 0.5 else self.index(end) for end in (0, 3))
        index, total, init, step = self.name(), self.name(), self.value(0), self.index(self.random.choice([1, 2]))
        header = f"scf.for {index} = {lower} to {upper} step {step} iter_args({total} = {init}) -> {self.element}"
        result = self.op(header + " {")
        self.indices.append(index)
        self.lines.append(f"scf.yield {self.combine('addi', total, self.value(depth))} : {self.element}")
        self.indices.pop()
        self.lines.append("} {sair.unroll = 2}" if self.random.random() < 0.3 else "}")
        return result

    def search(self, depth: int) -> str:
        types = f"index, {self.element}"
        left, total, result, later_left, later_total = (self.name() for _ in range(5))
        inits = f"{left} = {self.small_index(0)}, {total} = {self.value(0)}"
        self.lines.append(f"{result}:2 = scf.while ({inits}) : ({types}) -> ({types}) {{")
        goes_on = self.op(f"arith.cmpi sgt, {left}, {self.index(0)} : index")
        self.lines.append(f"scf.condition({goes_on}) {left}, {self.combine('addi', total, total)} : {types}")
        self.lines.append(f"}} do {{ ^bb0({later_left}: index, {later_total}: {self.element}):")
        yielded = f"{self.compute('subi', later_left, 1)}, {self.combine('addi', later_total, self.value(depth))}"
        self.lines.append(f"scf.yield {yielded} : {types} }}")
        return f"{result}#1"

    def scratch(self, depth: int) -> str:
        table = self.op(f"memref.alloca() : {self.memref('4')}")
        with self.loop(4, self.random.choice(["", "sair.unroll = 4"])) as slot:
            self.indices.append(slot)
            self.lines.append(f"memref.store {self.value(depth)}, {table}[{slot}] : {self.memref('4')}")
            self.indices.pop()
        return self.op(f"memref.load {table}[{self.small_index(0)}] : {self.memref('4')}")


class Nest(Expressions):
    """The loops. Each dimension has one, or a loop over tiles and one within the tile."""

    def __init__(self, seed: int) -> None:
        super().__init__(seed)
        pick = self.random.choice
        self.sizes = {"i": pick([1, 5, 16, 37]), "j": pick([3, 16, 33, 70, 100]), "k": pick([0, 1, 3, 9])}
        lanes, rows = pick([4, 8, 12, 16, 48, 64]), pick([2, 3, 4, 8])
        self.marks = {"i": pick(["", f"sair.unroll = {rows}", f"sair.unroll = {rows}"])}
        self.marks |= {"j": f"sair.vectorize = {lanes}" + pick(["", "", ", sair.unroll = 2"])}
        self.marks |= {"k": pick(["", "sair.unroll = 2", "sair.unroll = 4"])}
        self.tiles = {"i": pick([None, rows, rows, rows]), "j": pick([None, lanes, lanes, 2 * lanes])}
        self.tiles |= {"k": pick([None, None, 4])}
        self.is_transposed = self.random.random() < 0.3

    def order(self) -> list[str]:
        outer = [dim.upper() for dim, tile in self.tiles.items() if tile]
        inner = list("kij") if self.random.random() < 0.5 else self.random.sample("kij", 3)
        return self.random.sample(outer, len(outer)) + inner

    def loops(self, order: list[str], starts: dict[str, str], counts: dict[str, int | str]) -> None:
        if not order:
            self.update(starts)
            return
        dim = order[0].lower()
        tile = self.tiles[dim]
        if tile and order[0].isupper():
            steps_by_tiles = self.random.random() < 0.8
            upper = counts[dim] if steps_by_tiles else self.compute("ceildivsi", counts[dim], tile)
            with self.loop(upper, step=tile if steps_by_tiles else 1) as index:
                start = index if steps_by_tiles else self.compute("muli", index, tile)
                count = self.compute("minsi", self.compute("subi", counts[dim], start), tile)
                self.loops(order[1:], starts | {dim: start}, counts | {dim: count})
        else:
            with self.loop(counts[dim], self.marks[dim]) as index:
                self.loops(order[1:], starts | {dim: self.compute("addi", starts.get(dim, 0), index)}, counts)

    def update(self, at: dict[str, str]) -> None:
        self.indices = [at["i"], at["j"], at["k"]]
        place = f"%Out[{at['j']}, {at['i']}]" if self.is_transposed else f"%Out[{at['i']}, {at['j']}]"
        is_conditional = self.random.random() < 0.15
        if is_conditional:
            condition = self.op(f"arith.cmpi ne, {self.small_index(0)}, {self.index(0)} : index")
            self.lines.append(f"scf.if {condition} {{")
        old = self.op(f"memref.load {place} : {self.memref()}")
        new = self.combine("addi", self.combine("addi", old, old), self.value(self.random.choice([0, 1, 1, 2, 3])))
        self.lines.append(f"memref.store {new}, {place} : {self.memref()}" + " }" * is_conditional)

    def program(self) -> str:
        counts = {dim: size if size and self.random.random() < 0.2 else f"%{dim}" for dim, size in self.sizes.items()}
        self.loops(self.order(), {}, counts)
        header = f"func.func @main(%i: index, %j: index, %k: index, %In: {self.memref()}, %Out: {self.memref()}) {{"
        return "\n".join([header, *self.lines, "func.return", "}"])

    def arguments(self) -> list[str]:
        shape = "x".join(str(self.sizes[dim]) for dim in ("ji" if self.is_transposed else "ij"))
        sizes = [f"{dim}={size}" for dim, size in self.sizes.items()]
        return [*sizes, f"In=random:{SIDE}x{SIDE}:-9..9", f"Out=random:{shape}:-9..9"]
