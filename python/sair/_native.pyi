from typing import Any, Self

version: str
max_threads: int

_Parameters = tuple[tuple[str, str, bool], ...]

class Error(ValueError): ...

class Watch:
    def __new__(cls, address: int, size: int, is_shared: bool, /) -> Self: ...
    def was_written(self) -> bool: ...

class Kernel:
    def __new__(
        cls,
        name: bytes,
        text: bytes | None,
        entry: str | None,
        threads: int,
        strict_fp: bool,
        naive: bool,
        interpret: bool,
        check_bounds: bool,
        sizes: dict[str, int | tuple[int, ...]],
        weights: dict[str, tuple[Any, bool]] | None,
        /,
    ) -> Self: ...
    def __call__(self, /, *positional: object, **named: object) -> Any: ...
    def _explain(self, as_graph: bool, positional: tuple[object, ...], named: dict[str, object], /) -> str: ...
    def _signature(self) -> tuple[str, _Parameters, _Parameters]: ...
    def _given_text(self) -> bytes | None: ...
    def _export(self, with_weights: bool, /) -> tuple[bytes, dict[str, Any]]: ...
    @property
    def compilations(self) -> int: ...
