"""An input at a limit works, and one far past it ends quickly, in little memory, with a located message."""

import re
import resource
import subprocess
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import pytest
from harness import COMMAND, PRELOAD, ROOT, SECONDS, sair

pytestmark = pytest.mark.usefixtures("scratch")

HEADER = (ROOT / "sair" / "support" / "limits.h").read_text()
LIMITS = {
    name: int(value) << int(shift or 0) for name, value, shift in re.findall(r"MAX_(\w+) = (\d+)(?: << (\d+))?", HEADER)
}

OPT, COMPILE, RUN, INTERPRET = "opt", "compile -o out.o", "run", "run --engine interpreter"
EVERY_COMMAND = (OPT, COMPILE, RUN, INTERPRET)


def each(count: int, form: str, separator: str = "\n") -> str:
    """`form` for each number below `count`, which replaces `$`, while the next number replaces `~`."""
    return separator.join(form.replace("$", str(i)).replace("~", str(i + 1)) for i in range(count))


def nest(depth: int, before: str, inside: str, after: str) -> str:
    return each(depth, before, "") + inside + after * depth


def main(body: str) -> str:
    """A function that prints, so that none of `body` is dead. `%cell` holds an index that no pass can know."""
    return f"""memref.global @cell : memref<index> = dense<1>
    func.func @main() {{
      %zero = arith.constant 0 : index
      %one = arith.constant 1 : index
      %cell = memref.get_global @cell : memref<index>
      %n = memref.load %cell[] : memref<index>
      %true = arith.cmpi eq, %n, %one : index
      {body}
      return
    }}"""


SHOW = "vector.print %n : index\n"


def attribute(text: str, aliases: str = "") -> str:
    return f"{aliases}\nmodule attributes {{test.value = {text}}} {{ {main('')} }}"


def affine(expression: str) -> str:
    return main(f"%n2 = affine.apply affine_map<(i) -> ({expression})>(%n)\nvector.print %n2 : index")


def callees(count: int, result: str) -> str:
    links = each(count, f"def g$(x: f32) -> f32 {{ return {result} }}")
    return f"{kernel('g0(x)')}\n{links}\ndef g{count}(x: f32) -> f32 {{ return x }}"


def kernel(expression: str, statements: str = "") -> str:
    return f"def main() -> f32 {{\nX[i in 0..1] = f32(i)\nx = X[0]\n{statements}\nreturn {expression}\n}}"


def mapped(size: int, loops: list[tuple[str, str]]) -> str:
    """A map over a square, under loops that are each an iterator and its marks."""
    listed = ", ".join(
        f'{{name = "l{i}", iter = #sair.mapping_expr<{at}>{marks}}}' for i, (at, marks) in enumerate(loops)
    )
    return main(f"""%out = memref.alloc() : memref<{size}x{size}xindex>
      sair.program {{
        %r = sair.static_range : !sair.static_range<{size}>
        %array = sair.from_scalar %out : !sair.value<(), memref<{size}x{size}xindex>>
        sair.map[d0:%r, d1:%r] %array attributes {{instances = [{{loop_nest = [{listed}]}}]}} {{
        ^bb0(%i: index, %j: index, %to: memref<{size}x{size}xindex>):
          memref.store %j, %to[%i, %j] : memref<{size}x{size}xindex>
          sair.return
        }} : #sair.shape<d0:static_range<{size}> x d1:static_range<{size}>>, (memref<{size}x{size}xindex>) -> ()
        sair.exit
      }}
      %last = memref.load %out[%n, %n] : memref<{size}x{size}xindex>
      memref.dealloc %out : memref<{size}x{size}xindex>
      vector.print %last : index""")


def stripes(count: int) -> str:
    """Both dimensions are tiled again and again. Past what one stripe may list, the loops only repeat."""
    depth = min(count // 2, 40)
    factors = [2**level for level in reversed(range(depth))]
    loops = [(f"stripe(d{dim}, {factors[: level + 1]})", "") for level in range(depth) for dim in (0, 1)]
    return mapped(5, loops + [("d0", "")] * (count - len(loops)))


def restriped(depth: int) -> str:
    """Stripes of stripes, each of which adds a dimension to what the whole depends on."""
    return attribute(f"#sair.mapping<1 : {nest(depth, 'stripe(', 'd0', ', [2, 1])')}>")


def factors(unroll: int, vectorize: int) -> str:
    return mapped(1100, [("d0", f", unroll = {unroll}"), ("d1", f", vectorize = {vectorize}")])


def marked_loops(depth: int, mark: str) -> str:
    store = "memref.store %i0, %cell[] : memref<index>\n"
    return main(nest(depth, "scf.for %i$ = %zero to %n step %one {\n", store, f"}} {{{mark}}}\n"))


def calls(count: int) -> str:
    """Each function calls the next one twice."""
    step = "func.func private @f$(%c: i1) {\nscf.if %c {\n" + "func.call @f~(%c) : (i1) -> ()\n" * 2 + "}\nreturn\n}"
    last = f"\nfunc.func private @f{count}(%c: i1) {{\nvector.print %c : i1\nreturn\n}}\n"
    return each(count, step) + last + main("%c = arith.cmpi eq, %n, %zero : index\ncall @f0(%c) : (i1) -> ()")


def recursion(depth: int, around: str = "CALL") -> str:
    """Each call has an array on the stack, which it lends to the next. `around` holds the call."""
    call = "func.call @down(%less, %own) : (index, memref<64xindex>) -> ()"
    return f"""func.func private @down(%n: index, %lent: memref<64xindex>) {{
      %one = arith.constant 1 : index
      %own = memref.alloca() : memref<64xindex>
      %more = arith.cmpi sgt, %n, %one : index
      scf.if %more {{
        %less = arith.subi %n, %one : index
        {around.replace("CALL", call)}
      }}
      memref.store %n, %lent[%one] : memref<64xindex>
      return
    }}""" + main(f"""%less = arith.constant {depth} : index
      %own = memref.alloca() : memref<64xindex>
      {call}""")


def stencils(count: int) -> str:
    """Each temporary reads the one before it twice."""
    steps = each(count, "T~[i in 0..9] = (T$[i - 1] else 0) + (T$[i + 1] else 0)")
    return f"def main() -> f32 {{\nT0[i in 0..9] = f32(i)\n{steps}\nreturn T{count}[4]\n}}"


def array(shape: str) -> str:
    zeros = ", ".join(["%zero"] * shape.count("x"))
    return main(f"""%a = memref.alloc() : memref<{shape}index>
      memref.store %n, %a[{zeros}] : memref<{shape}index>
      %x = memref.load %a[{zeros.replace("%zero", "%n")}] : memref<{shape}index>
      memref.dealloc %a : memref<{shape}index>
      vector.print %x : index""")


def splat(count: int) -> str:
    return main(f"""%t = arith.constant dense<7> : tensor<{count}xi8>
      %x = tensor.extract %t[%n] : tensor<{count}xi8>
      vector.print %x : i8""")


def zero_global(count: int) -> str:
    kind = f"memref<{count}xi8>"
    body = f"%g = memref.get_global @g : {kind}\n%x = memref.load %g[%n] : {kind}\nvector.print %x : i8"
    return f"memref.global @g : {kind} = dense<0>\n{main(body)}"


def vector(lanes: int) -> str:
    return main(f"""%v = vector.broadcast %n : index to vector<{lanes}xindex>
      %w = arith.muli %v, %v : vector<{lanes}xindex>
      vector.print %w : vector<{lanes}xindex>""")


def affine_set(count: int) -> str:
    return main(f"affine.if affine_set<(i) : ({each(count, 'i + $ >= 0', ', ')})>(%n) {{\n{SHOW}}}")


def aliases(count: int, first: str, step: str) -> str:
    return attribute(f"{first[:2]}{count}", f"{first}\n{each(count, step)}")


class Case(NamedTuple):
    limit: int  # The largest size that must work, or near it.
    text: Callable[[int], str]
    commands: tuple[str, ...] = (RUN, INTERPRET)


RANK, NESTING = LIMITS["RANK"], LIMITS["NESTING"] - 5  # What is around the nest counts too.
PARALLEL = "scf.parallel (%i$) = (%zero) to (%n) step (%one) {\n"
CASES = {
    "conditions": Case(NESTING, lambda n: main(nest(n, "scf.if %true {\n", SHOW, "}\n")), EVERY_COMMAND),
    "loops": Case(NESTING, lambda n: main(nest(n, "scf.for %i$ = %zero to %n step %one {\n", SHOW, "}\n"))),
    "parallel loops": Case(NESTING, lambda n: main(nest(n, PARALLEL, SHOW, "}\n"))),
    "affine loops": Case(NESTING, lambda n: main(nest(n, "affine.for %i$ = 0 to %n {\n", SHOW, "}\n"))),
    "modules": Case(NESTING, lambda n: nest(n, "module {", main(""), "}"), (OPT,)),
    "function types": Case(NESTING, lambda n: attribute(nest(n, "(", "i1", ") -> i1")), (OPT,)),
    "memref types": Case(NESTING, lambda n: attribute(nest(n, "memref<", "i1", ">")), (OPT,)),
    "lists": Case(NESTING, lambda n: attribute(nest(n, "[", "", "]")), (OPT,)),
    "dictionaries": Case(NESTING, lambda n: attribute(nest(n, "{a = ", "1", "}")), (OPT,)),
    "dense lists": Case(RANK, lambda n: attribute(f"dense<{nest(n, '[', '1', ']')}> : tensor<{'1x' * n}i8>"), (OPT,)),
    "stripes": Case(NESTING, lambda n: attribute(f"#sair.mapping_expr<{nest(n, 'stripe(', 'd0', ', [1])')}>"), (OPT,)),
    "factors": Case(LIMITS["FACTORS"] // 2, restriped, (OPT,)),
    "affine signs": Case(NESTING // 2, lambda n: affine("-" * n + "i")),
    "affine sums": Case(NESTING // 2, lambda n: affine("i floordiv 2 + " * n + "i")),
    "affine remainders": Case(NESTING // 4, lambda n: affine(nest(n, "(", "i", " + 1) mod 7"))),
    "affine constraints": Case(LIMITS["CONSTRAINTS"], affine_set),
    "chained aliases": Case(NESTING // 2, lambda n: aliases(n, "#a0 = 1", "#a~ = [#a$]"), (OPT,)),
    "doubling aliases": Case(16, lambda n: aliases(n, "#a0 = 1", "#a~ = [#a$, #a$]"), (OPT,)),
    "doubling type aliases": Case(16, lambda n: aliases(n, "!t0 = i1", "!t~ = (!t$) -> (!t$)"), (OPT,)),
    "notation brackets": Case(NESTING, lambda n: kernel(nest(n, "(", "x", ")")), EVERY_COMMAND),
    "notation signs": Case(NESTING, lambda n: kernel("- " * n + "x")),
    "notation comparisons": Case(NESTING, lambda n: kernel(f"f32({'true == ' * n}true)")),
    "notation calls": Case(NESTING, lambda n: kernel(nest(n, "tanh(", "x", ")"))),
    "notation choices": Case(NESTING, lambda n: kernel(each(n, "x > $ ? X[0] : ", "") + "x")),
    "notation fallbacks": Case(NESTING, lambda n: kernel("X[index(x)] else " * n + "x")),
    "notation subscripts": Case(NESTING // 2, lambda n: kernel(nest(n, "X[index(", "x", ")]"))),
    "notation reductions": Case(RANK, lambda n: kernel(nest(n, "sum[i$ in 0..2](x + ", "x", ")"))),
    "notation ranges": Case(13, lambda n: kernel(f"f32({nest(n, 'sum[i in 0..', '1', ' + 0' * 13 + '](1)')})")),
    "notation indices": Case(RANK, lambda n: kernel(f"sum[{each(n, 'i$ in 0..1', ', ')}](x)")),
    "notation blocks": Case(
        LIMITS["BLOCK_NESTING"], lambda n: kernel("x", nest(n, "if x < 1 {\n", "x += 1", "\n}")), EVERY_COMMAND
    ),
    "notation loops": Case(
        LIMITS["BLOCK_NESTING"], lambda n: kernel("x", nest(n, "for t$ in 0..1 {\n", "x += X[0]", "\n}"))
    ),
    "notation tables": Case(RANK, lambda n: kernel("x", f"w = {nest(n, '[', '1', ']')}\nX[0] = 1"), (OPT,)),
    "notation callees": Case(NESTING // 2, lambda n: callees(n, "g~(x)")),
    "notation inlining": Case(12, lambda n: callees(n, "g~(x) + g~(x + 1)"), (OPT,)),
    "rank": Case(RANK, lambda n: array("2x" * n), EVERY_COMMAND),
    "size": Case(10, lambda n: array(f"{n}x" * 6)),
    "loops of an op": Case(LIMITS["LOOPS"], stripes),
    "unroll": Case(LIMITS["UNROLL"], lambda n: factors(n, 1), (RUN,)),
    "vectorize": Case(LIMITS["VECTORIZE"], lambda n: factors(1, n), (RUN,)),
    "both factors": Case(LIMITS["REPLICATION"], lambda n: factors(256, n // 256), (RUN,)),
    "unroll marks": Case(2, lambda n: marked_loops(n, "sair.unroll = 256"), (RUN,)),
    "vectorize marks": Case(2, lambda n: marked_loops(n, "sair.vectorize = 256"), (RUN,)),
    "small marks": Case(3, lambda n: marked_loops(n, "sair.vectorize = 2"), (RUN,)),
    "compiled lanes": Case(LIMITS["COMPILED_LANES"], vector, (RUN,)),
    "vector elements": Case(LIMITS["VECTOR_ELEMENTS"], vector, (INTERPRET,)),
    "globals": Case(LIMITS["GLOBAL_BYTES"] - 8, zero_global, (COMPILE,)),
    "splats": Case(LIMITS["SPLAT_BYTES"], splat),
    "recursion": Case(LIMITS["CALL_DEPTH"] - 1, recursion),
    "recursion on threads": Case(100, lambda n: recursion(n, "scf.parallel (%i) = (%one) to (%n) step (%n) { CALL }")),
}
# Inlining everything would double these at every step.
DOUBLING = {"calls": calls(100), "temporaries": stencils(100)}


def cap_resources() -> None:
    resource.setrlimit(resource.RLIMIT_AS, (4 << 30, 4 << 30))
    resource.setrlimit(resource.RLIMIT_CPU, (10, 10))


def refusal(command: str) -> str | None:
    """Runs a command on the file `input`. Gives its message, or None if it succeeds."""
    done = subprocess.run(
        [COMMAND, *command.split(), "input"],
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=None if PRELOAD else cap_resources,  # A sanitizer needs far more of both.
        timeout=SECONDS,
        check=False,
    )
    assert done.returncode in (0, 1), f"{command} ended with status {done.returncode}"
    message = re.sub(r".*Sanitizer failed to allocate.*\n", "", done.stderr)
    assert "Sanitizer" not in message
    return message if done.returncode else None


@pytest.mark.parametrize("name", CASES)
def test_an_input_at_the_limit_works(name: str) -> None:
    limit, text, commands = CASES[name]
    Path("input").write_text(text(limit))
    for command in commands:
        assert refusal(command) is None


@pytest.mark.parametrize("times", [10, 1000])
@pytest.mark.parametrize("name", CASES)
def test_an_input_past_the_limit_works_or_is_refused_at_its_place(name: str, times: int) -> None:
    limit, text, commands = CASES[name]
    Path("input").write_text(text(limit * times))
    for message in filter(None, map(refusal, commands)):
        assert re.match(r"input:\d+:\d+: error: ", message)
        assert "a bug" not in message


@pytest.mark.parametrize("name", DOUBLING)
def test_inlining_stops(name: str) -> None:
    Path("input").write_text(DOUBLING[name])
    assert refusal(RUN) is None


def test_many_calls_in_marked_loops_take_little_memory() -> None:
    """Each call must be shown to have no effects, which takes the whole chain of its callees."""
    count = 5000
    step = "func.func private @f$(%x: index) -> index {\n%y = call @f~(%x) : (index) -> index\nreturn %y : index\n}"
    last = f"\nfunc.func private @f{count}(%x: index) -> index {{\nreturn %x : index\n}}\n"
    body = each(count, "%y$ = func.call @f$(%i) : (index) -> index")
    program = mapped(8, [("d0", ", parallel"), ("d1", "")]).replace("sair.return", f"{body}\nsair.return")
    Path("input").write_text(each(count, step) + last + program)
    assert refusal(OPT) is None
    effect = last.replace("return", "vector.print %x : index\nreturn")
    Path("input").write_text(each(count, step) + effect + program)
    assert "cannot be marked" in (refusal(OPT) or "")


def test_a_long_run_of_stores_is_cut_into_several_basic_blocks() -> None:
    stores = each(5000, "%i$ = arith.constant $ : index\nmemref.store %x, %to[%i$] : memref<5000xi32>")
    text = f"func.func @main(%to: memref<5000xi32>, %x: i32) {{\n{stores}\nreturn\n}}"
    sair("compile", "-", "-o", "out.ll", input=text)
    assert "callbr" in Path("out.ll").read_text()
    sair("compile", "-", "-o", "out.o", "--target", "aarch64-linux-gnu", input=text)
    assert "agrees" in sair("check", "-", "to=zeros", "x=7", input=text).stdout


def test_the_manual_states_every_limit() -> None:
    rows = re.findall(r"\| ([\d,.]+) ?(\w*) \| `MAX_(\w+)` \|", (ROOT / "docs/reference/limits.md").read_text())
    units = {"": 1, "MiB": 1 << 20, "GiB": 1 << 30}
    assert {name: float(number.replace(",", "")) * units[unit] for number, unit, name in rows} == LIMITS
