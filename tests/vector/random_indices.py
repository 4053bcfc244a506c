"""Writes loop nests whose indices are any arithmetic on loop indices, sizes, arguments and data, under guards."""

import random

OPERATORS = ["addi"] * 4 + [
    "subi",
    "subi",
    "muli",
    "minsi",
    "maxsi",
    "minui",
    "andi",
    "xori",
    "remsi",
    "remui",
    "divsi",
]
BY_CONSTANT = ["addi", "subi", "muli", "floordivsi", "ceildivsi", "divui", "remsi", "shli", "shrsi"]
PREDICATES = ["slt", "sle", "sgt", "sge", "ult", "uge", "ne", "eq"]
ARRAY = "memref<?x?xi64>"


class Writer:
    """The function reads %X and the table %I, and adds what it reads to %Y, at an element of its own for each point."""

    def __init__(self, seed: int) -> None:
        self.random = random.Random(seed)
        self.lines: list[str] = []
        self.outer = ["%a", "%b", "%rows", "%columns"]
        self.indices: list[str] = []

    def define(self, text: str) -> str:
        self.lines.append(f"%v{len(self.lines)} = {text}")
        return f"%v{len(self.lines) - 1}"

    def constant(self, value: int) -> str:
        return self.define(f"arith.constant {value} : index")

    def index(self, depth: int) -> str:
        choice = self.random.random()
        if depth == 0 or choice < 0.2:
            return self.random.choice(self.indices * 4 + self.outer)
        left = self.index(depth - 1)
        if choice < 0.25:
            place = self.define(f"arith.andi {left}, {self.constant(7)} : index")
            return self.define(f"memref.load %I[{place}] : memref<8xindex>")
        if choice < 0.33:
            narrow = self.define(f"arith.index_cast {left} : index to i8")
            scaled = self.define(f"arith.muli {narrow}, {self.define('arith.index_cast %b : index to i8')} : i8")
            return self.define(f"arith.index_cast {scaled} : i8 to index")
        if choice < 0.4:
            return self.define(f"arith.select {self.condition()}, {left}, {self.index(0)} : index")
        if choice < 0.65:
            right = self.constant(self.random.choice([1, 1, 2, 3, 62]))
            return self.define(f"arith.{self.random.choice(BY_CONSTANT)} {left}, {right} : index")
        return self.define(f"arith.{self.random.choice(OPERATORS)} {left}, {self.index(depth - 1)} : index")

    def condition(self) -> str:
        return self.define(f"arith.cmpi {self.random.choice(PREDICATES)}, {self.index(1)}, {self.index(0)} : index")

    def bound(self, least: int) -> str:
        """From `least` to 20, so that a point has an element of %Y."""
        value = self.define(f"arith.maxsi {self.index(1)}, {self.constant(least)} : index")
        return self.define(f"arith.minsi {value}, {self.constant(20)} : index")

    def point(self) -> None:
        guards = self.random.choice([0, 0, 1, 2])
        for _ in range(guards):
            self.lines.append(f"scf.if {self.condition()} {{")
        row, column = self.index(self.random.randint(0, 2)), self.index(self.random.randint(1, 2))
        x = self.define(f"memref.load %X[{row}, {column}] : {ARRAY}")
        y = self.define(f"memref.load %Y[%i, %j] : {ARRAY}")
        self.lines.append(f"memref.store {self.define(f'arith.addi {x}, {y} : i64')}, %Y[%i, %j] : {ARRAY}")
        self.lines += ["}"] * guards

    def function(self) -> str:
        zero = self.constant(0)
        self.lines += [
            f"%rows = memref.dim %X, {zero} : {ARRAY}",
            f"%columns = memref.dim %X, {self.constant(1)} : {ARRAY}",
        ]
        is_parallel = self.random.random() < 0.2
        for name in "%i", "%j":
            lower = self.bound(0) if self.random.random() < 0.3 else zero
            upper, step = self.bound(-1), self.constant(self.random.choice([1, 1, 1, 3]))
            is_threaded = is_parallel and name == "%i"
            heading = f"scf.parallel ({name}) = ({lower}) to ({upper}) step ({step})"
            self.lines.append((heading if is_threaded else f"scf.for {name} = {lower} to {upper} step {step}") + " {")
            self.indices.append(name)
        for _ in range(self.random.randint(1, 2)):
            self.point()
        self.lines.append(
            self.random.choice(["}", "} {sair.vectorize = 4}", "} {sair.vectorize = 8}", "} {sair.unroll = 2}"])
        )
        self.lines.append("}")
        signature = f"%a: index, %b: index, %I: memref<8xindex>, %X: {ARRAY}, %Y: {ARRAY}"
        return f"func.func @main({signature}) {{\n" + "\n".join(self.lines) + "\nreturn\n}\n"
