"""The subscripts of `einsum`, resolved against the operands' shapes.

An index is a number: a letter's code, or for a dimension under an ellipsis, its place from the end (-1, -2, …).
"""

import re
import string
from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

from sair._native import Error

Indices = tuple[int, ...]
Shape = tuple[int, ...]

_LETTERS = string.ascii_uppercase + string.ascii_lowercase
_TERM = re.compile(r"([a-zA-Z]*)(\.\.\.)?([a-zA-Z]*)")


class Expression(NamedTuple):
    operands: list[Indices]
    output: Indices
    sizes: dict[int, int]  # After broadcasting.


def from_sublists(arguments: tuple[Any, ...]) -> tuple[str, tuple[Any, ...]]:
    """Turns `A, [0, 1], B, [1, 2], [0, 2]` into `"AB,BC->AC"` and the operands."""

    def spell(sublist: Sequence[Any]) -> str:
        if not all(item is ... or item in range(len(_LETTERS)) for item in sublist):
            raise Error(f"einsum: a subscript list holds numbers from 0 to {len(_LETTERS) - 1}, or ..., not {sublist}")
        return "".join("..." if item is ... else _LETTERS[item] for item in sublist)

    paired = len(arguments) // 2 * 2
    output = "".join("->" + spell(sublist) for sublist in arguments[paired:])
    return ",".join(map(spell, arguments[1::2])) + output, arguments[:paired:2]


def _split(term: str) -> tuple[str, str, str]:
    if not (match := _TERM.fullmatch(term)):
        raise Error(f"einsum: '{term}' must be letters, with at most one '...'")
    return match[1], match[2], match[3]


def _indices(before: str, hidden: int, after: str) -> Indices:
    return (*map(ord, before), *range(-hidden, 0), *map(ord, after))


def _operand_indices(number: int, term: str, rank: int) -> Indices:
    before, ellipsis, after = _split(term)
    hidden = rank - len(before + after)
    if hidden < 0 or (hidden and not ellipsis):
        raise Error(f"einsum: operand {number} has {rank} dimensions, but its subscripts are '{term}'")
    return _indices(before, hidden, after)


def _output_indices(term: str | None, operands: list[Indices]) -> Indices:
    counts = Counter(index for indices in operands for index in indices)
    if term is None:
        return tuple(sorted(index for index, count in counts.items() if index < 0 or count == 1))
    before, ellipsis, after = _split(term)
    hidden = sum(index < 0 for index in counts)
    if hidden and not ellipsis:
        raise Error(f"einsum: the output '{term}' needs a '...' for the dimensions that the operands' '...' stand for")
    for letter, count in Counter(before + after).items():
        if count > 1 or ord(letter) not in counts:
            raise Error(f"einsum: the output's '{letter}' must occur once there, and in an operand")
    return _indices(before, hidden, after)


def _broadcast(operands: list[Indices], shapes: Sequence[Shape]) -> dict[int, int]:
    sizes: dict[int, int] = {}
    for number, (indices, shape) in enumerate(zip(operands, shapes, strict=True)):
        for index, size in zip(indices, shape, strict=True):
            on_diagonal, so_far = shape[indices.index(index)], sizes.get(index, 1)
            if size != on_diagonal or (size != 1 and so_far not in (1, size)):
                name, other = chr(index) if index > 0 else "...", on_diagonal if size != on_diagonal else so_far
                raise Error(f"einsum: '{name}' is {size} in operand {number}, of shape {shape}, but also {other}")
            sizes[index] = so_far if size == 1 else size
    return sizes


def resolve(subscripts: str, shapes: Sequence[Shape]) -> Expression:
    inputs, arrow, output = subscripts.replace(" ", "").partition("->")
    terms = inputs.split(",")
    if len(terms) != len(shapes):
        raise Error(f"einsum: '{subscripts}' is for {len(terms)} operands, but got {len(shapes)}")
    operands = [_operand_indices(number, term, len(shapes[number])) for number, term in enumerate(terms)]
    return Expression(operands, _output_indices(output if arrow else None, operands), _broadcast(operands, shapes))
