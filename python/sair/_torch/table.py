"""What the tables of ops share.

A row is a function of a `Builder` and of an op's arguments, in the order of its schema. It returns the result, or a
list of the first few. They are then converted to the types that PyTorch gives them.
"""

from collections.abc import Callable
from typing import Any, TypeVar

import torch

_Row = TypeVar("_Row", bound=Callable[..., Any])


class Rows(dict[str, Callable[..., Any]]):
    def __call__(self, names: str) -> Callable[[_Row], _Row]:
        """Adds a row for these overloads. `.default` is left out."""

        def add(row: _Row) -> _Row:
            self.update(dict.fromkeys(names.split(), row))
            return row

        return add


def computed(dtype: Any) -> Any:
    """The type in which PyTorch does the arithmetic of another."""
    return {torch.float16: torch.float32, torch.bfloat16: torch.float32, torch.bool: torch.int32}.get(dtype, dtype)
