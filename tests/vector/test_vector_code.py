"""Strided accesses become shuffles without changing the results."""

import re
from pathlib import Path

import numpy as np
import pytest
from harness import sair

AVX512 = ["--target", "x86_64-linux-gnu", "--cpu", "znver4"]
AVX2 = ["--target", "x86_64-linux-gnu", "--cpu", "znver3"]
PASSES = ["--sair-auto-schedule", "--convert-sair-to-loop", "--sair-optimize-loops"]

# Copies an array of `lanes` × `columns` to its transpose, or back.
TRANSPOSE = """
func.func @main(%A: memref<{lanes}x{columns}x{T}>, %B: memref<{columns}x{lanes}x{T}>) {{
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %lanes = arith.constant {lanes} : index
  %columns = arith.constant {columns} : index
  scf.for %i = %c0 to %columns step %c1 {{
    scf.for %j = %c0 to %lanes step %c1 {{
      %x = memref.load {source}
      memref.store %x, {target}
    }} {{sair.vectorize = {lanes}}}
  }} {{sair.unroll = {columns}}}
  func.return
}}
"""


@pytest.mark.parametrize("writes_columns", [False, True], ids=["read", "write"])
@pytest.mark.parametrize(
    ("element", "lanes", "columns"),
    [("f32", 16, 16), ("f32", 32, 8), ("f64", 8, 8), ("i16", 16, 16), ("i8", 16, 16), ("f32", 16, 3), ("i8", 8, 2)],
)
def test_columns_move_as_rows(element: str, lanes: int, columns: int, writes_columns: bool, tmp_path: Path) -> None:
    places = [f"%A[%j, %i] : memref<{lanes}x{columns}x{element}>", f"%B[%i, %j] : memref<{columns}x{lanes}x{element}>"]
    source, target = places[:: -1 if writes_columns else 1]
    program = tmp_path / "transpose.mlir"
    program.write_text(TRANSPOSE.format(T=element, lanes=lanes, columns=columns, source=source, target=target))
    optimized = sair("opt", program, "--sair-optimize-loops", *AVX512).stdout
    assert "vector.shuffle" in optimized
    assert not any(op in optimized for op in ("memref.load", "memref.store", "vector.gather", "vector.scatter"))
    sair("check", "-", "A=random", "B=random", input=optimized)
    sair("check", program, "A=random", "B=random")


@pytest.mark.parametrize(
    ("statement", "source", "target"),
    [
        ("Y[i] = X[2 * i + 1]", "f32[m]", "f32[n]"),
        ("Y[i] = sum[c](X[i, c])", "f32[n, 3]", "f32[n]"),
        ("Y[i, c] = X[c, i]", "f32[3, n]", "f32[n, 3]"),
    ],
)
def test_a_short_stride_needs_no_gather_even_at_an_edge(statement: str, source: str, target: str) -> None:
    kernel = f"def main(X: {source}, Y: {target}) {{\n  {statement}\n}}\n"
    optimized = sair("opt", "-", *PASSES, *AVX512, input=kernel).stdout
    assert "vector.masked" in optimized
    assert not any(op in optimized for op in ("memref.load", "memref.store", "vector.gather", "vector.scatter"))


def test_the_edge_of_a_product_is_one_register_wide() -> None:
    kernel = "def main(A: f32[m, d], B: f32[d, n], C: f32[m, n]) {\n  C[i, j] = sum[k](A[i, k] * B[k, j])\n}\n"
    optimized = sair("opt", "-", *PASSES, *AVX512, "--threads=1", input=kernel).stdout
    assert "vector<32xf32>" in optimized
    assert set(re.findall(r"create_mask .* : (.*)", optimized)) == {"vector<16xi1>"}


@pytest.mark.parametrize("read", ["X[max(i - 1, 0)]", "X[(i + 1) % n]", "X[i == 0 ? n - 1 : i - 1]", "X[i - 1] else 0"])
def test_the_interior_of_a_stencil_has_plain_loads(read: str) -> None:
    kernel = f"def main(X: f32[n], Y: f32[n]) {{\n  Y[i] = {read}\n}}\n"
    optimized = sair("opt", "-", *PASSES, *AVX512, "--threads=1", input=kernel).stdout
    assert re.search(r"= vector.load %X.*\n *vector.store", re.sub(r".* : index\n", "", optimized))


def test_only_a_transposed_operand_is_prefetched() -> None:
    kernel = (
        "def main(A: f32[400, 400], B: f32[400, 64], C: f32[400, 64]) {{\n  C[i, j] = sum[k](A[{}] * B[k, j])\n}}\n"
    )
    assert "memref.prefetch %A" in sair("opt", "-", *PASSES, *AVX512, input=kernel.format("k, i")).stdout
    assert "memref.prefetch" not in sair("opt", "-", *PASSES, *AVX512, input=kernel.format("i, k")).stdout


@pytest.mark.parametrize("rows", [2048, 2056], ids=["aligned", "misaligned"])
def test_a_large_transpose_streams_only_aligned_rows(rows: int, tmp_path: Path) -> None:
    """A nontemporal store to a misaligned address would fault."""
    program = tmp_path / "transpose.ix"
    program.write_text("def main(A: f32[m, n], B: f32[n, m]) {\n  B[j, i] = A[i, j]\n}\n")
    assert "nontemporal" in sair("opt", program, *PASSES, *AVX512).stdout
    assert "nontemporal" not in sair("opt", program, *PASSES, *AVX2).stdout
    a = np.arange(rows * 2048, dtype=np.float32).reshape(rows, 2048)
    np.save(tmp_path / "a.npy", a)
    sair("run", program, f"A={tmp_path / 'a.npy'}", f"B=zeros:2048x{rows}", "--out", tmp_path / "out.npz")
    assert np.array_equal(np.load(tmp_path / "out.npz")["B"], a.T)


def test_nothing_over_all_pairs_reaches_memory() -> None:
    kernel = """def main(X: f32[n, 3], F: f32[n, 3]) {
      d[i, j, c] = X[j, c] - X[i, c]
      r2[i, j] = sum[c](d[i, j, c] * d[i, j, c]) + 1
      F[i, c] = sum[j](d[i, j, c] * exp(-r2[i, j]))
    }"""
    scheduled = sair("opt", "-", "--sair-auto-schedule", "--convert-sair-to-loop", *AVX2, input=kernel).stdout
    assert "memref.alloc(" not in scheduled
    assert scheduled.count("math.exp") == 1


def test_a_row_that_is_rolled_by_any_amount_is_read_in_whole_vectors() -> None:
    kernel = "def main(By: index[m], X: f32[m, n], Y: f32[m, n]) {\n  Y[i, j] = X[i, mod(j - By[i], n)]\n}"
    code = sair("opt", "-", *PASSES, *AVX2, input=kernel).stdout
    assert "vector.load %X" in code
    assert not re.search(r"remsi.*vector<", code)
