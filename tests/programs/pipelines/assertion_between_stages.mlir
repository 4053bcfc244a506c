// The assertion reads what the first statement writes. It is made even though the second statement has no rows.
// run: X=random:1000x1000:1..2 Y=zeros:1000x1000 Z=zeros:1000x1000 Rows=zeros:1
// fails: the corner is not negative
!grid = memref<1000x1000xf32>
func.func @main(%X: !grid, %Y: !grid, %Z: !grid, %Rows: memref<1xindex>) {
  %zero = arith.constant 0.0 : f32
  %rows = affine.load %Rows[0] : memref<1xindex>
  linalg.abs ins(%X : !grid) outs(%Y : !grid)
  %corner = affine.load %Y[0, 3] : !grid
  %is_negative = arith.cmpf olt, %corner, %zero : f32
  cf.assert %is_negative, "the corner is not negative"
  affine.for %i = 0 to %rows {
    affine.for %j = 0 to 1000 {
      %y = affine.load %Y[%i, %j] : !grid
      %square = arith.mulf %y, %y : f32
      affine.store %square, %Z[%i, %j] : !grid
    }
  }
  return
}
