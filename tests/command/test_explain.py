"""`sair explain`: the user's names and statements, versions, buffers, reasons, and the estimate."""

import re
from pathlib import Path

import pytest
from harness import ROOT, sair

MATMUL = ROOT / "examples/matmul.ix"
LARGE = ["A=zeros:900x700", "B=zeros:700x800", "C=zeros:900x800"]
ONE_CORE = ["--threads=1", "--target=x86_64-linux-gnu", "--cpu=x86-64-v3"]
LAYER = """
func.func @layer(%X: tensor<?x64xf32>, %W: tensor<64x96xf32>, %Z: tensor<?x96xf32>) -> tensor<?x96xf32> {
  %product = linalg.matmul ins(%X, %W : tensor<?x64xf32>, tensor<64x96xf32>) outs(%Z : tensor<?x96xf32>)
    -> tensor<?x96xf32>
  %grown = linalg.exp ins(%product : tensor<?x96xf32>) outs(%Z : tensor<?x96xf32>) -> tensor<?x96xf32>
  return %grown : tensor<?x96xf32>
}"""
REPEATED = """
func.func @repeat(%steps: index, %X: memref<4096xf32>) {
  affine.for %t = 0 to %steps {
    linalg.exp ins(%X : memref<4096xf32>) outs(%X : memref<4096xf32>)
  }
  return
}"""
BRANCHES = """
func.func @choose(%n: index, %X: memref<4096xf32>) {
  %limit = arith.constant 10 : index
  %is_few = arith.cmpi slt, %n, %limit : index
  scf.if %is_few {
    linalg.abs ins(%X : memref<4096xf32>) outs(%X : memref<4096xf32>)
  } else {
    linalg.tanh ins(%X : memref<4096xf32>) outs(%X : memref<4096xf32>)
  }
  return
}"""


def explain(text: str, *words: str) -> str:
    return sair("explain", "-", *words, input=text).stdout


def tree(explanation: str) -> str:
    """Without its reasons, and with single spaces, so that a wrapped statement is whole again."""
    return " ".join(re.sub(r"// .*", "", explanation).split())


def estimate(explanation: str) -> float:
    found = re.search(r"takes an estimated (\S+) (\w+)", explanation.split("\n\n")[-1])
    assert found, explanation
    return float(found[1]) * {"s": 1, "ms": 1e-3, "us": 1e-6, "ns": 1e-9}[found[2]]


@pytest.mark.parametrize(
    "statement",
    [
        "Y[p] = (X[p - 1] else 0) * 0.5 + (X[p + 2] else X[0])",
        "Y[p] = X[mod(p - 1, n)] - (X[p] - X[0])",
        "Y[p] = X[p] > 0 && X[p] < 6 ? -X[p] : exp(X[p] / (1 + X[0]))",
        "Y[p] = p < 4 ? X[p + 1] : 0",
        "Y[p] = X[K[p]] * f32(i32(X[p]))",
        "Y[p] = X[n - p - 1] * f32(p) + (X[2 * p + 1] else 0)",
        "K[p] = argmax[q](X[q] * Y[p])",
    ],
)
def test_a_statement_is_shown_as_written(statement: str) -> None:
    text = f"def f(X: f32[n], K: index[n], Y: f32[n]) {{\n{statement}\n}}"
    shown = tree(explain(text, "--schedule=naive")).replace(".local", "")
    assert f" 2 {statement}" in shown and "for p in 0..n" in shown


def test_loops_and_buffers_have_the_users_names() -> None:
    text = sair("explain", MATMUL, *LARGE).stdout
    assert set(re.findall(r"for ([^ ,]+)", tree(text))) == {"i", "j", "l"}
    assert "B.packed[l, j] = B[l, j]" in tree(text)
    assert re.search(r"C\S*\[i, j\] \+= A\S*\[i, l\] \* B.packed\[l, j\]", tree(text))
    assert not re.search(r"_range|buffer_|\w\.\d+[,:\[]", tree(text))
    assert re.search(r'name = "j\.\d+"', sair("opt", MATMUL, *LARGE, "--sair-auto-schedule").stdout)


def test_names_that_the_user_gave_to_decisions_stay() -> None:
    shown = tree(sair("explain", ROOT / "examples/matmul_by_hand.sair", "--entry=packed").stdout)
    assert "for columns" in shown and "buffer panel: f32[" in shown and "has no estimated time" in shown


def test_linalg_is_shown_as_statements_on_the_users_tensors() -> None:
    shown = tree(explain(LAYER, "X=zeros:4x64", "Z=zeros:4x96"))
    assert re.search(r"3 product\[d0, d1\] \+= X\S*\[d0, d2\] \* W\S*\[d2, d1\]", shown)
    assert "5 grown[d0, d1] = exp(product[d0, d1])" in shown
    assert "buffer grown: f32[dim(X, 0), 96], 1.5 KiB" in shown


def test_a_range_shows_its_bounds() -> None:
    text = "def f(S: index[r], X: f32[n], Y: f32[m]) { Y[i] = sum[p in S[i]..S[i + 1]](X[p]) }"
    assert "for p in S[i]..S[i + 1]" in tree(explain(text, "--schedule=naive"))
    text = "def f(L: f32[n, n], X: f32[n]) { X[i] = sum[j in 0..i](L[i, j] * new X[j]) }"
    assert "for j in 0..i" in tree(explain(text, "--schedule=naive"))


def test_buffers_outside_programs_are_listed() -> None:
    text = "def f(X: f32[n], Y: f32[n]) {\nT[i] = (T[i - 1] else 0) + X[i]\nY[i] = old Y[mod(3 * i, n)] + T[n - 1 - i]}"
    shown = tree(explain(text, "X=zeros:1024"))
    assert "buffer T: f32[n], 4 KiB" in shown and "buffer Y.old: f32[n], 4 KiB" in shown


def test_a_version_says_what_selects_it() -> None:
    strided = "memref<?xf32, strided<[?]>>"
    text = f"func.func @f(%X: {strided}) {{ linalg.exp ins(%X : {strided}) outs(%X : {strided}) return }}"
    assert re.search(r"if stride\(X, 0\) == 1 for .* else for ", tree(explain(text)))
    few, many = (explain(BRANCHES, f"n={n}") for n in (9, 10))
    assert re.search(r"if n < 10 +// .*select", few) and re.search(r"else +// .*select", many)
    assert estimate(few) < estimate(many)


def test_the_estimate_counts_the_trips_around_a_program() -> None:
    once, often = (estimate(explain(REPEATED, f"steps={steps}")) for steps in (1, 1000))
    assert often == pytest.approx(1000 * once, rel=0.01)
    assert "has no estimated time for line 3" in explain(REPEATED)


def test_the_estimate_says_when_sizes_are_guessed() -> None:
    assert "guessed" in sair("explain", MATMUL).stdout.split("\n\n")[-1]
    assert "guessed" not in sair("explain", MATMUL, *LARGE).stdout
    assert "guessed" not in sair("explain", MATMUL, *LARGE[:2]).stdout  # A and B give the sizes of C.
    assert "guessed" in sair("explain", MATMUL, LARGE[0]).stdout


@pytest.mark.parametrize("sizes", [["m=900", "k=700", "n=800"], [LARGE[2], "k=700"], LARGE[1:]])
def test_sizes_reach_the_arrays_that_are_left_out_by_their_names(sizes: list[str]) -> None:
    assert sair("explain", MATMUL, *sizes).stdout == sair("explain", MATMUL, *LARGE).stdout


def test_a_size_is_found_after_a_formula_and_in_a_scalar() -> None:
    text = "def f(n: index, X: f32[(n + 1) / 2, w, n], Y: f32[w]) { Y[j] = sum[k](X[0, j, k]) }"
    assert estimate(explain(text, "n=8", "w=300")) == estimate(explain(text, "n=8", "X=zeros:4x300x8"))


def test_one_size_of_an_array_counts_without_the_others() -> None:
    assert "B.packed" in sair("explain", MATMUL, *ONE_CORE).stdout
    assert "B.packed" not in sair("explain", MATMUL, "m=1", *ONE_CORE).stdout


def test_a_named_size_is_one_count() -> None:
    for value in ["-1", "many", "", str(2**63)]:
        assert f"size 'm' is '{value}'" in sair("explain", MATMUL, f"m={value}", status=1).stderr
    assert "size 'm' is given twice" in sair("explain", MATMUL, "m=1", "m=2", status=2).stderr


def test_a_skewed_time_loop_says_so_and_hides_the_checks_that_leave_it() -> None:
    text = """def wave(steps: index, U: f32[m, n], V: f32[m, n]) {
      for t in 0..steps {
        V[i in 1..m - 1, j] += U[i - 1, j] + U[i + 1, j]
        U[i, j] += V[i, j]
      }
    }"""
    shown = explain(text, "steps=100", "m=4000", "n=4000", *ONE_CORE)
    assert "its steps overlap" in shown and "as written" not in shown and "check" not in shown


@pytest.mark.parametrize(
    ("index", "shown"),
    [
        ("n - 1 - p + 2 - 1", "n - p"),
        ("0 * n + p + (p - p)", "p"),
        ("7 - (p + 2) * 3", "1 - 3 * p"),
        ("min(p + min(n - p, 8), n)", "min(n, p + 8)"),
        ("max(n, 0) + n * p - n * p + p", "n + p"),
        ("(p + 30) & -16", "(p + 30) & -16"),
    ],
)
def test_index_arithmetic_is_collected(index: str, shown: str) -> None:
    text = f"def f(K: index[n]) {{\nK[p] = {index}\n}}"
    assert f"K[p] = {shown} f " in tree(explain(text, "--schedule=naive")).replace(".local", "")


def test_a_loop_that_runs_until_it_converges_shows_its_test_and_its_variables() -> None:
    text = """def relax(tolerance: f32, X: f32[m, n]) -> index {
      sweeps = 0
      error[i in 1..m - 1, j] = X[i - 1, j] + X[i + 1, j] - 2 * X[i, j]
      while max[i, j](abs(error[i, j])) > tolerance {
        X[i in 1..m - 1, j] += error[i, j] / 4
        error[i, j] = X[i - 1, j] + X[i + 1, j] - 2 * X[i, j]
        sweeps += 1
      }
      return sweeps
    }"""
    shown = tree(explain(text, *ONE_CORE))
    assert "while max > tolerance" in shown and "sweeps = sweeps + 1" in shown
    assert re.search(r"repeat if [\w.]+ > tolerance", shown)
    assert "for row" in shown and "X[row, j] = X[row, j] + error[row, j] / 4" in shown
    assert not re.search(r"\bt\d|\+ -|\d{9}|1 times|previous", shown)


def test_arrays_that_change_places_keep_their_names() -> None:
    sizes = ["steps=10", "U=zeros:512x512", "V=zeros:512x512"]
    shown = tree(sair("explain", ROOT / "examples/reaction.ix", *sizes, *ONE_CORE).stdout)
    assert "U.now, U.next, V.now, V.next = U.next, U.now, V.next, V.now" in shown
    assert "U[d0, d1] = U.now[" in shown and "V[d0, d1] = V.now[" in shown
    assert "did not price" not in shown and "!= 0" not in shown


def test_a_loop_over_blocks_has_a_name_of_its_own() -> None:
    text = "def paths(D: i32[n, n]) { for k in 0..n { D[i, j] = min(D[i, j], old D[i, k] + old D[k, j]) } }"
    shown = tree(explain(text, *ONE_CORE))
    assert re.search(r"for k in k.outer\.\.min\(n, k.outer \+ \d+\)", shown) and "k - k.outer" in shown


def test_a_printed_program_has_the_names_of_its_source() -> None:
    shown = tree(explain(sair("opt", ROOT / "examples/softmax.ix", "--sair-auto-schedule").stdout))
    assert "top[i] = -inf" in shown and "norm[i] = 0" in shown and "%" not in shown


def test_a_reason_is_given_once() -> None:
    text = "def f(X: f32[n], Y: f32[m]) {\nX[i] = X[i] + 1\nY[j] = Y[j] * 2\n}"
    shown = explain(text, "--schedule=naive")
    assert shown.count("the naive schedule was asked for [1]") == shown.count("naive") == 1 and "// see [1]" in shown


def test_everything_fits_100_columns() -> None:
    name, indices = "A" * 150, ", ".join(f"index_number_{i}" for i in range(16))
    shape = ", ".join(["n"] * 16)
    terms = " + ".join(f"{name}[{indices}] * {i}" for i in range(2, 40))
    texts = [f"def {name.lower()}({name}: f32[{shape}], Y: f32[{shape}]) {{ Y[{indices}] = {terms} }}"]
    texts += [path.read_text() for path in sorted(Path(ROOT, "examples").glob("*.ix"))]
    for text in texts:
        assert max(map(len, explain(text).splitlines())) <= 100


def test_a_value_that_is_shared_many_times_is_cut_short() -> None:
    squares = "\n".join(f"%x{i + 1} = arith.mulf %x{i}, %x{i} : f32" for i in range(200))
    text = f"func.func @f(%x0: f32, %Y: memref<f32>) {{ {squares} memref.store %x200, %Y[] : memref<f32> return }}"
    shown = explain(text)
    assert "..." in shown and len(shown) < 1000


DOT = "def f(X: f32[n], Y: f32[n], R: f32[1]) { R[0] = sum[i](X[i] * Y[i]) }"
ROW_SCANS = "def f(X: f32[m, n]) { X[i, j] = (new X[i, j - 1] else 0) + X[i, j] }"
PERMUTE = "def f(K: index[n], X: f32[n], Y: f32[n]) { Y[K[i]] = X[i] }"
COUNT = "def f(K: u8[n], H: i32[256]) { H[K[i]] += 1 }"
BLUR = "def f(X: f32[m, n], Y: f32[m, n]) {\nT[i, j] = tanh(X[i, j])\nY[i, j] = (T[i - 1, j] else 0) + T[i, j]\n}"


def reasons(text: str, *words: str) -> str:
    """All of them, unwrapped."""
    return " ".join(re.findall(r"// (.*)", explain(text, "--cpu=x86-64-v3", *words)))


@pytest.mark.parametrize(
    ("text", "sizes", "cause"),
    [
        (DOT, "X=zeros:100", "it is too little work to repay waking a thread"),
        (ROW_SCANS, "X=zeros:1x1000000", "too few of its iterations are independent"),
        (PERMUTE, "X=zeros:1000000", "threads could not have private copies"),
        (COUNT, "K=zeros:100", "it is too little work to repay threads and their copies"),
        (BLUR, "X=zeros:2000x2000", "any threads go to the loops around it"),
    ],
    ids=["small", "dependent", "scatter", "small scatter", "pipeline"],
)
def test_a_serial_loop_says_why_if_there_are_threads(text: str, sizes: str, cause: str) -> None:
    assert f"stays serial, since {cause}" in reasons(text, sizes, "--threads=2")
    assert "stays serial, since" not in reasons(text, sizes, "--threads=1")


def test_a_loop_on_threads_is_not_called_serial() -> None:
    shown = reasons(DOT, "X=zeros:1000000", "--threads=2")
    assert "each thread keeps a partial result" in shown and "serial" not in shown
