// The assertion of each row of a sweep is made even if the rows have no points.
// run: A=random:100x100 n=0 limit=50
// fails: the row is too far down
func.func @main(%A: memref<100x100xf64>, %n: index, %limit: f64) {
  affine.for %i = 1 to 100 {
    %row = arith.index_cast %i : index to i32
    %depth = arith.sitofp %row : i32 to f64
    %is_near = arith.cmpf olt, %depth, %limit : f64
    cf.assert %is_near, "the row is too far down"
    affine.for %j = 1 to %n {
      %above = affine.load %A[%i - 1, %j] : memref<100x100xf64>
      %left = affine.load %A[%i, %j - 1] : memref<100x100xf64>
      %ratio = arith.divf %above, %left : f64
      affine.store %ratio, %A[%i, %j] : memref<100x100xf64>
    }
  }
  return
}
