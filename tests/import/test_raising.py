"""What plain loops become. tests/programs/raise and the generator check that the results are right."""

import re

import pytest
from harness import ROOT, sair

PROGRAMS = ROOT / "tests" / "programs" / "raise"


def outline(text: str) -> str:
    """The Sair ops that compute, the loops that stay, and the arrays and stores that remain, but for the checks."""
    printed = sair("opt", "-", "--convert-linalg-to-sair", "--no-check-bounds", input=text).stdout
    printed = re.sub(r"^( *)scf.if.*\n(\1 .*\n)*\1\} \{sair.rare\}", "", printed, flags=re.MULTILINE)
    return " ".join(re.findall(r"\.(program|map_reduce|fby|for|parallel|while|alloca?|store)\b", printed))


def function(file: str, name: str) -> str:
    text = (PROGRAMS / file).read_text()
    aliases = re.findall(r"^#.*\n", text, re.MULTILINE)
    return "".join(aliases + re.findall(rf"^func.func @{name}\(.*?^}}", text, re.MULTILINE | re.DOTALL))


@pytest.mark.parametrize(
    ("file", "name", "expected"),
    [
        *[("products.mlir", name, "program map_reduce") for name in ("middle", "tiled", "parallel", "cell")],
        ("products.mlir", "guarded", "program map_reduce store"),
        ("rows.mlir", "softmax", "program map_reduce map_reduce"),
        ("rows.mlir", "both_ways", "program map_reduce map_reduce"),
        ("rows.mlir", "running", "program fby store"),
        ("rows.mlir", "peaks", "program map_reduce"),
        ("rows.mlir", "relax", "alloc program map_reduce store program"),
    ],
)
def test_loops_become_statements(file: str, name: str, expected: str) -> None:
    assert outline(function(file, name)) == expected


def test_the_rows_around_a_pivot_are_independent() -> None:
    unblocked = function("rows.mlir", "closure").replace("%k = 0 to 21", "%k = 0 to 21 step 2")
    assert re.fullmatch(r"for parallel program .* parallel program[ a-z]*", outline(unblocked))


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("for i in 0..n { X[i] = sum[j](A[i, j]) }", "program map_reduce"),
        ("s[i] = X[i]\nfor i in 0..n { s[j] = sum[k](A[i, k] * X[j])\nA[i, j] = s[j] }", "program map_reduce"),
        ("for i in 0..n { for k in i + 1..n { X[i] += A[i, k] * X[k] } }", "alloc program map_reduce program"),
        ("t[i in 1..n] = X[i - 1]\nA[i in 1..n, j] += t[i]", "program store"),
        ("t[i] = X[i]\nt[i] *= 2\nA[i, j] += t[j]", "program"),
        ("for s in 0..n { t[i] = X[i] * X[i]\nA[i, j] += t[i]\nX[i] = sum[j](A[i, j]) }", "for program map_reduce"),
        ("t[i] = X[i] * X[i]\nA[i, j in 1..n] = t[j - 1]", "alloc program program store"),
        ("A[i, j] = X[j] + (A[i, j - 2] else 0)", "program fby fby"),
        ("A[i in reverse 0..n - 1, j] += X[j] * A[i + 1, j]", "program fby store"),
        ("X[i] = 0\nA[i, j in 0..i] = 1\nA[i, j in 0..i] += X[i]", "program store"),
    ],
)
def test_temporaries_vanish_and_recurrences_stay_in_registers(body: str, expected: str) -> None:
    assert outline(f"def f(A: i32[n, n], X: i32[n]) {{\n{body}\n}}") == expected


@pytest.mark.parametrize(
    "middle",
    [
        "while max[j](d[j]) > 9 { d[j] /= 2 }",
        "if X[i] > 0 { d[j] *= 3 }",
        "for t in 0..3 { s = sum[j](d[j])\nd[j] ^= s }",
    ],
)
def test_a_temporary_that_stays_in_memory_holds_one_row(middle: str) -> None:
    text = f"def f(X: i32[m], W: i32[n]) {{ for i in 0..m {{ d[j] = X[i] * W[j]\n{middle}\nX[i] = max[j](d[j]) }} }}"
    assert "memref<?x?xi32>" not in sair("opt", "-", "--convert-linalg-to-sair", input=text).stdout
    assert "agrees" in sair("check", "-", "X=random:50", "W=random:37", input=text).stdout


@pytest.mark.parametrize("rows", [0, 1, 50])
def test_a_work_array_that_is_an_output_keeps_the_last_row_alone(rows: int) -> None:
    text = "def f(X: i32[m], W: i32[n], S: i32[n]) { for i in 0..m { S[j] = X[i] * W[j]\nX[i] = max[j](S[j]) } }"
    assert "memref<?x?xi32>" not in sair("opt", "-", "--convert-linalg-to-sair", input=text).stdout
    assert "agree" in sair("check", "-", f"X=random:{rows}", "W=random:37", "S=random:37", input=text).stdout


@pytest.mark.parametrize(("length", "alternates"), [(4000, True), (16, False)])
def test_buffers_alternate_only_if_the_rounds_go_over_most_of_the_array(length: int, alternates: bool) -> None:
    text = f"""def f(steps: index, X: f32[4096]) {{ for t in 0..steps {{
      T[j in 0..{length}] = X[mod(j + 1, {length})]
      X[j] += T[j] where j in 0..{length}
    }} }}"""
    assert ("sair.unshared" in sair("opt", "-", "--convert-linalg-to-sair", input=text).stdout) == alternates


@pytest.mark.parametrize(
    ("inside", "mark"), [("", "{sair.unroll = 2}"), ("vector.print %i : index", ""), ("func.call @g() : () -> ()", "")]
)
def test_a_loop_with_marks_or_visible_effects_stays(inside: str, mark: str) -> None:
    text = f"""func.func private @g()
    func.func @f(%X: memref<99xindex>, %from: index, %to: index) {{
      %one = arith.constant 1 : index
      scf.for %i = %from to %to step %one {{
        memref.store %i, %X[%i] : memref<99xindex>
        {inside}
      }} {mark}
      return
    }}"""
    assert outline(text) == "for store"


def test_a_body_past_the_budget_still_runs() -> None:
    updates = "\n".join(
        f"""%x{k} = affine.load %X[%i + {k % 7}] : memref<40xi32>
        %y{k} = arith.addi %x{k}, %one : i32
        affine.store %y{k}, %X[%i + {k % 5}] : memref<40xi32>"""
        for k in range(300)
    )
    text = f"""func.func @f(%X: memref<40xi32>) {{
      %one = arith.constant 1 : i32
      affine.for %i = 0 to 33 {{ {updates} }}
      return
    }}"""
    assert outline(text).startswith("for store")
    assert "agrees" in sair("check", "-", "X=random", input=text).stdout
