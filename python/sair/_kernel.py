"""`sair.compile` and the kernels that it returns.

A call goes straight to the C module, which `Kernel` extends with the options, the conversion of unusual arguments, and
pickling. A kernel pickles as its `_Recipe`, never as machine code, so a pickle serves any processor and later releases.
"""

import collections
import functools
import os
import re
import time
import weakref
from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple, NoReturn

import numpy as np

from sair import _arrays, _display, _migration, _native
from sair._native import Error

# A pickle holds a call of `_restore` with the fields of a `_Recipe`, so those two must keep their names and module.
# A program that is only text is written in format 2. Format 3 adds the weights, and a digest of the text and weights.
_TEXT_FORMAT, _FORMAT = 2, 3
_STANDARD_ERROR = 2
_PROGRESS_DELAY = 0.5  # The seconds that a compilation takes before it shows progress.

_Size = int | tuple[int, ...]
_Weights = Mapping[str, Any]


class Parameter(NamedTuple):
    """An argument or a result of a kernel."""

    name: str
    type: str
    is_output: bool


class _Recipe(NamedTuple):
    """All that it takes to compile a kernel on any machine, except for separate weights."""

    name: bytes
    text: bytes | None  # None means the file `name`, or after compiling, a text that only the library keeps.
    entry: str | None
    threads: int
    strict_fp: bool
    naive: bool
    interpret: bool
    check_bounds: bool
    sizes: tuple[tuple[str, _Size], ...]


class Kernel(_native.Kernel):
    """A function from `sair.compile`.

    A call takes arguments by position or by name, and allocates an output that is left out. It returns the outputs and
    then the results: None, one value, or a tuple. Threads may call one kernel at once. A kernel pickles as its text
    and weights, and is compiled for the processor that loads it.
    """

    name: str
    arguments: tuple[Parameter, ...]
    results: tuple[Parameter, ...]

    _recipe: _Recipe
    _digest: bytes | None = None
    _compiling_since: float | None = None

    def __new__(cls, recipe: _Recipe, weights: _Weights | None = None) -> "Kernel":
        arrays = None if weights is None else {name: _to_weight(name, value) for name, value in weights.items()}
        self = super().__new__(cls, *recipe[:-1], dict(recipe.sizes), arrays)
        self._recipe = recipe._replace(text=self._given_text())
        self.name, arguments, results = self._signature()
        self.arguments = tuple(map(Parameter._make, arguments))
        self.results = tuple(map(Parameter._make, results))
        return self

    @property
    def text(self) -> str:
        """The program as it was given, or else the IR that it became. A model's text only names its weights."""
        return (self._recipe.text or self._export(False)[0]).decode(errors="surrogateescape")

    def __reduce__(self) -> tuple[object, tuple[object, ...]]:
        if self._recipe.text is not None:
            return _restore, (tuple(self._recipe), _TEXT_FORMAT)
        text, weights = self._export(True)
        self._digest = self._digest or _digest(text, weights)
        return _restore, (tuple(self._recipe._replace(text=text)), _FORMAT, weights, self._digest)

    def explain(self, /, *positional: object, dot: bool = False, **named: object) -> str:
        """Returns the loops and buffers that are chosen for these arguments, and why; without any, for the latest call.

        With `dot`, the text is a graph for Graphviz.
        """
        text = self._explain(bool(dot), positional, named)
        return text if dot else _display.Explanation(text)

    def __repr__(self) -> str:
        arguments = ", ".join(f"{argument.name}: {argument.type}" for argument in self.arguments)
        results = ", ".join(result.type for result in self.results)
        return f"<sair.Kernel {self.name}({arguments}){results and ' -> '}{results}>"

    def _repr_html_(self) -> str:
        """For notebooks."""
        recipe = self._recipe
        rows = [(name, spelling, "output" if is_output else "input") for name, spelling, is_output in self.arguments]
        rows += [(name, spelling, "result") for name, spelling, _ in self.results]
        settings = [
            {0: "all threads", 1: "1 thread"}.get(recipe.threads, f"{recipe.threads} threads"),
            "strict floats" if recipe.strict_fp else "relaxed floats",
            *["naive schedule"] * recipe.naive,
            *["interpreted"] * recipe.interpret,
            *["no bounds checks"] * (not recipe.check_bounds),
        ]
        return _display.kernel_html(self.name, settings, rows, (recipe.text or b"").decode(errors="replace"))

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
        array, is_bf16 = _arrays.with_bfloat16_as_bits(_arrays.to_array(value, f"argument '{name}'"))
        if array.dtype.char not in "?bhilqBHILQefdFD":
            found = array.dtype if isinstance(value, np.ndarray) else type(value).__name__
            raise Error(f"argument '{name}' is {found}, expected {expected}")
        if is_output and not (isinstance(value, np.ndarray) and array.dtype.isnative):
            raise Error(f"argument '{name}' is an output, so it must be an array in this machine's byte order")
        return _arrays.in_native_order(array), is_bf16

    def _convert_number(self, index: int, number: Any, dtype: np.dtype[Any] | None) -> tuple[_arrays.Array, bool]:
        """Called from C for a number that is given for an array of rank 0. No `dtype` stands for `bf16`."""
        name, expected, _ = self.arguments[index]
        if dtype is None:
            dtype = _arrays.bfloat16_from_bits(np.zeros((), np.uint16), name).dtype
        array = _arrays.number_as(number, dtype)
        if array is None:
            raise Error(f"argument '{name}' is {number}, which does not fit {expected}")
        return _arrays.with_bfloat16_as_bits(array)

    def _show_progress(self, done: int, total: int) -> None:
        """Called from C during a compilation, which a call may also start."""
        since = self._compiling_since or time.monotonic()
        self._compiling_since = since if done < total else None
        if time.monotonic() - since > _PROGRESS_DELAY and os.isatty(_STANDARD_ERROR):
            line = f"sair is compiling: {done} of {total} parts" if done < total else ""
            os.write(_STANDARD_ERROR, f"\r{line}\33[K".encode())

    _from_bits = staticmethod(_arrays.bfloat16_from_bits)  # Called from C.


# Pickles


class _RefusedKernel:
    """Stands for a pickled kernel that does not compile here, so that its text and the rest of the pickle load."""

    def __init__(self, recipe: _Recipe, rest: tuple[object, ...], reason: Error) -> None:
        self.text = (recipe.text or b"").decode(errors="surrogateescape")
        self._pickled = (tuple(recipe), *rest)
        self._message = f"this pickled kernel does not compile; its `text` has the program\n{reason}"

    def __reduce__(self) -> tuple[object, tuple[object, ...]]:
        return _restore, self._pickled

    def __call__(self, /, *_: object, **__: object) -> NoReturn:
        raise Error(self._message)

    explain = __call__


@functools.lru_cache(maxsize=128)
def _compile_once(recipe: _Recipe) -> Kernel:
    """A worker unpickles the same kernel with each task, and should compile it only once."""
    return Kernel(recipe)


# Models are too large for that cache. These two keep the models that are in use, and the last few that were restored.
_models: "weakref.WeakValueDictionary[tuple[_Recipe, bytes], Kernel]" = weakref.WeakValueDictionary()
_latest_models: "collections.deque[Kernel]" = collections.deque(maxlen=4)


def _compile_model_once(recipe: _Recipe, weights: _Weights, digest: bytes) -> Kernel:
    key = recipe._replace(text=None), digest
    if (kernel := _models.get(key)) is None:
        kernel = _models[key] = Kernel(recipe, weights)
        _latest_models.append(kernel)
    return kernel


def _digest(text: bytes, weights: _Weights) -> bytes:
    import hashlib  # It would add a tenth to the time of importing this package.

    digest = hashlib.sha256(text)
    for array in weights.values():
        digest.update(array)
    return digest.digest()


def _restore(fields: Any, version: int = 1, *rest: Any) -> Kernel | _RefusedKernel:
    if version > _FORMAT:
        raise Error(f"this kernel was pickled in format {version}, but sair {_native.version} reads up to {_FORMAT}")
    recipe = _Recipe(*fields)
    if version == 1:  # Unchecked accesses were the default in that format, so the flag shows no choice of the user.
        recipe = recipe._replace(check_bounds=True, text=_migration.rename_hiding_indices(recipe.text or b""))
    try:
        return _compile_model_once(recipe, *rest) if version > _TEXT_FORMAT else _compile_once(recipe)
    except Error as reason:
        return _RefusedKernel(recipe, (version, *rest), reason)


# `compile` and its options


def _name_and_text(source: str | bytes | os.PathLike[str], has_weights: bool) -> tuple[bytes, bytes | None]:
    """Every function has a brace, so a string with a brace or a newline is a program's text, unless it names a file."""
    if isinstance(source, bytes):
        return b"<model>", source
    if isinstance(source, str) and ("\n" in source or "{" in source) and not os.path.isfile(source):
        return b"<text>", source.encode(errors="surrogateescape")
    if has_weights:
        raise Error(f"'{source}' is a file, but weights go with a model's bytes or a text")
    return os.fsencode(source), None


def _to_weight(name: str, value: object) -> tuple[_arrays.Array, bool]:
    """The flag marks the bits of `bf16`."""
    array, is_bf16 = _arrays.with_bfloat16_as_bits(_arrays.to_array(value, f"the weight '{name}'"))
    return _arrays.in_native_order(array), is_bf16


def _is_second(option: str, value: object, first: object, second: object) -> bool:
    """For an option with two choices: refuses any other value, and tells whether it is the second."""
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
    """Gives `m`, `3` and `max?` for the notation's `f32[m, 3, max(n, 1)]`, and nothing for a type of MLIR's."""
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
    text_or_path: str | bytes | os.PathLike[str],
    entry: str | None = None,
    threads: int | Literal["all"] = "all",
    fp: Literal["relaxed", "strict"] = "relaxed",
    *,
    sizes: Mapping[str, int | Sequence[int]] | None = None,
    schedule: Literal["auto", "naive"] = "auto",
    engine: Literal["jit", "interpreter"] = "jit",
    check_bounds: bool = True,
    weights: _Weights | None = None,
) -> Kernel:
    """Compiles a function, in index notation, Sair or other MLIR, or an ONNX model, for this machine.

    `entry` defaults to `main`, or else the only public function. Each call runs a version that is tuned for arguments
    like its own, and may first compile it. `sizes` fixes the shapes, integers or named dimensions to tune for instead;
    the kernel stays right for all. A model may be given as `bytes`, with `weights` for the data of its initializers, by
    name; they are copied. The rest are the command's options.
    """
    recipe = _Recipe(
        *_name_and_text(text_or_path, weights is not None),
        entry=entry,
        threads=_thread_count(threads),
        strict_fp=_is_second("fp", fp, "relaxed", "strict"),
        naive=_is_second("schedule", schedule, "auto", "naive"),
        interpret=_is_second("engine", engine, "jit", "interpreter"),
        check_bounds=_is_second("check_bounds", check_bounds, False, True),
        sizes=tuple((name, _typical_size(name, size)) for name, size in (sizes or {}).items()),
    )
    return Kernel(recipe, weights)
