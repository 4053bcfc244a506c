"""Random graphs of integer tensors, with every kind of view, and sizes that are static or known only at run time.

A size is a list of factors, each a number or the name of an argument, so that reshapes can regroup them in any way.
Most of those are too mixed to nest pads, concatenations and insertions, so a graph that `places` has little else.
`python3 random_graphs.py SEED [places]` prints one.
"""

import functools
import math
import random
import sys
from dataclasses import dataclass

Size = list[int | str]
MOST_ELEMENTS = 5000
SYMBOLS = ("m", "n")
LARGEST_SYMBOL = 5


@dataclass
class Tensor:
    name: str
    sizes: list[Size]
    is_constant: bool = False

    @property
    def type(self) -> str:
        return type_of(self.sizes)


def static(size: Size) -> int | None:
    return None if any(isinstance(factor, str) for factor in size) else math.prod(map(int, size))


def type_of(sizes: list[Size]) -> str:
    return "tensor<" + "".join(f"{static(size) or '?'}x" for size in sizes) + "i32>"


def most(sizes: list[Size]) -> int:
    return math.prod(LARGEST_SYMBOL if isinstance(factor, str) else factor for size in sizes for factor in size)


def factors(number: int) -> Size:
    least = next((factor for factor in range(2, number) if number % factor == 0), number)
    return [] if number == 1 else [*factors(number // least), least]


def listed(items: object) -> str:
    return ", ".join(map(str, items))  # type: ignore[call-overload]


class Writer:
    def __init__(self, seed: int, places: bool = False) -> None:
        self.rng, self.places = random.Random(seed), places
        self.symbols = SYMBOLS[: self.rng.randrange(3)]
        self.lines: list[str] = []
        self.arguments: list[Tensor] = []
        self.pool: list[Tensor] = []
        self.values: dict[str, str] = {}

    def let(self, text: str) -> str:
        self.lines.append(f"%v{len(self.lines)} = {text}")
        return f"%v{len(self.lines) - 1}"

    def index(self, text: str) -> str:
        """Equal sizes are often one value, but not always."""
        if text not in self.values or self.rng.random() < 0.1:
            self.values[text] = self.let(f"arith.{text} : index")
        return self.values[text]

    def value(self, size: Size) -> str:
        known = [(t, dim) for t in self.pool[-4:] for dim, own in enumerate(t.sizes) if own == size]
        if known and self.rng.random() < 0.5:
            tensor, dim = self.rng.choice(known)
            return self.let(f"tensor.dim {tensor.name}, {self.index(f'constant {dim}')} : {tensor.type}")
        if len(size) == 1 and isinstance(size[0], str):
            return f"%{size[0]}" if size[0] in SYMBOLS else size[0]
        if static(size):
            return self.index(f"constant {static(size)}")
        return self.index(f"muli {self.value(size[:1])}, {self.value(size[1:])}")

    def mixed(self, size: Size) -> str:
        return str(static(size) or self.value(size))

    def longer(self, size: Size, more: Size) -> Size:
        if static(size) and static(more):
            return factors(most([size]) + most([more]))
        return [self.index(f"addi {self.value(size)}, {self.value(more)}")]

    def at_most(self, limit: int) -> str:
        """A number that only the run knows."""
        return self.index(f"minsi %{self.rng.choice(SYMBOLS)}, {self.index(f'constant {limit}')}")

    def size(self) -> Size:
        own: Size = [self.rng.choice(self.symbols)] if self.symbols and self.rng.random() < 0.4 else []
        return own + factors(self.rng.choice([1, 1, 2, 3] if own else [1, 2, 3, 4, 6, 8, 12]))

    def empty(self, sizes: list[Size]) -> Tensor:
        dynamic = listed(self.value(size) for size in sizes if not static(size))
        return Tensor(self.let(f"tensor.empty({dynamic}) : {type_of(sizes)}"), sizes)

    def filled(self, sizes: list[Size]) -> Tensor:
        number, empty = self.let(f"arith.constant {self.rng.randrange(3)} : i32"), self.empty(sizes)
        fill = f"linalg.fill ins({number} : i32) outs({empty.name} : {empty.type}) -> {empty.type}"
        return Tensor(self.let(fill), sizes)

    def constant(self, sizes: list[Size]) -> Tensor:
        elements = self.rng.randbytes(4 * most(sizes)).hex()
        return Tensor(self.let(f'arith.constant dense<"0x{elements}"> : {type_of(sizes)}'), sizes, True)

    def partner(self, sizes: list[Size]) -> Tensor:
        """Some tensor of these sizes."""
        known = [tensor for tensor in self.pool if tensor.sizes == sizes]
        if known and self.rng.random() < 0.7:
            return self.rng.choice(known)
        if all(map(static, sizes)) and self.rng.random() < 0.6:
            return self.constant(sizes)
        if all(isinstance(factor, int) or factor in SYMBOLS for size in sizes for factor in size):
            self.arguments.append(Tensor(f"%a{len(self.arguments)}", sizes))
            return self.arguments[-1]
        return self.filled(sizes)

    def generic(self, loops: int, reads: list[tuple[Tensor, list[str]]], written: list[int], *body: str) -> Tensor:
        """The last read is the init. The body has %x0, %x1, …, and yields what its last line defines."""
        names = listed(f"d{loop}" for loop in range(loops))
        maps = listed(f"affine_map<({names}) -> ({listed(indices)})>" for _, indices in reads)
        kinds = listed('"parallel"' if loop in written else '"reduction"' for loop in range(loops))
        *inputs, init = (tensor for tensor, _ in reads)
        ins = f"ins({listed(t.name for t in inputs)} : {listed(t.type for t in inputs)})" if inputs else ""
        lines = "\n".join([*body, f"linalg.yield {body[-1].split()[0] if body else '%x0'} : i32"])
        text = (
            f"linalg.generic {{indexing_maps = [{maps}], iterator_types = [{kinds}]}} {ins} outs({init.name} : "
            f"{init.type}) {{\n^bb0({listed(f'%x{i}: i32' for i in range(len(reads)))}):\n{lines}\n}} -> {init.type}"
        )
        return Tensor(self.let(text), init.sizes)

    def over(self, sizes: list[Size], loops: list[int], tensor: Tensor | None = None) -> tuple[Tensor, list[str]]:
        return tensor or self.partner([sizes[loop] for loop in loops]), [f"d{loop}" for loop in loops]

    def some(self, count: int, least: int = 0) -> list[int]:
        loops = self.rng.sample(range(count), self.rng.randint(min(least, count), count))
        return sorted(loops) if self.rng.random() < 0.7 else loops

    # Each of the following makes a tensor of `x`, or gives up.

    def reshape(self, x: Tensor) -> Tensor | None:
        flat = [factor for size in x.sizes for factor in size]
        if not x.sizes or len(flat) > 12:
            return None
        if self.rng.random() < 0.2:
            self.rng.shuffle(flat)
        cuts = sorted(self.rng.choices(range(len(flat) + 1), k=self.rng.randrange(4)))
        sizes = [flat[start:end] for start, end in zip([0, *cuts], [*cuts, len(flat)], strict=True)]
        name, line = x.name, type_of([flat])
        if len(x.sizes) > 1:
            name = self.let(f"tensor.collapse_shape {name} [{list(range(len(x.sizes)))}] : {x.type} into {line}")
        if len(sizes) > 1:
            shape = f"[{list(range(len(sizes)))}] output_shape [{listed(map(self.mixed, sizes))}]"
            name = self.let(f"tensor.expand_shape {name} {shape} : {line} into {type_of(sizes)}")
        return Tensor(name, sizes, x.is_constant)

    def move(self, x: Tensor) -> Tensor | None:
        """A transposition, and at times a broadcast."""
        sizes = x.sizes + [self.size()] * (len(x.sizes) < 4 and self.rng.random() < 0.3)
        order = self.rng.sample(range(len(sizes)), len(sizes))
        init = self.over(sizes, order, self.empty([sizes[loop] for loop in order]))
        return self.generic(len(sizes), [self.over(sizes, list(range(len(x.sizes))), x), init], order)

    def part_of(self, x: Tensor) -> tuple[str, list[Size]]:
        offsets, sizes, steps = [], [], []
        for size in x.sizes:
            length, step, offset, own = static(size), 1, "0", size
            if length and self.rng.random() < 0.6:
                step = self.rng.choice([1, 1, 2, 3])
                count = self.rng.randint(1, (length - 1) // step + 1)
                count = self.rng.choice([count, max(length // step // 2, 1)])
                spare = length - 1 - (count - 1) * step
                offset, own = str(self.rng.choice([0, spare, self.rng.randint(0, spare)])), factors(count)
                if self.rng.random() < 0.15:
                    own = [self.at_most(count)]
                if self.rng.random() < 0.15:
                    offset = self.at_most(spare)
                if self.rng.random() < 0.15:
                    offset, step = (
                        self.index(f"subi {self.index(f'constant {length - 1}')}, {self.at_most(spare)}"),
                        -step,
                    )
            elif not length and len(size) > 1 and isinstance(size[-1], int) and self.rng.random() < 0.5:
                own = size[:-1]
                offset, step = self.rng.choice([(self.value(own), 1), ("0", size[-1])])
            offsets.append(offset)
            sizes.append(own)
            steps.append(step)
        return f"[{listed(offsets)}] [{listed(map(self.mixed, sizes))}] [{listed(steps)}]", sizes

    def slice(self, x: Tensor) -> Tensor | None:
        where, sizes = self.part_of(x)
        return Tensor(self.let(f"tensor.extract_slice {x.name}{where} : {x.type} to {type_of(sizes)}"), sizes)

    def insert(self, x: Tensor) -> Tensor | None:
        where, sizes = self.part_of(x)
        part = self.partner(sizes)
        text = f"tensor.insert_slice {part.name} into {x.name}{where} : {part.type} into {x.type}"
        return Tensor(self.let(text), x.sizes)

    def reverse(self, x: Tensor) -> Tensor | None:
        loops = list(range(len(x.sizes)))
        indices = [f"{most([size]) - 1} - d{i}" if static(size) else f"d{i}" for i, size in enumerate(x.sizes)]
        return self.generic(len(loops), [(x, indices), self.over(x.sizes, loops, self.empty(x.sizes))], loops)

    def pad(self, x: Tensor, amounts: dict[int, tuple[int, int]] | None = None) -> Tensor:
        dims = range(len(x.sizes))
        amounts = amounts or {dim: (self.rng.randrange(3), self.rng.randint(1, 2)) for dim in self.some(len(dims))}
        if not amounts:
            return x
        low, high = ([amounts.get(dim, (0, 0))[side] for dim in dims] for side in (0, 1))
        sizes = [self.longer(x.sizes[dim], [sum(amounts[dim])]) if dim in amounts else x.sizes[dim] for dim in dims]
        number = self.let(f"arith.constant {self.rng.randrange(9)} : i32")
        body = f"{{\n^bb0({listed(f'%i{dim}: index' for dim in dims)}):\ntensor.yield {number} : i32\n}}"
        return Tensor(self.let(f"tensor.pad {x.name} low{low} high{high} {body} : {x.type} to {type_of(sizes)}"), sizes)

    def part_like(self, x: Tensor) -> Tensor:
        """A map is inlined into the copy of a part. Only a reduction has to be moved into the part's place."""
        part = self.rng.choice([x, self.partner(x.sizes)])
        return self.rng.choice([self.window, self.window, self.combine, lambda same: same])(part) or part

    def concat(self, x: Tensor) -> Tensor | None:
        if not x.sizes:
            return None
        dim, sizes = self.rng.randrange(len(x.sizes)), list(x.sizes)
        sizes[dim] = self.rng.choice([sizes[dim], self.size()])
        parts = self.rng.sample([x, self.partner(list(sizes)), self.part_like(x)], 3)
        parts = [self.pad(part, {dim: (1, 2)}) if self.rng.random() < 0.4 else part for part in parts]
        sizes[dim] = functools.reduce(self.longer, (part.sizes[dim] for part in parts))
        types = f"({listed(part.type for part in parts)}) -> {type_of(sizes)}"
        return Tensor(self.let(f"tensor.concat dim({dim}) {listed(part.name for part in parts)} : {types}"), sizes)

    def place(self, x: Tensor) -> Tensor | None:
        """Inserts `x`, and at times more parts that may overlap it, into a longer tensor."""
        dims = [dim for dim, size in enumerate(x.sizes) if static(size)]
        if not dims:
            return None
        dim, sizes = self.rng.choice(dims), list(x.sizes)
        length = most([sizes[dim]])
        sizes[dim] = factors(3 * length)
        whole = self.rng.choice([self.filled, self.filled, self.partner])(sizes)
        for part in [x, *(self.part_like(x) for _ in range(self.rng.randrange(3)))]:
            offset = self.rng.choice([0, 1, length, 2 * length, self.at_most(2 * length)])
            where = f"[{listed(offset if i == dim else 0 for i in range(len(sizes)))}]"
            where += f" [{listed(map(self.mixed, x.sizes))}] {[1] * len(sizes)}"
            text = f"tensor.insert_slice {part.name} into {whole.name}{where} : {part.type} into {whole.type}"
            whole = Tensor(self.let(text), sizes)
        return whole

    def window(self, x: Tensor) -> Tensor | None:
        """Pads one dimension, and sums three taps along it."""
        if not x.sizes:
            return None
        rank, dim = len(x.sizes), self.rng.randrange(len(x.sizes))
        indices = [f"d{i} + d{rank}" if i == dim else f"d{i}" for i in range(rank)]
        loops, both = list(range(rank)), [*x.sizes, factors(3)]
        reads = [
            (self.pad(x, {dim: (1, 1)}), indices),
            self.over(both, [rank]),
            self.over(both, loops, self.filled(x.sizes)),
        ]
        return self.generic(rank + 1, reads, loops, "%p = arith.muli %x0, %x1 : i32", "%s = arith.addi %x2, %p : i32")

    def combine(self, x: Tensor) -> Tensor:
        loops = list(range(len(x.sizes)))
        init = self.rng.choice([self.empty, self.empty, self.partner])(x.sizes)
        reads = [
            self.over(x.sizes, loops, x),
            self.over(x.sizes, self.some(len(loops))),
            self.over(x.sizes, loops, init),
        ]
        third = "%x2" if any(init is tensor for tensor in self.pool + self.arguments) else "%x0"
        kind = self.rng.choice(["addi", "muli", "xori"])
        return self.generic(
            len(loops), reads, loops, f"%p = arith.{kind} %x0, %x1 : i32", f"%s = arith.addi %p, {third} : i32"
        )

    def count(self, x: Tensor) -> Tensor | None:
        """Uses a position, with or without `x`."""
        loops = list(range(len(x.sizes)))
        if not loops:
            return None
        body = [f"%i = linalg.index {self.rng.choice(loops)} : index", "%p = arith.index_cast %i : index to i32"]
        body += ["%s = arith.subi %x0, %p : i32"] * self.rng.randrange(2)
        return self.generic(len(loops), [self.over(x.sizes, loops, t) for t in (x, self.empty(x.sizes))], loops, *body)

    def gather(self, x: Tensor) -> Tensor | None:
        table = self.rng.choice(self.pool)
        if not all(map(static, table.sizes)):
            return None
        loops, body = list(range(len(x.sizes))), ["%i = arith.index_castui %x0 : i32 to index"]
        for dim, size in enumerate(table.sizes):
            body.append(f"%i{dim} = arith.remui %i, {self.index(f'constant {most([size])}')} : index")
        body.append(
            f"%e = tensor.extract {table.name}[{listed(f'%i{i}' for i in range(len(table.sizes)))}] : {table.type}"
        )
        return self.generic(len(loops), [self.over(x.sizes, loops, t) for t in (x, self.empty(x.sizes))], loops, *body)

    def look_up(self, x: Tensor) -> Tensor | None:
        """Reads `x` as an exporter does that may have to broadcast it. At times it is shorter than the loop."""
        if not x.sizes:
            return None
        loops, dim, sizes = list(range(len(x.sizes))), self.rng.randrange(len(x.sizes)), list(x.sizes)
        if static(sizes[dim]) and self.rng.random() < 0.5:
            sizes[dim] = self.longer(sizes[dim], [2])
        last = self.index(f"addi {self.value(x.sizes[dim])}, {self.index('constant -1')}")
        body = [f"%i{loop} = linalg.index {loop} : index" for loop in loops] + [
            f"%j = arith.minsi %i{dim}, {last} : index"
        ]
        body.append(f"%e = tensor.extract {x.name}[{listed('%j' if i == dim else f'%i{i}' for i in loops)}] : {x.type}")
        return self.generic(len(loops), [self.over(sizes, loops, self.empty(sizes))], loops, *body)

    def reduce(self, x: Tensor) -> Tensor | None:
        """The second kind depends on the order of its points. Often the result goes back into `x`, as a mean does."""
        loops, kept = list(range(len(x.sizes))), self.some(len(x.sizes), 1)[1:]
        init = self.rng.choice([self.filled, self.partner])([x.sizes[loop] for loop in kept])
        body = self.rng.choice([[], ["%t = arith.addi %x1, %x1 : i32", "%u = arith.addi %t, %x1 : i32"]])
        body.append(f"%s = arith.addi {'%u' if body else '%x1'}, %x0 : i32")
        total = self.generic(len(loops), [self.over(x.sizes, loops, x), self.over(x.sizes, kept, init)], kept, *body)
        if self.rng.random() < 0.3:
            return total
        reads = [
            self.over(x.sizes, loops, x),
            self.over(x.sizes, kept, total),
            self.over(x.sizes, loops, self.empty(x.sizes)),
        ]
        return self.generic(len(loops), reads, loops, "%s = arith.subi %x0, %x1 : i32")

    def product(self, x: Tensor) -> Tensor | None:
        rank = len(x.sizes)
        if not rank:
            return None
        sizes = [*x.sizes, self.rng.choice([self.size(), factors(self.rng.choice([24, 32, 33, 48, 70, 130]))])]
        summed = self.rng.choice([rank - 1, self.rng.randrange(rank)])
        kept = [loop for loop in range(rank + 1) if loop != summed]
        right = kept[:1] * (rank > 2 and self.rng.random() < 0.3) + self.rng.sample([summed, rank], 2)
        if max(most([sizes[loop] for loop in loops]) for loops in (kept, right)) > MOST_ELEMENTS:
            return None
        init = self.rng.choice([self.filled, self.partner])([sizes[loop] for loop in kept])
        reads = [self.over(sizes, list(range(rank)), x), self.over(sizes, right), self.over(sizes, kept, init)]
        return self.generic(rank + 1, reads, kept, "%p = arith.muli %x0, %x1 : i32", "%s = arith.addi %x2, %p : i32")

    def branch(self, x: Tensor) -> Tensor | None:
        """No graph takes it, so the next one starts here."""
        other, flag = self.partner(x.sizes), self.let("arith.cmpi ult, %m, %n : index")
        arms = " else ".join(f"{{ scf.yield {tensor.name} : {x.type} }}" for tensor in (x, other))
        return Tensor(self.let(f"scf.if {flag} -> {x.type} {arms}"), x.sizes)

    def function(self) -> str:
        self.pool += [self.constant([factors(64), factors(66)]), self.partner([self.size(), self.size(), self.size()])]
        makers = [self.reshape, self.move, self.combine, self.product] * 4 + [self.slice, self.reduce] * 2
        makers += [
            self.insert,
            self.reverse,
            self.concat,
            self.window,
            self.count,
            self.gather,
            self.look_up,
            self.branch,
        ]
        if self.places:
            makers = [self.pad, self.concat, self.place, self.insert, self.product] * 2 + self.rng.sample(makers, 4)
        for _ in range(self.rng.choice([6, 10] if self.places else [6, 15, 40])):
            made = self.rng.choice(makers)(self.rng.choice(self.pool[-1:] if self.rng.random() < 0.75 else self.pool))
            if made and most(made.sizes) <= MOST_ELEMENTS:
                self.pool.append(made)
        results = [self.pool[-1], *self.rng.choices(self.pool[1:], k=3)]
        arguments = listed(["%m: index", "%n: index", *(f"{t.name}: {t.type}" for t in self.arguments)])
        types = listed(tensor.type for tensor in results)
        self.lines.append(f"func.return {listed(tensor.name for tensor in results)} : {types}")
        return f"func.func @main({arguments}) -> ({types}) {{\n" + "\n".join(self.lines) + "\n}\n"

    def shapes(self, **symbols: int) -> list[list[int]]:
        """Of the tensors that the function takes."""
        return [
            [math.prod(symbols[factor] if isinstance(factor, str) else factor for factor in size) for size in t.sizes]
            for t in self.arguments
        ]


if __name__ == "__main__":
    print(Writer(int(sys.argv[1]), "places" in sys.argv).function())
