"""Compiled code relies on what the type of a view says, so a type that is wrong at run time is a fault."""

import pytest
from harness import sair

DYNAMIC = "memref<?x?xf32>"
STRIDED = "memref<?x?xf32, strided<[?, ?], offset: ?>>"
# The ops that make %v from an 8x8 %m, the type of %v, a value of %n that suits it, one that does not, and the message.
VIEWS = {
    "subview": ("%v = memref.subview %m[0, 0] [%n, %n] [1, 1] : M", DYNAMIC, 8, 4, "stride 0 of '%m' is 8"),
    "size": (
        "%v = memref.reinterpret_cast %m to offset: [0], sizes: [%n, 4], strides: [4, 1] : M",
        *("memref<4x4xf32>", 4, 3, "size 0 of '%m' is 3"),
    ),
    "offset": (
        "%v = memref.reinterpret_cast %m to offset: [%n], sizes: [4, 4], strides: [4, 1] : M",
        *("memref<4x4xf32>", 0, 3, "the offset of '%m' is 3"),
    ),
    "cast": (
        f"%s = memref.subview %m[0, 0] [%n, %n] [1, 1] : M to {STRIDED}\n%v = memref.cast %s : {STRIDED}",
        *(DYNAMIC, 8, 4, "stride 0 of '%s' is 8, but it is cast to 4"),
    ),
}


@pytest.mark.parametrize("name", VIEWS)
def test_a_view_must_have_its_type(name: str) -> None:
    ops, view, right, wrong, message = VIEWS[name]
    body = f"{ops.replace(': M', f': {DYNAMIC}')} to {view}\nreturn %v : {view}"
    text = f"func.func @f(%m: {DYNAMIC}, %n: index) -> {view} {{\n{body}\n}}"
    assert "agrees" in sair("check", "-", "m=random:8x8", f"n={right}", input=text).stdout
    assert message in sair("run", "-", "m=random:8x8", f"n={wrong}", input=text, status=1).stderr
