// All lanes of the first tile pass their assertion before any of the second reads.
// run: n=40 bad=1000000000000 X=random:64 Y=zeros:64
// fails: index outside X
func.func @main(%n: index, %bad: index, %X: memref<?xf32>, %Y: memref<?xf32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c20 = arith.constant 20 : index
  %c64 = arith.constant 64 : index
  %size = memref.dim %X, %c0 : memref<?xf32>
  scf.for %t = %c0 to %n step %c64 {
    %rest = arith.subi %n, %t : index
    %count = arith.minsi %rest, %c64 : index
    scf.for %l = %c0 to %count step %c1 {
      %late = arith.cmpi sge, %l, %c20 : index
      %at = arith.select %late, %bad, %l : index
      %ok = arith.cmpi ult, %at, %size : index
      cf.assert %ok, "index outside X"
    } {sair.vectorize = 64}
    scf.for %l = %c0 to %count step %c1 {
      %last = arith.subi %count, %c1 : index
      %r = arith.subi %last, %l : index
      %late = arith.cmpi sge, %r, %c20 : index
      %at = arith.select %late, %bad, %r : index
      %x = memref.load %X[%at] : memref<?xf32>
      %i = arith.addi %t, %l : index
      memref.store %x, %Y[%i] : memref<?xf32>
    } {sair.vectorize = 64}
  }
  func.return
}
