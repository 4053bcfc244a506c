// opt: --sair-optimize-loops --target x86_64-linux-gnu --cpu znver4
// Adjacent columns are read as rows, but not past an assertion that guards them.
func.func @main(%A: memref<2x?xf32>, %Exists: memref<2xi1>, %Y: memref<2xf32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  scf.for %j = %c0 to %c2 step %c1 {
    %exists = memref.load %Exists[%j] : memref<2xi1>
    cf.assert %exists, "no such column"
    scf.for %i = %c0 to %c2 step %c1 {
      %a = memref.load %A[%i, %j] : memref<2x?xf32>
      %y = memref.load %Y[%i] : memref<2xf32>
      %sum = arith.addf %y, %a : f32
      memref.store %sum, %Y[%i] : memref<2xf32>
    } {sair.vectorize = 2}
  } {sair.unroll = 2}
  func.return
}
