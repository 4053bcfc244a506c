"""`sair.einsum`, which follows NumPy's rules for subscripts, types and layouts, and computes with compiled kernels.

A call is planned once for each set of subscripts, shapes and strides. The plan cuts each operand down to its distinct
elements, has `path` choose the order of the products, and lays out their results. `product` then runs each step:

    einsum("ij,jk,kk->i", A, B, C)    →    T[j] = sum[k](B[j, k] * diagonal(C)[k]);  Y[i] = sum[j](A[i, j] * T[j])

An index is a number: a letter's code, or for a dimension under an ellipsis, its place from the end (-1, -2, …).
"""

import functools
import math
import operator
import re
import string
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
import numpy.typing as npt
from numpy.lib.stride_tricks import as_strided

from sair._arrays import Array, Indices, Shape, to_array
from sair._einsum.path import find_path, fuse
from sair._einsum.product import MOST_LOOPS, multiply
from sair._native import Error

_Casting = Literal["no", "equiv", "safe", "same_kind", "unsafe"]
_Geometry = tuple[Shape, Shape]  # An array's shape, and its strides in bytes.

_MOST_FUSED = 8  # Factors in one kernel.
_MOST_FUSED_COMPLEX = 2  # Each complex factor doubles the number of real products.
_LETTERS = string.ascii_uppercase + string.ascii_lowercase
_TERM = re.compile(r"([a-zA-Z]*)(\.\.\.)?([a-zA-Z]*)")


class _TypeError(Error, TypeError):
    """For the mistakes that NumPy answers with a `TypeError`."""


# Subscripts


class _Expression(NamedTuple):
    """The subscripts, resolved against the operands' shapes."""

    operands: list[Indices]
    output: Indices
    sizes: dict[int, int]  # After broadcasting.


def _from_sublists(arguments: tuple[Any, ...]) -> tuple[str, tuple[Any, ...]]:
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


def _resolve(subscripts: str, shapes: Sequence[Shape]) -> _Expression:
    inputs, arrow, output = subscripts.replace(" ", "").partition("->")
    terms = inputs.split(",")
    if len(terms) != len(shapes):
        raise Error(f"einsum: '{subscripts}' is for {len(terms)} operands, but got {len(shapes)}")
    operands = [_operand_indices(number, term, len(shapes[number])) for number, term in enumerate(terms)]
    return _Expression(operands, _output_indices(output if arrow else None, operands), _broadcast(operands, shapes))


# Planning


class _PlannedStep(NamedTuple):
    factors: tuple[int, ...]
    subscripts: tuple[Indices, ...]  # Of the factors, then of the result.
    shape: Shape


class _Plan(NamedTuple):
    views: list[Callable[[Array], Array] | None]  # For each operand; None if it needs no view.
    repeats: int  # How often broadcasting repeats each term of a sum. A count above 1 becomes one more factor.
    steps: list[_PlannedStep]  # Empty if the result is empty, or all zeros.
    shape: Shape  # With 1 wherever the result only repeats itself.
    full_shape: Shape
    axes: Indices  # The result's axes in the memory order that the operands suggest, outermost first.


def _distinct_view(indices: Indices, geometry: _Geometry) -> tuple[Indices, Callable[[Array], Array] | None]:
    """The indices and the view that give each element once: it takes diagonals, and drops broadcast axes."""
    sizes, strides = {}, dict.fromkeys(indices, 0)
    for index, size, stride in zip(indices, *geometry):
        sizes[index] = size
        strides[index] += stride
    kept = tuple(index for index in strides if sizes[index] > 1 and strides[index])
    if len(strides) < len(indices):
        return kept, functools.partial(as_strided, shape=[sizes[i] for i in kept], strides=[strides[i] for i in kept])
    where = (*(slice(None) if index in kept else 0 for index in indices), ...)
    return kept, None if kept == indices else operator.itemgetter(where)


def _memory_order(expression: _Expression, geometry: Sequence[_Geometry]) -> list[int]:
    """All indices, outermost first, as NumPy's iterator sorts them: one moves inside another if all operands agree."""
    strides: list[dict[int, int]] = [dict.fromkeys(expression.sizes, 0) for _ in geometry]
    for of, indices, (shape, in_bytes) in zip(strides, expression.operands, geometry):
        for index, size, stride in zip(indices, shape, in_bytes):
            of[index] += stride if size > 1 else 0
    order: list[int] = []
    for index in reversed([*expression.output, *sorted(expression.sizes.keys() - expression.output)]):
        place = 0
        for after, other in enumerate(order, 1):
            is_inside = [abs(of[index]) < abs(of[other]) for of in strides if of[index] and of[other]]
            if not all(is_inside):
                break
            place = after if is_inside else place
        order.insert(place, index)
    return order


def _lay_out(result: Indices, factors: Sequence[Indices]) -> Indices:
    """Orders the indices of an intermediate result as its factors have them in memory, the innermost last."""
    following = [index for indices in factors for index in indices]
    innermost = {indices[-1] for indices in factors if indices}
    return tuple(sorted(result, key=lambda index: (index in innermost, following.index(index))))


@functools.lru_cache(maxsize=1024)
def _plan(subscripts: str, geometry: tuple[_Geometry, ...], most_factors: int) -> _Plan:
    expression = _resolve(subscripts, [shape for shape, _ in geometry])
    sizes, order = expression.sizes, _memory_order(expression, geometry)
    full_shape = tuple(sizes[index] for index in expression.output)
    axes = tuple(expression.output.index(index) for index in order if index in expression.output)
    if 0 in sizes.values():
        return _Plan([], 0, [], full_shape, full_shape, axes)
    operands, views = map(list, zip(*map(_distinct_view, expression.operands, geometry)))
    varying = {index for indices in operands for index in indices}
    repeats = math.prod(sizes[index] for index in sizes.keys() - varying - {*expression.output})
    operands += [()] * (repeats > 1)
    output = tuple(index for index in expression.output if index in varying)
    path = fuse(find_path(operands, output, sizes), operands, MOST_LOOPS, most_factors)
    steps, in_memory = [], [tuple(sorted(indices, key=order.index)) for indices in operands]
    for step in path:
        result = output if step is path[-1] else _lay_out(step.result, [in_memory[factor] for factor in step.factors])
        shape = tuple(sizes[index] for index in result)
        steps.append(_PlannedStep(step.factors, (*(operands[factor] for factor in step.factors), result), shape))
        operands.append(result)
        in_memory.append(result)
    shape = tuple(sizes[index] if index in varying else 1 for index in expression.output)
    return _Plan(views, repeats, steps, shape, full_shape, axes)


# Running a plan


def _factor(array: Array, dtype: np.dtype[Any]) -> Array:
    """Copies the array only if a kernel cannot read it. A kernel converts as it reads, if that loses nothing."""
    if array.dtype != dtype and not np.can_cast(array.dtype, dtype):
        return array.astype(dtype)
    if not (array.flags.aligned and array.dtype.isnative):
        return array.astype(array.dtype.newbyteorder("="))
    return array


def _contract(plan: _Plan, arrays: Sequence[Array], dtype: np.dtype[Any], target: Array | None) -> Array:
    """Runs the steps and returns the result, which is `target` if that has the type in which the last step computes."""
    factors = dict(enumerate(_factor(view(a) if view else a, dtype) for a, view in zip(arrays, plan.views)))
    # `float16` is summed in `float32`, and real factors need no complex arithmetic.
    real = np.dtype(np.float32) if dtype.char == "e" else np.finfo(dtype).dtype if dtype.kind == "c" else dtype
    if plan.repeats > 1:
        wrapped = np.array(float(plan.repeats) if real.kind in "fb" else plan.repeats % 2**64)
        factors[len(factors)] = wrapped.astype(real)
    for number, step in enumerate(plan.steps, len(factors)):
        taken = [factors.pop(factor) for factor in step.factors]
        element = dtype if dtype.kind == "c" and any(factor.dtype.kind == "c" for factor in taken) else real
        is_last = not factors
        result = target if is_last and target is not None and target.dtype == element else np.empty(step.shape, element)
        multiply(step.subscripts, [*taken, result])
        factors[number] = result
    return result


# The call


def _check_options(order: object, casting: object, optimize: Any) -> None:
    if order not in ("K", "C", "F", "A", "k", "c", "f", "a", None):
        raise Error(f"einsum: order is {order!r}; expected 'C', 'F', 'A' or 'K'")
    if casting not in ("no", "equiv", "safe", "same_kind", "unsafe"):
        raise Error(f"einsum: casting is {casting!r}; expected 'no', 'equiv', 'safe', 'same_kind' or 'unsafe'")
    search = optimize[0] if isinstance(optimize, list | tuple) and optimize else optimize
    if search not in (True, False, None, "greedy", "optimal", "einsum_path"):
        raise Error(f"einsum: optimize is {optimize!r}; expected a boolean, 'greedy', 'optimal' or a path")


@functools.lru_cache(maxsize=256)
def _result_type(operands: tuple[np.dtype[Any], ...], out: Any, asked: Any, casting: _Casting) -> np.dtype[Any]:
    given = {*operands} if out is None else {*operands, out}
    if strange := [dtype for dtype in [*given, asked] if dtype is not None and dtype.char not in "?bhilqBHILQefdFD"]:
        raise Error(f"einsum: cannot compute in {strange[0]}; expected booleans, or numbers of up to 64 bits a part")
    dtype: np.dtype[Any] = np.result_type(*given) if asked is None else np.result_type(asked)
    for source, target in [*((operand, dtype) for operand in operands), (dtype, dtype if out is None else out)]:
        if not np.can_cast(source, target, casting):
            raise _TypeError(f"einsum: {source} cannot be cast to {target} under the rule '{casting}'")
    return dtype


def _allocate(plan: _Plan, arrays: Sequence[Array], dtype: np.dtype[Any], order: str) -> Array:
    if order == "F" or (order == "A" and all(array.flags.f_contiguous for array in arrays)):
        return np.empty(plan.full_shape, dtype, "F")
    if order != "K" or list(plan.axes) == sorted(plan.axes):
        return np.empty(plan.full_shape, dtype)
    return np.empty([plan.full_shape[axis] for axis in plan.axes], dtype).transpose(np.argsort(plan.axes))


def _check_out(out: Array, shape: Shape) -> None:
    if out.ndim != len(shape) or any(size not in (1, room) for size, room in zip(shape, out.shape)):
        raise Error(f"einsum: 'out' has shape {out.shape}, expected {shape}")
    if not out.flags.writeable:
        raise Error("einsum: 'out' is read-only")


def einsum(
    *arguments: Any,
    out: Array | None = None,
    dtype: npt.DTypeLike | None = None,
    order: Literal["C", "F", "A", "K"] | None = "K",
    casting: _Casting = "safe",
    optimize: Any = True,
) -> Any:
    """Computes what `numpy.einsum` does, with kernels that are compiled at first use and then kept.

    The result is never a view of an operand. Operands are always contracted in a good order, whatever `optimize` says.
    """
    if len(arguments) < 2:
        raise Error("einsum: expected subscripts and at least one operand")
    _check_options(order, casting, optimize)
    subscripts, operands = arguments[0], arguments[1:]
    if isinstance(subscripts, bytes):
        subscripts = subscripts.decode()
    elif not isinstance(subscripts, str):
        subscripts, operands = _from_sublists(arguments)
    arrays = [a if type(a) is np.ndarray else to_array(a, f"einsum: operand {n}") for n, a in enumerate(operands)]
    if not (out is None or isinstance(out, np.ndarray)):
        raise _TypeError("einsum: 'out' must be a NumPy array")
    asked = None if dtype is None else np.dtype(dtype)
    dtype = _result_type(tuple([array.dtype for array in arrays]), None if out is None else out.dtype, asked, casting)
    geometry = tuple([(array.shape, array.strides) for array in arrays])
    plan = _plan(subscripts, geometry, _MOST_FUSED_COMPLEX if dtype.kind == "c" else _MOST_FUSED)
    if out is None:
        result, is_apart = _allocate(plan, arrays, dtype, (order or "K").upper()), True
    else:
        result = to_array(out, "einsum: 'out'")
        _check_out(result, plan.full_shape)
        is_apart = result.flags.aligned and not any(np.may_share_memory(result, array) for array in arrays)
    if plan.steps:
        target = result.squeeze() if is_apart and result.shape == plan.shape and result.dtype == dtype else None
        computed = _contract(plan, arrays, dtype, target)
        if computed is not target:
            result[...] = computed.astype(dtype, copy=False).reshape(plan.shape)
    else:
        result[...] = 0
    return out if out is not None else result if result.ndim else result[()]
