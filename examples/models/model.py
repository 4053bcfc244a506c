"""Writes a network as linalg on tensors, op by op as an exporter would, and computes it in NumPy alongside.

Each layer returns a `Tensor`: a name in the MLIR text, with the value that NumPy found for it in double precision.
"""

import argparse
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]


@dataclass
class Tensor:
    name: str
    value: Array

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.value.shape)

    @property
    def type(self) -> str:
        return "tensor<" + "".join(f"{size}x" for size in self.shape) + "f32>"


def typed(tensors: Sequence[Tensor]) -> str:
    return ", ".join(t.name for t in tensors) + " : " + ", ".join(t.type for t in tensors)


def affine_map(loops: str, indices: str) -> str:
    return f"affine_map<({', '.join(loops)}) -> ({', '.join(indices)})>"


def aligned(value: Array, indices: str, loops: str) -> Array:
    """`value` with an axis of size 1 for each loop that it lacks. Its indices are in the order of the loops."""
    return np.expand_dims(value, tuple(axis for axis, loop in enumerate(loops) if loop not in indices))


class Model:
    def __init__(self, name: str) -> None:
        self.name = name
        self.arguments: list[Tensor] = []
        self.lines: list[str] = []
        self.flops = 0  # Of the convolutions and matrix products.
        self.random = np.random.default_rng(0)

    def argument(self, name: str, *shape: int, mean: float = 0, deviation: float = 1) -> Tensor:
        value = self.random.normal(mean, deviation, shape).astype(np.float32)
        self.arguments.append(Tensor(f"%{name}", value.astype(np.float64)))
        return self.arguments[-1]

    def emit(self, text: str, value: Array) -> Tensor:
        """Adds an op. `TYPE` in its text stands for the type of its result."""
        result = Tensor(f"%{len(self.lines)}", value)
        self.lines.append(f"{result.name} = {text.replace('TYPE', result.type)}")
        return result

    def scalar(self, number: float) -> str:
        literal = "0xFF800000" if number == -math.inf else f"{number:.9e}"
        return self.emit(f"arith.constant {literal} : f32", np.array(number)).name

    def empty(self, shape: Sequence[int]) -> Tensor:
        return self.emit("tensor.empty() : TYPE", np.broadcast_to(0.0, shape))

    def filled(self, shape: Sequence[int], number: float) -> Tensor:
        text = f"linalg.fill ins({self.scalar(number)} : f32) outs({typed([self.empty(shape)])}) -> TYPE"
        return self.emit(text, np.broadcast_to(number, shape))

    def named(self, op: str, inputs: Sequence[Tensor], value: Array, start: float = 0) -> Tensor:
        """A named op that accumulates into a tensor which holds `start`."""
        init = self.filled(value.shape, start)
        return self.emit(f"linalg.{op} ins({typed(inputs)}) outs({typed([init])}) -> TYPE", value)

    def map(self, spec: str, inputs: Sequence[Tensor], function: Callable[..., Array], *body: str) -> Tensor:
        """An element-wise op. In a `spec` such as "ij,j" the first input has all loops, and the others broadcast.

        The body calls the inputs' elements %a, %b, …, and yields what its last line defines.
        """
        indices = spec.split(",")
        loops = indices[0]
        value = function(*(aligned(t.value, own, loops) for t, own in zip(inputs, indices, strict=True)))
        init = self.empty(value.shape)
        maps = ", ".join(affine_map(loops, own) for own in [*indices, loops])
        iterators = ", ".join(['"parallel"'] * len(loops))
        arguments = ", ".join(f"%{name}: f32" for name in [*"abcde"[: len(inputs)], "out"])
        lines = [*(f"{line} : f32" for line in body), f"linalg.yield {body[-1].split()[0]} : f32"]
        return self.emit(
            f"linalg.generic {{indexing_maps = [{maps}], iterator_types = [{iterators}]}}\n"
            f"      ins({typed(inputs)}) outs({typed([init])}) {{\n"
            f"  ^bb0({arguments}):\n" + "".join(f"    {line}\n" for line in lines) + "  } -> TYPE",
            value,
        )

    def add(self, spec: str, left: Tensor, right: Tensor) -> Tensor:
        return self.map(spec, [left, right], np.add, "%sum = arith.addf %a, %b")

    def scale(self, spec: str, x: Tensor, factor: float) -> Tensor:
        return self.map(spec, [x], lambda a: a * factor, f"%scaled = arith.mulf %a, {self.scalar(factor)}")

    def reduce(self, op: str, x: Tensor, axes: tuple[int, ...]) -> Tensor:
        """`op` is "addf" or "maximumf"."""
        value, start = (x.value.sum(axes), 0.0) if op == "addf" else (x.value.max(axes), -math.inf)
        init = self.filled(value.shape, start)
        text = f"linalg.reduce {{ arith.{op} }} ins({typed([x])}) outs({typed([init])}) dimensions = {list(axes)}"
        return self.emit(text, value)

    def transpose(self, x: Tensor, *axes: int) -> Tensor:
        value = x.value.transpose(axes)
        init = self.empty(value.shape)
        return self.emit(f"linalg.transpose ins({typed([x])}) outs({typed([init])}) permutation = {list(axes)}", value)

    def matmul(self, left: Tensor, right: Tensor) -> Tensor:
        self.flops += 2 * left.value.size * right.shape[-1]
        return self.named("matmul" if left.value.ndim == 2 else "batch_matmul", [left, right], left.value @ right.value)

    def linear(self, name: str, x: Tensor, width: int) -> Tensor:
        """The weights are stored by output, as PyTorch's are."""
        weights = self.argument(f"{name}_weights", width, x.shape[1], deviation=x.shape[1] ** -0.5)
        bias = self.argument(f"{name}_bias", width, deviation=0.1)
        return self.add("ij,j", self.matmul(x, self.transpose(weights, 1, 0)), bias)

    def pad(self, x: Tensor, amounts: list[int], number: float) -> Tensor:
        if not any(amounts):
            return x
        indices = ", ".join(f"%i{axis}: index" for axis in range(len(amounts)))
        return self.emit(
            f"tensor.pad {x.name} low{amounts} high{amounts} {{\n"
            f"  ^bb0({indices}):\n    tensor.yield {self.scalar(number)} : f32\n  }} : {x.type} to TYPE",
            np.pad(x.value, [(amount, amount) for amount in amounts], constant_values=number),
        )

    def save(self, result: Tensor, folder: Path) -> None:
        """Writes NAME.mlir, its arguments as NAME.inputs.npz, and its result as NAME.expected.npz."""
        arguments = ",\n    ".join(f"{t.name}: {t.type}" for t in self.arguments)
        body = "".join(f"  {line}\n" for line in [*self.lines, f"func.return {typed([result])}"])
        folder.mkdir(parents=True, exist_ok=True)
        (folder / f"{self.name}.mlir").write_text(
            f"func.func @{self.name}({arguments}) -> {result.type} {{\n{body}}}\n"
        )
        inputs = {t.name[1:]: t.value.astype(np.float32) for t in self.arguments}
        np.savez(folder / f"{self.name}.inputs.npz", **inputs)  # type: ignore[arg-type, unused-ignore]
        np.savez(folder / f"{self.name}.expected.npz", result0=result.value.astype(np.float32))


def command_line(description: str | None, **sizes: int) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path, help="where to write the program, its inputs and its expected result")
    for name, default in sizes.items():
        parser.add_argument(f"--{name}", type=int, default=default, help="default: %(default)s")
    return parser
