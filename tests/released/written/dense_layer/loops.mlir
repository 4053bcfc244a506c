module {
  func.func @dense_layer(%X: memref<?x12xf32> {sair.tensor}, %W: memref<12x10xf32> {sair.tensor}, %bias: memref<10xf32> {sair.tensor}) -> (memref<?x10xf32> {sair.tensor}) {
    %0 = arith.constant 0 : index
    %1 = memref.dim %X, %0 : memref<?x12xf32>
    %empty = memref.alloc(%1) {alignment = 64} : memref<?x10xf32>
    %2 = arith.constant 10 : index
    %3 = arith.constant 1 : index
    %4 = arith.constant 12 : index
    %5 = arith.constant 6 : index
    %6 = arith.ceildivsi %1, %5 : index
    %zero = arith.constant 0.0 : f32
    scf.parallel (%arg0) = (%0) to (%6) step (%3) {
      %7 = arith.muli %arg0, %5 : index
      %8 = memref.alloca() {alignment = 64} : memref<6x10xf32>
      %9 = arith.subi %1, %7 : index
      %10 = arith.minsi %9, %5 : index
      scf.for %arg1 = %0 to %10 step %3 {
        scf.for %arg2 = %0 to %2 step %3 {
          %11 = memref.load %bias[%arg2] : memref<10xf32>
          memref.store %11, %8[%arg1, %arg2] : memref<6x10xf32>
        } {sair.vectorize = 16}
      } {sair.unroll = 6}
      scf.for %arg1 = %0 to %4 step %3 {
        scf.for %arg2 = %0 to %10 step %3 {
          %11 = arith.addi %7, %arg2 : index
          scf.for %arg3 = %0 to %2 step %3 {
            %12 = memref.load %8[%arg2, %arg3] : memref<6x10xf32>
            %13 = memref.load %X[%11, %arg1] : memref<?x12xf32>
            %14 = memref.load %W[%arg1, %arg3] : memref<12x10xf32>
            %15 = arith.mulf %13, %14 : f32
            %16 = arith.addf %12, %15 : f32
            memref.store %16, %8[%arg2, %arg3] : memref<6x10xf32>
          } {sair.vectorize = 16}
        } {sair.unroll = 6}
      }
      scf.for %arg1 = %0 to %10 step %3 {
        %11 = arith.addi %7, %arg1 : index
        scf.for %arg2 = %0 to %2 step %3 {
          %12 = memref.load %8[%arg1, %arg2] : memref<6x10xf32>
          %y = arith.maximumf %12, %zero : f32
          memref.store %y, %empty[%11, %arg2] : memref<?x10xf32>
        } {sair.vectorize = 16}
      } {sair.unroll = 6}
    }
    func.return %empty : memref<?x10xf32>
  }
}
