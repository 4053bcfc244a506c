// Counts the points of rows 1, 3 and 5 that lie on the diagonal or up to two to its left, but not in column 0.
// run: n=6
// prints: = 7
func.func @main(%n: index) -> i32 {
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %marks = memref.alloca() : memref<8x8xi32>
  affine.parallel (%i, %j) = (0, 0) to (8, 8) {
    affine.store %zero, %marks[%i, %j] : memref<8x8xi32>
  }
  affine.parallel (%i) = (1) to (min(8, symbol(%n))) step (2) {
    affine.parallel (%j) = (max(1, %i - 2)) to (%i + 1) {
      affine.store %one, %marks[%i, %j] : memref<8x8xi32>
      affine.yield
    }
  }
  %count = affine.for %k = 0 to 64 iter_args(%sum = %zero) -> i32 {
    %mark = affine.load %marks[%k floordiv 8, %k mod 8] : memref<8x8xi32>
    %next = arith.addi %sum, %mark : i32
    affine.yield %next : i32
  }
  return %count : i32
}
