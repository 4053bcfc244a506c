// opt: --sair-optimize-loops --target x86_64-linux-gnu --cpu znver4
// The sums stay in registers across the loop over rows. Only the edge has a mask.
func.func @column_sums(%A: memref<?x?xf32>, %Sums: memref<?xf32>, %m: index, %n: index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %zero = arith.constant 0.0 : f32
  scf.for %j = %c0 to %n step %c1 {
    memref.store %zero, %Sums[%j] : memref<?xf32>
    scf.for %i = %c0 to %m step %c1 {
      %sum = memref.load %Sums[%j] : memref<?xf32>
      %a = memref.load %A[%i, %j] : memref<?x?xf32>
      %next = arith.addf %sum, %a : f32
      memref.store %next, %Sums[%j] : memref<?xf32>
    }
  } {sair.vectorize = 16}
  func.return
}
