// Iterations that are wrongly marked as independent: each one writes a few lanes of the next one's row.
func.func @planted(%A: memref<?x?xf32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  %c16 = arith.constant 16 : index
  %ones = arith.constant dense<1.0> : vector<16xf32>
  %few = vector.create_mask %c3 : vector<16xi1>
  %m = memref.dim %A, %c0 : memref<?x?xf32>
  %n = memref.dim %A, %c1 : memref<?x?xf32>
  scf.parallel (%i) = (%c1) to (%m) step (%c1) {
    %before = arith.subi %i, %c1 : index
    scf.for %j = %c0 to %n step %c1 {
      %first = arith.remui %j, %c16 : index
      vector.store %ones, %A[%before, %first] : memref<?x?xf32>, vector<16xf32>
    }
    vector.maskedstore %A[%i, %c0], %few, %ones : memref<?x?xf32>, vector<16xi1>, vector<16xf32>
  }
  return
}
