"""`numpy.einsum`, as a program in index notation with one statement for each step of the contraction:

def einsum(A0: f32[n0, n1], A1: f32[n1, 3], A2: f32[3], Out: f32[n0]) {
  T0[i1] = sum[i2](A1[i1, i2] * A2[i2])
  Out[i0] = sum[i1](A0[i0, i1] * T0[i1])
}
"""

import functools
from collections.abc import Iterable, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
import numpy.typing as npt

from sair import _kernel
from sair._native import Error
from sair._subscripts import LETTERS, Expression, Indices, Shape, from_sublists, resolve

Array = npt.NDArray[Any]
_Casting = Literal["no", "equiv", "safe", "same_kind", "unsafe"]

_LARGEST_CONSTANT = 16  # A size up to this is compiled in. Larger ones vary, so that like shapes share a kernel.
_MOST_FOR_BEST_ORDER = 6  # Operands. Trying every order takes exponential time.


class _Factor(NamedTuple):
    name: str
    indices: Indices

    def __str__(self) -> str:
        return f"{self.name}[{_spell(self.indices)}]" if self.indices else self.name


def _spell(indices: Iterable[int]) -> str:
    return ", ".join(f"i{index}" for index in indices)


def _indices_of(factors: Iterable[_Factor]) -> list[int]:
    return list(dict.fromkeys(index for factor in factors for index in factor.indices))


def _statement(target: _Factor, factors: list[_Factor]) -> str:
    product = " * ".join(map(str, factors))
    summed = [index for index in _indices_of(factors) if index not in target.indices]
    return f"{target} = sum[{_spell(summed)}]({product})" if summed else f"{target} = {product}"


def _contraction_order(factors: list[_Factor], output: _Factor, sizes: list[int]) -> list[tuple[int, ...]]:
    """Each step takes the factors at these places off the list, and appends their product."""
    if len(factors) <= 2 or len(sizes) > len(LETTERS):
        return [tuple(range(len(factors)))]
    arguments: list[Any] = []
    for factor in factors:
        arguments += [np.broadcast_to(0, [sizes[index] for index in factor.indices]), factor.indices]
    search = "optimal" if len(factors) <= _MOST_FOR_BEST_ORDER else "greedy"
    kept = [index for index in output.indices if sizes[index] > 1]
    path, _ = np.einsum_path(*arguments, kept, optimize=(search, 2**62))  # type: ignore[call-overload,unused-ignore]
    return list(path[1:])


def _statements(factors: list[_Factor], output: _Factor, sizes: list[int]) -> list[str]:
    statements: list[str] = []

    def contract(taken: list[_Factor], others: list[_Factor]) -> _Factor:
        needed = _indices_of([*others, output])
        product = _Factor(f"T{len(statements)}", tuple(index for index in _indices_of(taken) if index in needed))
        statements.append(_statement(product, taken))
        return product

    if len(factors) > 1:  # An index that only one factor has is summed before anything multiplies it.
        for place, factor in enumerate(factors):
            others = factors[:place] + factors[place + 1 :]
            if not set(factor.indices) <= set(_indices_of([*others, output])):
                factors[place] = contract([factor], others)
    for places in _contraction_order(factors, output, sizes)[:-1]:
        others = [factor for place, factor in enumerate(factors) if place not in places]
        factors = [*others, contract([factors[place] for place in sorted(places)], others)]
    return [*statements, _statement(output, factors)]


@functools.lru_cache(maxsize=256)
def _compile(operands: tuple[Indices, ...], output: Indices, sizes: Shape, element: str) -> _kernel.Kernel:
    factors = [_Factor(f"A{number}", indices) for number, indices in enumerate(operands)]
    # An output without indices gets one of size 1, since a scalar parameter cannot be written.
    target, all_sizes = _Factor("Out", output or (len(sizes),)), [*sizes, 1]

    def declare(factor: _Factor) -> str:
        shape = [str(all_sizes[i]) if all_sizes[i] <= _LARGEST_CONSTANT else f"n{i}" for i in factor.indices]
        return f"{factor.name}: {element}[{', '.join(shape)}]" if shape else f"{factor.name}: {element}"

    parameters = [*factors, target]
    body = "\n  ".join(_statements(factors, target, all_sizes))
    text = f"def einsum({', '.join(map(declare, parameters))}) {{\n  {body}\n}}\n"
    typical = {p.name: [all_sizes[index] for index in p.indices] for p in parameters if p.indices}
    return _kernel.compile(text, sizes=typical)


def _roughly(size: int) -> int:
    """Keeps the two leading bits of a size that is not compiled in."""
    dropped = size.bit_length() - 2
    return size if size <= _LARGEST_CONSTANT else max(size >> dropped << dropped, _LARGEST_CONSTANT + 1)


class _Layout(NamedTuple):
    """How an operand is viewed: its axes in the order of memory, without those of size 1."""

    axes: tuple[int, ...]
    shape: Shape


class _Plan(NamedTuple):
    kernel: _kernel.Kernel | None  # None if there is nothing to multiply.
    layouts: list[_Layout | None]  # None for an operand that suits as it is.
    shape: Shape
    squeezed: Shape

    def run(self, arrays: Sequence[Array], dtype: np.dtype[Any]) -> Array:
        if self.kernel is None:
            return np.zeros(self.shape, dtype)
        views = [
            array.transpose(layout.axes).reshape(layout.shape) if layout else array
            for array, layout in zip(arrays, self.layouts, strict=True)
        ]
        output = np.empty(self.squeezed, dtype)
        self.kernel(*views, output)
        return output if self.squeezed == self.shape else output.reshape(self.shape)


def _make_plan(expression: Expression, geometry: Sequence[tuple[Shape, Shape]], dtype: np.dtype[Any]) -> _Plan:
    sizes = expression.sizes
    shape = tuple(sizes[index] for index in expression.output)
    if 0 in sizes.values():
        return _Plan(None, [], shape, shape)
    numbers: dict[int, int] = {}  # Indices are numbered as they occur, so that "ij,jk" and "ab,bc" share a kernel.

    def number(indices: Iterable[int]) -> Indices:
        return tuple(numbers.setdefault(index, len(numbers)) for index in indices)

    output = number(index for index in expression.output if sizes[index] > 1)
    operands: list[Indices] = []
    layouts: list[_Layout | None] = []
    for indices, (extents, strides) in zip(expression.operands, geometry, strict=True):
        axes = tuple(int(axis) for axis in np.argsort([-abs(stride) for stride in strides], kind="stable"))
        kept = [axis for axis in axes if extents[axis] > 1]
        operands.append(number(indices[axis] for axis in kept))
        layouts.append(None if kept == list(range(len(axes))) else _Layout(axes, tuple(extents[a] for a in kept)))
    element = f"{'f' if dtype.kind == 'f' else 'i'}{8 * dtype.itemsize}"
    kernel = _compile(tuple(operands), output, tuple(_roughly(sizes[index]) for index in numbers), element)
    return _Plan(kernel, layouts, shape, tuple(size for size in shape if size > 1) or (1,))


@functools.lru_cache(maxsize=1024)
def _plan(subscripts: str, geometry: tuple[tuple[Shape, Shape], ...], dtype: np.dtype[Any]) -> _Plan:
    return _make_plan(resolve(subscripts, [shape for shape, _ in geometry]), geometry, dtype)


def _contract_real(subscripts: str, arrays: Sequence[Array], dtype: np.dtype[Any]) -> Array:
    arrays = [array.astype(dtype, copy=False) for array in arrays]
    return _plan(subscripts, tuple([(array.shape, array.strides) for array in arrays]), dtype).run(arrays, dtype)


def _contract_complex(subscripts: str, arrays: Sequence[Array], dtype: np.dtype[Any]) -> Array:
    """A product is linear in each factor, so a complex one splits into its real and its imaginary part."""
    place = next((place for place, array in enumerate(arrays) if array.dtype.kind == "c"), None)
    if place is None:
        return _contract_real(subscripts, arrays, np.finfo(dtype).dtype).astype(dtype)
    real, imaginary = (
        _contract_complex(subscripts, [*arrays[:place], part, *arrays[place + 1 :]], dtype)
        for part in (arrays[place].real, arrays[place].imag)
    )
    real.real -= imaginary.imag
    real.imag += imaginary.real
    return real


def _contract(subscripts: str, arrays: Sequence[Array], dtype: np.dtype[Any]) -> Array:
    if dtype.char in "fdbhilqBHILQ":
        return _contract_real(subscripts, arrays, dtype)
    if dtype.char in "e?":  # Halves are summed more finely. Truths are counted, in a type that cannot wrap to 0.
        return _contract_real(subscripts, arrays, np.dtype(np.float32 if dtype.char == "e" else float)).astype(dtype)
    if dtype.char in "FD":
        return _contract_complex(subscripts, arrays, dtype)
    raise Error(f"einsum: cannot compute in {dtype}; expected booleans, integers, floats or complex numbers")


def _cast(array: Array, dtype: np.dtype[Any], casting: _Casting) -> Array:
    """A cast that loses nothing is left for later, when a real factor need not become complex."""
    if array.dtype == dtype:
        return array
    if not np.can_cast(array.dtype, dtype, casting):
        raise Error(f"einsum: {array.dtype} cannot be cast to {dtype} under the rule '{casting}'")
    return array if np.can_cast(array.dtype, dtype) else array.astype(dtype)


def einsum(
    *arguments: Any,
    out: Array | None = None,
    dtype: npt.DTypeLike | None = None,
    order: Literal["C", "F", "A", "K"] = "K",
    casting: _Casting = "safe",
    optimize: Any = True,
) -> Any:
    """Computes what `numpy.einsum` does, with a kernel that is compiled at first use and then kept.

    The result is always a new array, never a view, and is row-major unless `order` is "F". `optimize` is accepted and
    ignored: operands are always contracted in a good order.
    """
    if len(arguments) < 2:
        raise Error("einsum: expected subscripts and at least one operand")
    subscripts, operands = (arguments[0], arguments[1:]) if isinstance(arguments[0], str) else from_sublists(arguments)
    arrays = [np.asarray(operand) for operand in operands]
    common = np.result_type(*[array.dtype for array in arrays])
    if dtype is None:
        dtype = common if out is None else np.promote_types(common, out.dtype)
    dtype = np.result_type(dtype)
    result = _contract(subscripts, [_cast(array, dtype, casting) for array in arrays], dtype)
    if out is None:
        return result[()] if not result.ndim else np.asfortranarray(result) if order == "F" else result
    if out.shape != result.shape or not np.can_cast(result.dtype, out.dtype, casting):
        raise Error(f"einsum: 'out' is {out.dtype} of shape {out.shape}, expected {result.dtype} of {result.shape}")
    out[...] = result
    return out
