"""Runs a part of a graph, with its weights compiled in as constants.

Dynamo passes the weights at each call, and uses one graph for all modules of a class. So a part has a kernel for each
set of weights that it meets, found by their addresses, and a `Watch` on their memory. A weight that keeps changing
becomes an argument.
"""

import collections
import re
import threading
import weakref
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import ml_dtypes
import numpy as np
import torch

from sair import _native
from sair._arrays import Array, bfloat16_from_bits
from sair._kernel import Kernel, compile
from sair._torch.translate import Part

_MOST_CHANGES = 2  # A weight that changes more often than this becomes an argument.
_STEADY_CALLS = 1000  # So many calls pay for a compilation, so earlier changes of weights are then forgotten.
_MOST_KERNELS = 64  # For one part. Past that, one kernel takes all the weights as arguments.


class _Exported(NamedTuple):
    """Lends a tensor's memory to NumPy. `Tensor.numpy` would leave it unresizable, and `Tensor.__dlpack__` is slow."""

    tensor: Any

    def __dlpack__(self, **_: object) -> Any:
        return torch.utils.dlpack.to_dlpack(self.tensor)


def _to_array(value: Any) -> Array:
    if not isinstance(value, torch.Tensor):
        return np.asarray(value)
    if value._is_zerotensor():  # Autograd makes such tensors, which have no memory.
        value = value.clone()
    if value.dtype == torch.bfloat16:
        return bfloat16_from_bits(_to_array(value.view(torch.int16)), "a tensor")
    return np.from_dlpack(_Exported(value))


def _to_tensor(result: Any, order: Sequence[int] | None) -> Any:
    array = np.asarray(result)
    array = array.transpose(order) if order else array
    if array.dtype == ml_dtypes.bfloat16:
        return torch.from_numpy(array.view(np.int16)).view(torch.bfloat16)
    return torch.from_numpy(array)


def _shared_memory() -> list[tuple[int, int]]:
    """The address ranges that another process may write. PyTorch knows only of those that it has shared itself."""
    ranges = re.findall(rb"^(\w+)-(\w+) ...s", Path("/proc/self/maps").read_bytes(), re.MULTILINE)
    return [(int(start, 16), int(end, 16)) for start, end in ranges]


def _watch(tensor: Any, shared: list[tuple[int, int]]) -> _native.Watch:
    last = sum((size - 1) * stride for size, stride in zip(tensor.shape, tensor.stride()))
    size = (last + 1) * tensor.element_size() if tensor.numel() else 0
    address = tensor.data_ptr()
    return _native.Watch(address, size, any(start < address + size and address < end for start, end in shared))


class _Version(NamedTuple):
    kernel: Kernel
    arguments: list[int]
    watches: list[_native.Watch]


class _State(NamedTuple):
    """Replaced as a whole, so that a call needs no lock."""

    constants: list[int]
    versions: dict[tuple[int, ...], _Version]


class Kernels:
    """The kernels of one part. `weights` has the positions of the inputs that are worth compiling in."""

    def __init__(self, part: Part, weights: set[int], options: dict[str, Any]) -> None:
        self._part, self._options = part, options
        self._state = _State(sorted(weights & part.static_inputs), {})
        self._changes: collections.Counter[int] = collections.Counter()
        self._calls = 0  # Since the latest compilation.
        self._lock = threading.Lock()

    def __call__(self, inputs: Sequence[Any]) -> list[Any]:
        version = self._find(inputs) or self._compile(inputs)
        self._calls += 1
        results = version.kernel(*[_to_array(inputs[i]) for i in version.arguments])
        return list(map(_to_tensor, results if isinstance(results, tuple) else [results], self._part.orders))

    @staticmethod
    def _key(state: _State, inputs: Sequence[Any]) -> tuple[int, ...]:
        return torch.get_num_threads(), *[inputs[i].data_ptr() for i in state.constants]

    def _find(self, inputs: Sequence[Any]) -> _Version | None:
        state = self._state
        version = state.versions.get(self._key(state, inputs))
        return None if not version or any(map(_native.Watch.was_written, version.watches)) else version

    def _compile(self, inputs: Sequence[Any]) -> _Version:
        with self._lock:
            if version := self._find(inputs):  # Another thread was first.
                return version
            self._choose_constants(inputs)
            constants, versions = state = self._state
            key = self._key(state, inputs)
            shared = _shared_memory()
            watches = [_watch(inputs[i], shared) for i in constants]  # Before the copy, so that no write falls between.
            model, weights = self._part.model({i: _to_array(inputs[i]) for i in constants})
            kernel = compile(model, threads=min(key[0], _native.max_threads), weights=weights, **self._options)
            arguments = sorted(set(range(len(inputs))).difference(constants))
            versions[key] = version = _Version(kernel, arguments, watches)
            for i in constants:
                weakref.finalize(inputs[i].untyped_storage(), Kernels._drop, weakref.ref(self), key, i)
            return version

    @staticmethod
    def _drop(owner: "weakref.ref[Kernels]", key: tuple[int, ...], weight: int) -> None:
        """Called when a weight's memory is freed."""
        if self := owner():
            self._state.versions.pop(key, None)
            self._changes[weight] += 1

    def _choose_constants(self, inputs: Sequence[Any]) -> None:
        constants, versions = self._state
        key = self._key(self._state, inputs)
        if stale := versions.pop(key, None):
            self._changes.update(i for i, watch in zip(constants, stale.watches) if watch.was_written())
        if self._calls >= _STEADY_CALLS:
            self._changes.clear()
        self._calls = 0
        kept = [i for i in constants if self._changes[i] <= _MOST_CHANGES]
        if len(versions) >= _MOST_KERNELS:
            kept = []
        if kept != constants:
            self._state = _State(kept, {})
            versions.clear()
