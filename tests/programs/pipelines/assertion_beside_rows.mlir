// The weights are checked even though the statement that they share a program with has no rows.
// run: X=random:1000x1000 Y=zeros:1000x1000 Z=zeros:1000x1000 B=random:1000:1..2 Rows=zeros:1
// fails: a weight is not negative
!grid = memref<1000x1000xf32>
func.func @main(%X: !grid, %Y: !grid, %Z: !grid, %B: memref<1000xf32>, %Rows: memref<1xindex>) {
  %zero = arith.constant 0.0 : f32
  %asked = affine.load %Rows[0] : memref<1xindex>
  %most = arith.constant 1000 : index
  %rows = arith.minui %asked, %most : index
  %W = memref.alloc() : memref<1000xf32>
  affine.for %i = 0 to 1000 {
    affine.for %j = 0 to 1000 {
      %y = affine.load %X[%i, %j] : !grid
      %square = arith.mulf %y, %y : f32
      affine.store %square, %Y[%i, %j] : !grid
    }
  }
  affine.for %j = 0 to 1000 {
    %b = affine.load %B[%j] : memref<1000xf32>
    %is_negative = arith.cmpf olt, %b, %zero : f32
    cf.assert %is_negative, "a weight is not negative"
    %w = arith.negf %b : f32
    affine.store %w, %W[%j] : memref<1000xf32>
  }
  affine.for %i = 0 to %rows {
    affine.for %j = 0 to 1000 {
      %y = affine.load %Y[%i, %j] : !grid
      %w = affine.load %W[%j] : memref<1000xf32>
      %square = arith.mulf %y, %w : f32
      affine.store %square, %Z[%i, %j] : !grid
    }
  }
  memref.dealloc %W : memref<1000xf32>
  return
}
