// An element stays in memory if another name may reach it: a view of the same array, or an argument passed twice.
// check: --entry through_a_view A=random:8
// check: --entry through_a_call A=random:8
// check: --entry in_an_empty_loop A=random:0 n=0
func.func private @add_all(%Sum: memref<?xf32>, %X: memref<?xf32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %n = memref.dim %X, %c0 : memref<?xf32>
  scf.for %i = %c0 to %n step %c1 {
    %sum = memref.load %Sum[%c1] : memref<?xf32>
    %x = memref.load %X[%i] : memref<?xf32>
    %next = arith.addf %sum, %x : f32
    memref.store %next, %Sum[%c1] : memref<?xf32>
  } {sair.unroll = 2}
  func.return
}

func.func @through_a_call(%A: memref<?xf32>) {
  func.call @add_all(%A, %A) : (memref<?xf32>, memref<?xf32>) -> ()
  func.return
}

func.func @through_a_view(%A: memref<8xf32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c8 = arith.constant 8 : index
  %Rest = memref.subview %A[3] [5] [1] : memref<8xf32> to memref<5xf32, strided<[1], offset: 3>>
  scf.for %i = %c0 to %c8 step %c1 {
    %sum = memref.load %Rest[%c0] : memref<5xf32, strided<[1], offset: 3>>
    %x = memref.load %A[%i] : memref<8xf32>
    %next = arith.addf %sum, %x : f32
    memref.store %next, %Rest[%c0] : memref<5xf32, strided<[1], offset: 3>>
  }
  func.return
}

// The fixed address is far outside the array, which is fine as long as the loop does not run.
func.func @in_an_empty_loop(%A: memref<?xf32>, %n: index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %far = arith.constant 1099511627776 : index
  scf.for %i = %c0 to %n step %c1 {
    %x = memref.load %A[%far] : memref<?xf32>
    %twice = arith.addf %x, %x : f32
    memref.store %twice, %A[%far] : memref<?xf32>
  }
  func.return
}
