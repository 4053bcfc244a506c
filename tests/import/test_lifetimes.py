"""A buffer that the text allocates early and frees late lives only from its first use to its last."""

import itertools
import re

from harness import sair

ARRAY = "memref<64x128xf32>"
STAGES = 6
STAGE = f"""linalg.generic {{indexing_maps = [affine_map<(i, j) -> (63 - i, j)>, affine_map<(i, j) -> (i, j)>],
    iterator_types = ["parallel", "parallel"]}} ins(%SOURCE : {ARRAY}) outs(%TARGET : {ARRAY}) {{
  ^bb0(%x: f32, %y: f32):
    %twice = arith.addf %x, %x : f32
    linalg.yield %twice : f32
}}"""


def chain(before: str = "", after: str = "") -> str:
    inner = range(1, STAGES)
    lines = [f"func.func @f(%t0: {ARRAY}, %t{STAGES}: {ARRAY}, %c: i1) {{"]
    lines += [*(f"%t{s} = memref.alloc() : {ARRAY}" for s in inner), before]
    lines += [STAGE.replace("SOURCE", f"t{s}").replace("TARGET", f"t{s + 1}") for s in range(STAGES)]
    lines += [after, *(f"memref.dealloc %t{s} : {ARRAY}" for s in inner)]
    return "\n".join([*lines, "return\n}"])


def most_alive(text: str) -> int:
    """Also runs the imported program in the interpreter, which faults at a use of freed memory."""
    imported = sair("opt", "-", "--convert-linalg-to-sair", input=text).stdout
    sair("run", "-", "--engine", "interpreter", "t0=random", f"t{STAGES}=zeros", "c=true", input=imported)
    steps = re.findall(r"memref\.(alloc|dealloc)\b", imported)
    return max(itertools.accumulate(1 if step == "alloc" else -1 for step in steps))


def test_a_chain_holds_two_buffers() -> None:
    assert most_alive(chain()) == 2


def test_a_buffer_outlives_whatever_may_stand_for_it() -> None:
    late = f"memref.copy %alias, %t{STAGES} : {ARRAY} to {ARRAY}"
    view = f"%alias = memref.subview %t1[0, 0] [64, 128] [1, 1] : {ARRAY} to {ARRAY}"
    assert most_alive(chain(view, late)) == 3
    assert most_alive(chain(f"%alias = arith.select %c, %t1, %t0 : {ARRAY}", late)) == 3
