// An assertion holds beside a tile without lanes, too.
// run: n=3 rows=8 limit=5 X=random:8x64
// fails: row past the limit
func.func @main(%n: index, %rows: index, %limit: index, %X: memref<?x?xf32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c64 = arith.constant 64 : index
  scf.for %i = %c0 to %rows step %c1 {
    %ok = arith.cmpi slt, %i, %limit : index
    cf.assert %ok, "row past the limit"
    %rest = arith.subi %n, %i : index
    %count = arith.minsi %rest, %c64 : index
    scf.for %l = %c0 to %count step %c1 {
      %x = memref.load %X[%i, %l] : memref<?x?xf32>
      %y = arith.addf %x, %x : f32
      memref.store %y, %X[%i, %l] : memref<?x?xf32>
    } {sair.vectorize = 64}
  }
  func.return
}
