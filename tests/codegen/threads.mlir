func.func private @omp_get_thread_num() -> i32

// Adds 1 + the thread's number to each cell. An iteration's work grows with %depth.
func.func @blocks(%A: memref<?x?xi32>, %depth: index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %one = arith.constant 1 : i32
  %m = memref.dim %A, %c0 : memref<?x?xi32>
  %n = memref.dim %A, %c1 : memref<?x?xi32>
  scf.parallel (%i, %j) = (%c0, %c0) to (%m, %n) step (%c1, %c1) {
    %thread = scf.for %k = %c0 to %depth step %c1 iter_args(%last = %one) -> i32 {
      %number = func.call @omp_get_thread_num() : () -> i32
      scf.yield %number : i32
    }
    %old = memref.load %A[%i, %j] : memref<?x?xi32>
    %counted = arith.addi %old, %one : i32
    %new = arith.addi %counted, %thread : i32
    memref.store %new, %A[%i, %j] : memref<?x?xi32>
  }
  return
}

func.func @turns(%A: memref<?xi32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %n = memref.dim %A, %c0 : memref<?xi32>
  scf.parallel (%i) = (%c0) to (%n) step (%c1) {
    scf.parallel (%j) = (%c0) to (%i) step (%c1) {
      %thread = func.call @omp_get_thread_num() : () -> i32
      memref.store %thread, %A[%i] : memref<?xi32>
    }
  } {sair.uneven}
  return
}
