"""Random programs on square tensors, made to tempt bufferization into a wrong update in place.

Any value may be used again at any time, as an input or as a destination, inside loops and branches or after them.
`python3 random_tensors.py SEED` prints one.
"""

import random
import sys
from collections.abc import Callable

SIDE = 4
MAPS = """
#all = affine_map<(i, j) -> (i, j)>
#swapped = affine_map<(i, j) -> (j, i)>
#reversed = affine_map<(i, j) -> (3 - i, j)>
#diagonal = affine_map<(i, j) -> (i, i)>
#none = affine_map<(i, j) -> ()>
"""


class Writer:
    """Writes one function. `pool` is always the list of the tensors that are in scope."""

    def __init__(self, seed: int) -> None:
        self.rng = random.Random(seed)
        self.name = f"case{seed}"
        self.side = self.rng.choice([str(SIDE), "?"])
        self.type = f"tensor<{self.side}x{self.side}xi64>"
        self.row = f"tensor<1x{self.side}xi64>"
        self.size = "%n" if self.side == "?" else str(SIDE)
        self.lines: list[str] = []
        self.count = 0
        self.depth = 0
        self.exits: list[tuple[str, list[str]]] = []  # The labels of blocks that return, and the tensors that they see.

    def fresh(self) -> str:
        self.count += 1
        return f"%v{self.count}"

    def let(self, text: str) -> str:
        name = self.fresh()
        self.lines.append(f"{name} = {text}")
        return name

    def pick(self, pool: list[str]) -> str:
        return self.rng.choice(pool[-2:] if self.rng.random() < 0.6 else pool)

    def position(self) -> str:
        return self.rng.choice(["%c0", "%c1", "%c2", "%c3"])

    def generic(self, kind: str, source: str, init: str, source_map: str, init_map: str = "#all") -> str:
        old = self.rng.choice(["%old", "%k"])
        return self.let(
            f"linalg.generic {{indexing_maps = [{source_map}, {init_map}],"
            f' iterator_types = ["parallel", "parallel"]}} ins({source} : {kind}) outs({init} : {kind}) {{\n'
            f"^bb0(%new: i64, %old: i64):\n%twice = arith.addi %new, %new : i64\n"
            f"%next = arith.subi %twice, {old} : i64\nlinalg.yield %next : i64\n}} -> {kind}"
        )

    def mapped(self, pool: list[str]) -> list[str]:
        reads = [("#all", "#all"), ("#swapped", "#all"), ("#all", "#swapped"), ("#reversed", "#all")]
        maps = self.rng.choice([*reads, ("#all", "#diagonal")])
        return [self.generic(self.type, self.pick(pool), self.pick(pool), *maps)]

    def named(self, pool: list[str]) -> list[str]:
        a, b, init, t = self.pick(pool), self.pick(pool), self.pick(pool), self.type
        texts = [
            f"linalg.matmul ins({a}, {b} : {t}, {t}) outs({init} : {t}) -> {t}",
            f"linalg.sub ins({a}, {b} : {t}, {t}) outs({init} : {t}) -> {t}",
            f"linalg.transpose ins({a} : {t}) outs({init} : {t}) permutation = [1, 0]",
            f"linalg.copy ins({a} : {t}) outs({init} : {t}) -> {t}",
            f"linalg.fill ins(%k : i64) outs({init} : {t}) -> {t}",
            f"arith.addi {a}, {b} : {t}",
            f"arith.select %flag, {a}, {b} : {t}",
            f"func.call @{self.name}_second({a}, {b}) : ({t}, {t}) -> {t}",
        ]
        return [self.let(self.rng.choice(texts))]

    def element(self, pool: list[str]) -> list[str]:
        value = self.let(f"tensor.extract {self.pick(pool)}[{self.position()}, {self.position()}] : {self.type}")
        return [self.let(f"tensor.insert {value} into {self.pick(pool)}[{self.position()}, %c1] : {self.type}")]

    def lookup(self, pool: list[str]) -> list[str]:
        return [
            self.let(
                f"linalg.map outs({self.pick(pool)} : {self.type}) () {{\n%i = linalg.index 0 : index\n"
                f"%got = tensor.extract {self.pick(pool)}[%c1, %i] : {self.type}\nlinalg.yield %got : i64\n}}"
            )
        ]

    def slice_at(self, row: str) -> str:
        return f"[{row}, 0] [1, {self.size}] [1, 1]"

    def take_row(self, tensor: str, row: str) -> str:
        return self.let(f"tensor.extract_slice {tensor}{self.slice_at(row)} : {self.type} to {self.row}")

    def new_row(self, pool: list[str], tensor: str, row: str) -> str:
        """A row computed from that of `tensor`, perhaps with other ops on the way."""
        rows = [self.take_row(tensor, row)]
        for _ in range(self.rng.randrange(3)):
            if self.rng.random() < 0.4:
                rows.insert(0, self.take_row(self.pick(pool), self.position()))
            rows.append(self.generic(self.row, self.pick(rows), self.pick(rows), "#all"))
        return self.pick(rows)

    def rows(self, pool: list[str]) -> list[str]:
        tensor, row = self.pick(pool), self.position()
        part = self.new_row(pool, tensor, row)
        results = self.steps(pool, 1)[len(pool) :] if self.rng.random() < 0.3 else []
        for _ in range(self.rng.choice([1, 1, 2])):
            into = f"{tensor}{self.slice_at(row)}"
            results.append(self.let(f"tensor.insert_slice {part} into {into} : {self.row} into {self.type}"))
            tensor, row = self.pick(pool + results), self.position()
            if self.rng.random() < 0.5:
                part = self.generic(self.row, part, part, "#all")
        return results

    def reshaped(self, pool: list[str]) -> list[str]:
        flat_type = "tensor<?xi64>" if self.side == "?" else f"tensor<{SIDE * SIDE}xi64>"
        flat = self.let(f"tensor.collapse_shape {self.pick(pool)} [[0, 1]] : {self.type} into {flat_type}")
        if self.rng.random() < 0.5:
            flat = self.let(f"tensor.insert %k into {flat}[{self.position()}] : {flat_type}")
        shape = f"output_shape [{self.size}, {self.size}]"
        return [self.let(f"tensor.expand_shape {flat} [[0, 1]] {shape} : {flat_type} into {self.type}")]

    def shifted(self, pool: list[str]) -> list[str]:
        wide = "tensor<?x?xi64>" if self.side == "?" else f"tensor<{SIDE + 1}x{SIDE}xi64>"
        padded = self.let(
            f"tensor.pad {self.pick(pool)} low[1, 0] high[0, 0] {{\n^bb0(%i: index, %j: index):\n"
            f"tensor.yield %k : i64\n}} : {self.type} to {wide}"
        )
        sizes = f"[{self.size}, {self.size}]"
        return [self.let(f"tensor.extract_slice {padded}[0, 0] {sizes} [1, 1] : {wide} to {self.type}")]

    def results(self, count: int, header: str) -> list[str]:
        names = [self.fresh() for _ in range(count)]
        self.lines.append(f"{', '.join(names)} = {header}")
        return names

    def yields(self, pool: list[str], count: int, terminator: str = "scf.yield") -> None:
        pool = self.steps(pool, self.rng.randrange(4))
        self.lines.append(f"{terminator} {', '.join(self.pick(pool) for _ in range(count))} : {self.types(count)}")

    def types(self, count: int) -> str:
        return ", ".join([self.type] * count)

    def carried(self, pool: list[str]) -> tuple[list[str], str]:
        names = [self.fresh() for _ in range(self.rng.choice([1, 1, 2]))]
        return names, ", ".join(f"{name} = {self.pick(pool)}" for name in names)

    def loop(self, pool: list[str]) -> list[str]:
        names, inits = self.carried(pool)
        header = f"scf.for {self.fresh()} = %c0 to {self.position()} step %c1 iter_args({inits})"
        results = self.results(len(names), f"{header} -> ({self.types(len(names))}) {{")
        self.yields(pool + names, len(names))
        self.lines.append("}")
        return results

    def repeat(self, pool: list[str]) -> list[str]:
        (first, count), (second, again), (result, last) = [(self.fresh(), self.fresh()) for _ in range(3)]
        both = f"{self.type}, index"
        inits = f"{first} = {self.pick(pool)}, {count} = %c0"
        self.lines.append(f"{result}, {last} = scf.while ({inits}) : ({both}) -> ({both}) {{")
        more = self.let(f"arith.cmpi slt, {count}, {self.position()} : index")
        passed = self.pick(self.steps([*pool, first], 1))
        self.lines.append(f"scf.condition({more}) {passed}, {count} : {both}\n}} do {{")
        self.lines.append(f"^bb0({second}: {self.type}, {again}: index):")
        passed = self.pick(self.steps([*pool, second], 2))
        self.lines.append(f"scf.yield {passed}, {self.let(f'arith.addi {again}, %c1 : index')} : {both}\n}}")
        return [result]

    def branch(self, pool: list[str]) -> list[str]:
        count = self.rng.choice([1, 1, 2])
        results = self.results(count, f"scf.if {self.rng.choice(['%flag', '%true'])} -> ({self.types(count)}) {{")
        self.yields(pool, count)
        self.lines.append("} else {")
        self.yields(pool, count)
        self.lines.append("}")
        return results

    def forall(self, pool: list[str]) -> list[str]:
        names, inits = self.carried(pool)
        row = self.fresh()
        header = f"scf.forall ({row}) in ({self.rng.choice([3, 4])}) shared_outs({inits})"
        results = self.results(len(names), f"{header} -> ({self.types(len(names))}) {{")
        parts = [self.new_row(pool + names, self.pick(pool + names), row) for _ in names]
        self.lines.append("scf.forall.in_parallel {")
        for part, name in zip(parts, names, strict=True):
            into = f"{name}{self.slice_at(row)}"
            self.lines.append(f"tensor.parallel_insert_slice {part} into {into} : {self.row} into {self.type}")
        self.lines.append("}\n}")
        return results

    def tiles(self, pool: list[str]) -> list[str]:
        whole, tile = f"!gml_st.tile<{self.side}x{self.side}>", f"!gml_st.tile<1x{self.side}>"
        space = self.let(f"gml_st.space [{self.size}, {self.size}] : {whole}")
        row, target, is_parallel = self.fresh(), self.pick(pool), self.rng.random() < 0.5
        header = f"({row}) = (%c0) to ({self.position()}) step (%c1)"
        if not is_parallel:
            init, target = target, self.fresh()
            header += f" outs ({target} = {init} : {self.type})"
        results = self.results(1, f"gml_st.{'parallel' if is_parallel else 'for'} {header} {{")
        own, other = [self.let(f"gml_st.tile {space} {self.slice_at(at)} : {whole} to {tile}") for at in (row, "%c1")]
        source = self.let(f"gml_st.materialize {self.pick([*pool, target])}[{other}] : {self.type}[{tile}]")
        old = self.let(f"gml_st.materialize {target}[{own}] : {self.type}[{tile}]")
        new = self.generic(self.row, self.rng.choice([source, old]), old, "#all")
        self.lines.append(f"gml_st.set_yield {new} into {target}[{own}] : {self.row} into {self.type}[{tile}]")
        self.lines.append(f"}} : {self.type}")
        return results

    def steps(self, pool: list[str], count: int) -> list[str]:
        kinds: list[Callable[[list[str]], list[str]]] = [self.mapped, self.named, self.named, self.element]
        kinds += [self.lookup, self.rows, self.rows, self.reshaped, self.shifted]
        if self.depth < 2:
            kinds += [self.loop, self.loop, self.repeat, self.branch, self.branch, self.forall, self.tiles]
        self.depth += 1
        for _ in range(count):
            pool = pool + self.rng.choice(kinds)(pool)
        self.depth -= 1
        return pool

    def labels(self, count: int) -> list[str]:
        return [self.fresh().replace("%", "^") for _ in range(count)]

    def block_loop(self, pool: list[str], depth: int) -> list[str]:
        (head, body, done), current, count = self.labels(3), self.fresh(), self.fresh()
        self.lines.append(f"cf.br {head}({self.pick(pool)}, %c0 : {self.type}, index)")
        self.lines.append(f"{head}({current}: {self.type}, {count}: index):")
        pool = self.steps([*pool, current], self.rng.randint(0, 1))
        self.lines.append(f"cf.cond_br {self.let(f'arith.cmpi slt, {count}, %c2 : index')}, {body}, {done}\n{body}:")
        passed = self.pick(self.jumps(pool, depth))
        self.lines.append(
            f"cf.br {head}({passed}, {self.let(f'arith.addi {count}, %c1 : index')} : {self.type}, index)"
        )
        self.lines.append(f"{done}:")
        return pool

    def block_branch(self, pool: list[str], depth: int) -> list[str]:
        """The side block returns, or else passes a tensor on."""
        (side, join), joined = self.labels(2), self.fresh()
        condition = self.rng.choice(["%flag", "%true"])
        self.lines.append(f"cf.cond_br {condition}, {side}, {join}({self.pick(pool)} : {self.type})\n{side}:")
        inner = self.jumps(pool, depth)
        if self.rng.random() < 0.15:
            self.yields(inner, 2, "return")
        else:
            self.lines.append(f"cf.br {join}({self.pick(inner)} : {self.type})")
        self.lines.append(f"{join}({joined}: {self.type}):")
        return [*pool, joined]

    def block_exit(self, pool: list[str], depth: int) -> list[str]:
        """A branch to a returning block at the end of the function, which earlier branches may lead to too."""
        (label, rest), condition = self.labels(2), self.rng.choice(["%flag", "%flag", "%true"])
        if not self.exits or self.rng.random() < 0.4:
            self.exits.append((label, list(pool)))
        label, seen = self.rng.choice(self.exits)
        seen[:] = [tensor for tensor in seen if tensor in pool]
        self.lines.append(f"cf.cond_br {condition}, {label}({self.pick(pool)} : {self.type}), {rest}\n{rest}:")
        return self.jumps(pool, depth)

    def jumps(self, pool: list[str], depth: int) -> list[str]:
        """Loops and branches of blocks, `depth` deep. They use outer tensors without passing them."""
        for _ in range(self.rng.randint(depth - 1, depth) if depth else 0):
            pool = self.rng.choice([self.block_loop, self.block_branch, self.block_exit])(pool, depth - 1)
        return self.steps(pool, self.rng.randint(0, 1))

    def functions(self) -> str:
        """`@caseN(%n, %flag)` gives a checksum of the random function's results and arguments."""
        t, name = self.type, self.name
        pool = self.steps(["%a", "%b"], self.rng.randint(2, 7))
        if self.rng.random() < 0.3:
            pool = self.jumps(pool, 2)
        self.yields(pool, 2, "return")
        for label, seen in self.exits:
            passed = self.fresh()
            self.lines.append(f"{label}({passed}: {t}):")
            self.yields([*seen, passed], 2, "return")
        body = "\n".join(self.lines)
        constants = "\n".join(f"%c{i} = arith.constant {i} : index" for i in range(SIDE))
        sums = "\n".join(
            f"%any{i} = tensor.cast {tensor} : {t} to tensor<?x?xi64>\n"
            f"%sum{i + 1} = call @checksum(%any{i}, %sum{i}) : (tensor<?x?xi64>, i64) -> i64"
            for i, tensor in enumerate(["%r#0", "%r#1", "%a", "%b"])
        )
        return f"""
func.func private @{name}_second(%a: {t}, %b: {t}) -> {t} {{ return %b : {t} }}
func.func private @{name}_body(%a: {t}, %b: {t}, %n: index, %flag: i1) -> ({t}, {t}) {{
{constants}
%k = arith.constant 7 : i64
%true = arith.constant true
{body}
}}
func.func private @{name}(%n: index, %flag: i1) -> i64 {{
%sum0 = arith.constant 1 : i64
%any = call @numbers(%n) : (index) -> tensor<?x?xi64>
%a = tensor.cast %any : tensor<?x?xi64> to {t}
%b = arith.muli %a, %a : {t}
%r:2 = call @{name}_body(%a, %b, %n, %flag) : ({t}, {t}, index, i1) -> ({t}, {t})
{sums}
return %sum4 : i64
}}"""


COMMON = """
func.func private @numbers(%n: index) -> tensor<?x?xi64> {
  %numbers = tensor.generate %n, %n {
  ^bb0(%i: index, %j: index):
    %number = affine.apply affine_map<(i, j) -> (5 * i + j + 1)>(%i, %j)
    %element = arith.index_cast %number : index to i64
    tensor.yield %element : i64
  } : tensor<?x?xi64>
  return %numbers : tensor<?x?xi64>
}
func.func private @checksum(%x: tensor<?x?xi64>, %start: i64) -> i64 {
  %init = tensor.from_elements %start : tensor<i64>
  %all = linalg.reduce ins(%x : tensor<?x?xi64>) outs(%init : tensor<i64>) dimensions = [0, 1] (%new: i64, %old: i64) {
    %factor = arith.constant 1000003 : i64
    %scaled = arith.muli %old, %factor : i64
    %next = arith.addi %scaled, %new : i64
    linalg.yield %next : i64
  }
  %sum = tensor.extract %all[] : tensor<i64>
  return %sum : i64
}"""


def module(seeds: range) -> str:
    """`@main(%n, %flag)`, for n = SIDE, returns a checksum for each seed."""
    calls = "\n".join(f"%r{seed} = call @case{seed}(%n, %flag) : (index, i1) -> i64" for seed in seeds)
    types = ", ".join("i64" for _ in seeds)
    main = f"func.func @main(%n: index, %flag: i1) -> ({types}) {{\n{calls}\n"
    main += f"return {', '.join(f'%r{seed}' for seed in seeds)} : {types}\n}}"
    return "\n".join([MAPS, COMMON, *(Writer(seed).functions() for seed in seeds), main])


if __name__ == "__main__":
    print(module(range(int(sys.argv[1]), int(sys.argv[1]) + 1)))
