// These views are the same in every iteration, but must not be checked if there is none.
// check: Y=random:3 n=0 rows=5
// check: Y=random:3 n=0 rows=5 --no-check-bounds
// check: Y=random:8 n=2 rows=2
func.func @main(%Y: memref<?xi32>, %n: index, %rows: index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  scf.for %i = %c0 to %n step %c1 {
    %fixed = memref.cast %Y : memref<?xi32> to memref<8xi32>
    %square = memref.expand_shape %Y [[0, 1]] output_shape [%rows, 4] : memref<?xi32> into memref<?x4xi32>
    %half = memref.subview %Y[4] [4] [1] : memref<?xi32> to memref<4xi32, strided<[1], offset: 4>>
    %x = memref.load %half[%i] : memref<4xi32, strided<[1], offset: 4>>
    memref.store %x, %fixed[%i] : memref<8xi32>
    memref.store %x, %square[%i, %c1] : memref<?x4xi32>
  }
  return
}
