// The rows of the view overlap, so the order in which its columns are written shows.
// check: X=random Y=zeros
func.func @main(%X: memref<8x8xf32>, %Y: memref<64xf32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c8 = arith.constant 8 : index
  %rows = memref.reinterpret_cast %Y to offset: [0], sizes: [8, 8], strides: [5, 1]
    : memref<64xf32> to memref<8x8xf32, strided<[5, 1]>>
  scf.for %j = %c0 to %c8 step %c1 {
    scf.for %i = %c0 to %c8 step %c1 {
      %x = memref.load %X[%j, %i] : memref<8x8xf32>
      memref.store %x, %rows[%i, %j] : memref<8x8xf32, strided<[5, 1]>>
    } {sair.vectorize = 8}
  } {sair.unroll = 8}
  func.return
}
