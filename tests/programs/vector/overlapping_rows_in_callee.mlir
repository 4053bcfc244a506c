// A callee writes a view whose rows overlap, so the later row must win, in a partial tile too.
// check: n=40 X=random:4x64 Y=zeros
func.func private @add(%n: index, %rows: index, %X: memref<?x?xi32>, %V: memref<?x?xi32, strided<[5, 1]>>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c64 = arith.constant 64 : index
  scf.for %t = %c0 to %n step %c64 {
    %rest = arith.subi %n, %t : index
    %count = arith.minsi %rest, %c64 : index
    %c4 = arith.constant 4 : index
    scf.for %i = %c0 to %c4 step %c1 {
      scf.for %l = %c0 to %count step %c1 {
        %j = arith.addi %t, %l : index
        %x = memref.load %X[%i, %j] : memref<?x?xi32>
        memref.store %x, %V[%i, %j] : memref<?x?xi32, strided<[5, 1]>>
      } {sair.vectorize = 64}
    } {sair.unroll = 4}
  }
  func.return
}
func.func @main(%n: index, %X: memref<?x?xi32>, %Y: memref<200xi32>) {
  %c4 = arith.constant 4 : index
  %V = memref.reinterpret_cast %Y to offset: [0], sizes: [%c4, %n], strides: [5, 1] : memref<200xi32> to memref<?x?xi32, strided<[5, 1]>>
  func.call @add(%n, %c4, %X, %V) : (index, index, memref<?x?xi32>, memref<?x?xi32, strided<[5, 1]>>) -> ()
  func.return
}
