"""One step of `einsum`: a sum of products of arrays, as a `linalg.generic` that reads and writes them where they lie.

Axes are put in the order of memory, and axes that are adjacent in every array are merged, so dense `abk,k->ab` runs as
`ik,k->i`. The kernel takes the remaining strides and the larger sizes from each call.
"""

import functools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from sair import _kernel
from sair._arrays import Array, Indices, Shape

MOST_LOOPS = 8  # With more, it pays to copy the arrays so that their axes merge.
_LARGEST_CONSTANT = 16  # A size up to this is compiled in. Larger ones vary, so that similar shapes share a kernel.

_ArrayLayout = tuple[Shape, Shape, np.dtype[Any]]


class _Memref(NamedTuple):
    indices: Indices
    dtype: np.dtype[Any]


def _element(dtype: np.dtype[Any]) -> str:
    """Booleans are passed as bytes, which the compiler tiles and vectorises as it does other numbers."""
    return f"{'f' if dtype.kind == 'f' else 'i'}{8 * dtype.itemsize}"


def _conversion(source: np.dtype[Any], target: np.dtype[Any]) -> str:
    if source.kind == "f":
        return "extf"
    sign = "s" if source.kind == "i" else "u"
    return f"{sign}itofp" if target.kind == "f" else f"ext{sign}i"


def _body(dtypes: Sequence[np.dtype[Any]], sums: bool) -> list[str]:
    """The body of the `linalg.generic`. It takes the elements `%x0`, `%x1`, …, of which the last is the target's."""
    *sources, target = dtypes
    element = _element(target)
    times, plus = {"f": ("mulf", "addf"), "b": ("muli", "maxui")}.get(target.kind, ("muli", "addi"))
    lines: list[str] = []

    def emit(op: str, operands: str, types: str = element) -> str:
        lines.append(f"%v{len(lines)} = arith.{op} {operands} : {types}")
        return f"%v{len(lines) - 1}"

    def read(value: str, source: np.dtype[Any]) -> str:
        if source.kind == "b":  # To NumPy, any byte but 0 is true.
            value = emit("minui", f"{value}, {emit('constant', '1', 'i8')}", "i8")
        if _element(source) == element:
            return value
        return emit(_conversion(source, target), value, f"{_element(source)} to {element}")

    factors = [read(f"%x{n}", source) for n, source in enumerate(sources)]
    value = functools.reduce(lambda a, b: emit(times, f"{a}, {b}"), factors)
    value = emit(plus, f"%x{len(sources)}, {value}") if sums else value
    return [*lines, f"linalg.yield {value} : {element}"]


@functools.lru_cache(maxsize=256)
def _compile(memrefs: tuple[_Memref, ...], sizes: tuple[int | None, ...]) -> _kernel.Kernel:
    """The last memref is the target, and has the first indices. A size of None stays dynamic."""

    def spell_type(memref: _Memref) -> str:
        shape = "".join(f"{sizes[i] or '?'}x" for i in memref.indices)
        return f"memref<{shape}{_element(memref.dtype)}>"

    def spell_indices(indices: Sequence[int]) -> str:
        return "(" + ", ".join(f"i{index}" for index in indices) + ")"

    names, types = [f"%A{n}" for n in range(len(memrefs))], list(map(spell_type, memrefs))
    target, element = f"outs({names[-1]} : {types[-1]})", _element(memrefs[-1].dtype)
    kept = len(memrefs[-1].indices)
    sums, zero = kept < len(sizes), "0.0" if element[0] == "f" else "0"
    maps = [f"affine_map<{spell_indices(range(len(sizes)))} -> {spell_indices(memref.indices)}>" for memref in memrefs]
    iterators = ['"parallel"'] * kept + ['"reduction"'] * (len(sizes) - kept)
    lines = [
        f"func.func @einsum({', '.join(map(': '.join, zip(names, types)))}) {{",
        *[f"%zero = arith.constant {zero} : {element}", f"linalg.fill ins(%zero : {element}) {target}"] * sums,
        f"linalg.generic {{indexing_maps = [{', '.join(maps)}], iterator_types = [{', '.join(iterators)}]}}",
        f"ins({', '.join(names[:-1])} : {', '.join(types[:-1])}) {target} {{",
        f"^bb0({', '.join(f'%x{n}: {_element(memref.dtype)}' for n, memref in enumerate(memrefs))}):",
        *_body([memref.dtype for memref in memrefs], sums),
        "}\nreturn\n}",
    ]
    return _kernel.compile("\n".join(lines), check_bounds=False)  # No index is computed.


def _merge(strides: Sequence[dict[int, int]], sizes: dict[int, int]) -> dict[int, list[int]]:
    """Groups the indices that are adjacent in every array's memory, outermost first, and keyed by the innermost."""
    groups = {index: [index] for index in sizes}
    for inner in sizes:
        while group := groups.get(inner):
            wanted = [of[group[0]] * sizes[group[0]] if inner in of else None for of in strides]
            outer = next((index for index in groups if [of.get(index) for of in strides] == wanted), None)
            if outer is None:
                break
            group[:0] = groups.pop(outer)
    return groups


class _View(NamedTuple):
    axes: Indices
    shape: Shape

    def of(self, array: Array) -> Array:
        return (array.view(np.uint8) if array.dtype.kind == "b" else array).transpose(self.axes).reshape(self.shape)


class _CompiledStep(NamedTuple):
    kernel: _kernel.Kernel
    views: list[_View | None]  # None for an array that needs no view.


@functools.lru_cache(maxsize=1024)
def _prepare(subscripts: tuple[Indices, ...], geometry: tuple[_ArrayLayout, ...]) -> _CompiledStep | None:
    """Returns None if the arrays, as they lie in memory, need too many loops."""
    sizes = {index: size for indices, (shape, *_) in zip(subscripts, geometry) for index, size in zip(indices, shape)}
    strides = [
        {index: stride // dtype.itemsize for index, stride in zip(indices, in_bytes)}
        for indices, (_, in_bytes, dtype) in zip(subscripts, geometry)
    ]
    groups = _merge(strides, sizes)
    if len(groups) > MOST_LOOPS:
        return None
    loops = [sorted((index for index in of if index in groups), key=lambda index: -abs(of[index])) for of in strides]
    # Indices are numbered as they occur, so that "ij,jk" and "ab,bc" share a kernel.
    order = list(dict.fromkeys(index for kept in [loops[-1], *loops] for index in kept))
    memrefs, views = [], []
    for indices, kept, (_, _, dtype) in zip(subscripts, loops, geometry):
        shape = tuple(math.prod(sizes[index] for index in groups[inner]) for inner in kept)
        axes = tuple(indices.index(index) for inner in kept for index in groups[inner])
        views.append(None if list(indices) == kept and dtype.kind != "b" else _View(axes, shape))
        memrefs.append(_Memref(tuple(map(order.index, kept)), dtype))
    extents = [math.prod(sizes[index] for index in groups[inner]) for inner in order]
    return _CompiledStep(_compile(tuple(memrefs), tuple(n if n <= _LARGEST_CONSTANT else None for n in extents)), views)


def _multiply_regrouped(subscripts: tuple[Indices, ...], arrays: Sequence[Array]) -> None:
    """Works on copies in which the indices that occur in the same arrays are neighbours."""

    def place(index: int) -> tuple[list[bool], int]:
        return [index in indices for indices in subscripts], index

    regrouped = tuple(tuple(sorted(indices, key=place)) for indices in subscripts)
    *factors, target = (a.transpose([old.index(i) for i in new]) for a, old, new in zip(arrays, subscripts, regrouped))
    result = np.empty(target.shape, target.dtype)
    multiply(regrouped, [*(np.asarray(factor, order="C") for factor in factors), result])
    target[...] = result


def _multiply_complex(subscripts: tuple[Indices, ...], arrays: Sequence[Array]) -> None:
    """A product is linear in each factor, so a complex one splits into its real and its imaginary part."""
    *factors, target = arrays
    place = next(place for place, factor in enumerate(factors) if factor.dtype.kind == "c")
    before, factor, after = factors[:place], factors[place], factors[place + 1 :]
    if not any(other.dtype.kind == "c" for other in after):
        multiply(subscripts, [*before, factor.real, *after, target.real])
        multiply(subscripts, [*before, factor.imag, *after, target.imag])
        return
    turned = np.empty_like(target)
    multiply(subscripts, [*before, factor.real, *after, target])
    multiply(subscripts, [*before, factor.imag, *after, turned])
    np.subtract(target.real, turned.imag, out=target.real)
    np.add(target.imag, turned.real, out=target.imag)


def multiply(subscripts: tuple[Indices, ...], arrays: Sequence[Array]) -> None:
    """Sets the last array to the product of the others, summed over the indices that it lacks.

    No array repeats an index, or has a size below 2 or a stride of 0. Each factor converts safely to the target's type,
    and if that is complex, one of them is too.
    """
    if arrays[-1].dtype.kind == "c":
        return _multiply_complex(subscripts, arrays)
    step = _prepare(subscripts, tuple([(array.shape, array.strides, array.dtype) for array in arrays]))
    if not step:
        return _multiply_regrouped(subscripts, arrays)
    step.kernel(*[view.of(array) if view else array for array, view in zip(arrays, step.views)])
    return None
