// Different rows of this view share elements, so the loop is not independent.
// check: x=random
func.func @main(%x: memref<64xi32>) {
  %rows = memref.reinterpret_cast %x to offset: [0], sizes: [2, 40], strides: [1, 1]
    : memref<64xi32> to memref<2x40xi32, strided<[1, 1]>>
  affine.for %j = 0 to 40 {
    %above = affine.load %rows[0, %j] : memref<2x40xi32, strided<[1, 1]>>
    affine.store %above, %rows[1, %j] : memref<2x40xi32, strided<[1, 1]>>
  }
  return
}
