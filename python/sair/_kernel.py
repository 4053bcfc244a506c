"""Compiled functions. Calls go straight to C; this adds options, conversions and pickling."""

import functools
import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple, NoReturn

import numpy as np

from sair import _arrays, _native
from sair._native import Error

# Of pickles, which hold a call of `_restore` with the fields of a `_Recipe`. Every format keeps those two names.
_FORMAT = 2

_Size = int | tuple[int, ...]


class Parameter(NamedTuple):
    """An argument or a result of a kernel."""

    name: str
    type: str
    is_output: bool


class _Recipe(NamedTuple):
    """All that it takes to compile a kernel, on any machine."""

    name: bytes
    text: bytes
    entry: str | None
    threads: int
    strict_fp: bool
    naive: bool
    interpret: bool
    check_bounds: bool
    sizes: tuple[tuple[str, _Size], ...]


class _Stored:
    _recipe: _Recipe

    @property
    def text(self) -> str:
        """The program, as it was given."""
        return self._recipe.text.decode(errors="surrogateescape")

    def __reduce__(self) -> tuple[object, tuple[object, int]]:
        return _restore, (tuple(self._recipe), _FORMAT)


class Kernel(_native.Kernel, _Stored):
    """A function from `sair.compile`.

    A call takes arguments by position or by name, and allocates an output that is left out. It returns the outputs and
    then the results: None, one value, or a tuple. Threads may call one kernel at once. A kernel pickles as its text,
    and is compiled for the processor that loads it.
    """

    name: str
    arguments: tuple[Parameter, ...]
    results: tuple[Parameter, ...]

    def __new__(cls, recipe: _Recipe) -> "Kernel":
        self = super().__new__(cls, *recipe[:-1], dict(recipe.sizes))
        self._recipe = recipe
        self.name, arguments, results = self._signature()
        self.arguments = tuple(map(Parameter._make, arguments))
        self.results = tuple(map(Parameter._make, results))
        return self

    def explain(self, /, *positional: object, dot: bool = False, **named: object) -> str:
        """Returns the loops and buffers that are chosen for these arguments, and why; without any, for the latest call.

        With `dot`, it is a graph for Graphviz.
        """
        return self._explain(bool(dot), positional, named)

    def __repr__(self) -> str:
        arguments = ", ".join(f"{argument.name}: {argument.type}" for argument in self.arguments)
        results = ", ".join(result.type for result in self.results)
        return f"<sair.Kernel {self.name}({arguments}){results and ' -> '}{results}>"

    def _sizes_by_argument(self, sizes: dict[str, _Size]) -> dict[str, _Size | tuple[int | None, ...]]:
        """Called from C. Spreads the sizes of named dimensions over the arrays that have them."""
        name, arguments, _ = self._signature()
        dimensions = {argument: _dimension_names(spelling) for argument, spelling, _ in arguments}
        known = dimensions.keys() | {dimension for names in dimensions.values() for dimension in names}
        for key, size in sizes.items():
            if key not in known or (key not in dimensions and not key.isidentifier()):
                raise Error(f"'{key}' in sizes is neither an argument nor a dimension of '{name}'")
            if key not in dimensions and (isinstance(size, tuple) or size < 0):
                raise Error(f"the typical size of '{key}' is {size}; expected an integer, 0 or more")
        numbers = {key: size for key, size in sizes.items() if isinstance(size, int)}
        shapes = {argument: tuple(map(numbers.get, names)) for argument, names in dimensions.items() if names}
        return {**shapes, **sizes}

    def _convert(self, index: int, value: object) -> tuple[_arrays.Array, bool]:
        """Called from C for an argument that cannot be borrowed as it is. The flag marks the bits of `bf16`."""
        name, expected, is_output = self.arguments[index]
        array = _arrays.to_array(value, f"argument '{name}'")
        if is_bf16 := _arrays.is_bfloat16(array):
            array = _arrays.bfloat16_to_bits(array)
        if array.dtype.char not in "?bhilqBHILQefdFD":
            found = array.dtype if isinstance(value, np.ndarray) else type(value).__name__
            raise Error(f"argument '{name}' is {found}, expected {expected}")
        if is_output and not (isinstance(value, np.ndarray) and array.dtype.isnative):
            raise Error(f"argument '{name}' is an output, so it must be an array in this machine's byte order")
        return array.astype(array.dtype.newbyteorder("="), copy=False), is_bf16

    _from_bits = staticmethod(_arrays.bfloat16_from_bits)  # Called from C.


class _RefusedKernel(_Stored):
    """Stands for a pickled kernel that does not compile here, so that its text and the rest of the pickle load."""

    def __init__(self, recipe: _Recipe, reason: Error) -> None:
        self._recipe = recipe
        self._message = f"this pickled kernel does not compile; its `text` has the program\n{reason}"

    def __call__(self, /, *_: object, **__: object) -> NoReturn:
        raise Error(self._message)

    explain = __call__


@functools.lru_cache(maxsize=128)
def _compile_once(recipe: _Recipe) -> Kernel:
    """A worker unpickles the same kernel with each task."""
    return Kernel(recipe)


def _restore(fields: Any, version: int = 1, *_: object) -> Kernel | _RefusedKernel:
    if version > _FORMAT:
        raise Error(f"this kernel was pickled in format {version}, but sair {_native.version} reads up to {_FORMAT}")
    recipe = _Recipe(*fields)
    if version == 1:  # There, False was the default and no choice.
        recipe = recipe._replace(check_bounds=True)
    try:
        return _compile_once(recipe)
    except Error as reason:
        return _RefusedKernel(recipe, reason)


def _read(source: str | os.PathLike[str]) -> tuple[bytes, bytes]:
    """Returns a name and a text. Any function has a brace, so a string with one is a text unless it names a file."""
    if isinstance(source, str) and ("\n" in source or "{" in source) and not os.path.isfile(source):
        return b"<text>", source.encode(errors="surrogateescape")
    try:
        return os.fsencode(source), Path(source).read_bytes()
    except OSError as error:
        raise Error(f"cannot read '{source}': {error.strerror}") from error


def _is_second(option: str, value: object, first: object, second: object) -> bool:
    if value not in (first, second):
        raise Error(f"{option} is {value!r}; expected {first!r} or {second!r}")
    return value == second


def _thread_count(threads: int | str) -> int:
    if threads == "all":
        return 0
    if not isinstance(threads, int | np.integer) or not 1 <= threads <= _native.max_threads:
        raise Error(f"threads is {threads!r}; expected 1 to {_native.max_threads}, or 'all'")
    return int(threads)


def _dimension_names(spelling: str) -> list[str]:
    """The notation writes `f32[m, 3, max(n, 1)]`; a call settles a formula's size. MLIR's types name none."""
    sizes, is_nested = spelling.partition("[")[2].removesuffix("]"), 1
    while is_nested:
        sizes, is_nested = re.subn(r"\([^()]*\)", "?", sizes)
    return [size.strip() for size in sizes.split(",")] if sizes and not re.match(r"\w+<", spelling) else []


def _typical_size(name: str, size: int | Sequence[int]) -> _Size:
    numbers = size if isinstance(size, Sequence) else [size]
    least = 0 if isinstance(size, Sequence) else -(2**63)
    if not all(isinstance(number, int | np.integer) and least <= number < 2**63 for number in numbers):
        raise Error(f"the typical size of '{name}' is {size!r}; expected a shape or an integer")
    return tuple(map(int, size)) if isinstance(size, Sequence) else int(size)


def compile(
    text_or_path: str | os.PathLike[str],
    entry: str | None = None,
    threads: int | Literal["all"] = "all",
    fp: Literal["relaxed", "strict"] = "relaxed",
    *,
    sizes: Mapping[str, int | Sequence[int]] | None = None,
    schedule: Literal["auto", "naive"] = "auto",
    engine: Literal["jit", "interpreter"] = "jit",
    check_bounds: bool = True,
) -> Kernel:
    """Compiles a function, in index notation, Sair or other MLIR, for this machine.

    `entry` defaults to `main`, or else the only public function. Each call runs a version that is tuned for arguments
    like its own, and may first compile it. `sizes` fixes the shapes, integers or named dimensions to tune for instead;
    the kernel stays right for all. The rest are the command's options.
    """
    recipe = _Recipe(
        *_read(text_or_path),
        entry=entry,
        threads=_thread_count(threads),
        strict_fp=_is_second("fp", fp, "relaxed", "strict"),
        naive=_is_second("schedule", schedule, "auto", "naive"),
        interpret=_is_second("engine", engine, "jit", "interpreter"),
        check_bounds=_is_second("check_bounds", check_bounds, False, True),
        sizes=tuple((name, _typical_size(name, size)) for name, size in (sizes or {}).items()),
    )
    return Kernel(recipe)
