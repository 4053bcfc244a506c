// The last statement reads a view whose offset comes from an array that the block writes.
// check: X=random:600x601 Y=zeros:600x600 Z=random:600x600 Shift=zeros:1
!grid = memref<?x600xf32>
!view = memref<?x600xf32, strided<[601, 1], offset: ?>>
func.func @main(%X: memref<?x601xf32>, %Y: !grid, %Z: !grid, %Shift: memref<1xindex>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %rows = memref.dim %X, %c0 : memref<?x601xf32>
  affine.for %i = 0 to %rows {
    affine.for %j = 0 to 600 {
      %z = affine.load %Z[%i, %j] : !grid
      %square = arith.mulf %z, %z : f32
      affine.store %square, %Y[%i, %j] : !grid
    }
  }
  %shift = affine.load %Shift[0] : memref<1xindex>
  %offset = arith.andi %shift, %c1 : index
  %V = memref.subview %X[0, %offset] [%rows, 600] [1, 1] : memref<?x601xf32> to !view
  linalg.add ins(%Y, %V : !grid, !view) outs(%Z : !grid)
  affine.store %c1, %Shift[0] : memref<1xindex>
  return
}
