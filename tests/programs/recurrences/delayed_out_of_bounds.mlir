// Loops inside an unrolled loop keep their own bounds checks. Only the delayed part of this update leaves the array.
// run: A=random:100x60 n=100
// fails: out of bounds
func.func @main(%A: memref<?x?xf64>, %n: index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %steps = arith.constant 48 : index
  scf.for %t = %c0 to %n step %n {
    scf.for %k = %c0 to %steps step %c1 {
      %next = arith.addi %k, %c1 : index
      scf.for %i = %next to %n step %c1 {
        scf.for %j = %next to %i step %c1 {
          %factor = memref.load %A[%i, %k] : memref<?x?xf64>
          %old = memref.load %A[%i, %j] : memref<?x?xf64>
          %new = arith.subf %old, %factor : f64
          memref.store %new, %A[%i, %j] : memref<?x?xf64>
        }
      }
    }
  } {sair.unroll = 2}
  return
}
