"""Strided accesses become shuffles, and divisions multiplications, without changing the results."""

from pathlib import Path

import numpy as np
import pytest
from harness import sair

AVX512 = ["--target", "x86_64-linux-gnu", "--cpu", "znver4"]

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

DIVISION = """
func.func @main(%X: memref<?x{T}>, %D: memref<?x{T}>, %Q: memref<?x?x{T}>) {{
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %n = memref.dim %X, %c0 : memref<?x{T}>
  scf.for %i = %c0 to %n step %c1 {{
    %d = memref.load %D[%i] : memref<?x{T}>
    scf.for %j = %c0 to %n step %c1 {{
      %x = memref.load %X[%j] : memref<?x{T}>
      %q = arith.divf %x, %d : {T}
      memref.store %q, %Q[%i, %j] : memref<?x?x{T}>
    }} {{sair.vectorize = 8}}
  }}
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


@pytest.mark.parametrize(("element", "dtype"), [("f32", np.float32), ("f64", np.float64)])
def test_a_reciprocal_serves_extreme_divisors(element: str, dtype: type[np.floating], tmp_path: Path) -> None:
    info = np.finfo(dtype)
    powers = np.ldexp(1.37, np.arange(info.minexp - info.nmant, info.maxexp, info.maxexp // 32))
    sizes = np.concatenate([powers, [0, info.smallest_subnormal, info.tiny, info.max / 2, np.inf, np.nan]], dtype=dtype)
    values = np.concatenate([sizes, -sizes])
    program, inputs, outputs = tmp_path / "divide.mlir", tmp_path / "in.npz", tmp_path / "out.npz"
    program.write_text(DIVISION.format(T=element))
    assert "arith.mulf" in sair("opt", program, "--sair-optimize-loops").stdout
    with np.errstate(all="ignore"):
        expected = values / values[:, None]
    np.savez(inputs, X=values, D=values, Q=np.zeros_like(expected))
    sair("run", program, "--inputs", inputs, "--out", outputs)
    np.testing.assert_allclose(np.load(outputs)["Q"], expected, rtol=2 * info.eps, atol=info.smallest_subnormal)


@pytest.mark.parametrize("rows", [2048, 2056], ids=["aligned", "misaligned"])
def test_a_large_transpose_streams_only_aligned_rows(rows: int, tmp_path: Path) -> None:
    """A nontemporal store to a misaligned address would fault."""
    program = tmp_path / "transpose.ix"
    program.write_text("def main(A: f32[m, n], B: f32[n, m]) {\n  B[j, i] = A[i, j]\n}\n")
    passes = ["--sair-auto-schedule", "--convert-sair-to-loop", "--sair-optimize-loops"]
    assert "nontemporal" in sair("opt", program, *passes, *AVX512).stdout
    a = np.arange(rows * 2048, dtype=np.float32).reshape(rows, 2048)
    np.save(tmp_path / "a.npy", a)
    sair("run", program, f"A={tmp_path / 'a.npy'}", f"B=zeros:2048x{rows}", "--out", tmp_path / "out.npz")
    assert np.array_equal(np.load(tmp_path / "out.npz")["B"], a.T)
