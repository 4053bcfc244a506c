module {
  func.func @softmax(%X: memref<?x?xf32>, %Y: memref<?x?xf32>) {
    %0 = arith.constant 0 : index
    %m = memref.dim %X, %0 : memref<?x?xf32>
    %1 = arith.constant 1 : index
    %n = memref.dim %X, %1 : memref<?x?xf32>
    %2 = memref.dim %Y, %0 : memref<?x?xf32>
    %3 = arith.cmpi eq, %2, %m : index
    cf.assert %3, "Y has {0} rows, but m is {1}, from X"
    %4 = memref.dim %Y, %1 : memref<?x?xf32>
    %5 = arith.cmpi eq, %4, %n : index
    cf.assert %5, "Y has {0} columns, but n is {1}, from X"
    %6 = arith.constant 0xFF800000 : f32
    %7 = arith.constant 0.0 : f32
    %8 = arith.cmpi ne, %m, %0 : index
    %9 = arith.cmpi ne, %n, %0 : index
    %10 = arith.andi %8, %9 : i1
    scf.if %10 {
      %13 = arith.cmpi sle, %m, %2 : index
      cf.assert %13, "argument 'Y' is too small: dimension 0 has size {1}, but the program needs {0}"
      %14 = arith.cmpi sle, %n, %4 : index
      cf.assert %14, "argument 'Y' is too small: dimension 1 has size {1}, but the program needs {0}"
    }
    %11 = arith.constant 32 : index
    %12 = arith.constant -0.0 : f32
    scf.if %9 {
      scf.parallel (%arg0) = (%0) to (%m) step (%1) {
        %13 = memref.alloc(%n) {alignment = 64} : memref<?xf32>
        %14 = memref.alloca() {alignment = 64} : memref<32xf32>
        scf.for %arg1 = %0 to %11 step %1 {
          memref.store %6, %14[%arg1] : memref<32xf32>
        } {sair.vectorize = 32}
        scf.for %arg1 = %0 to %n step %11 {
          %20 = arith.subi %n, %arg1 : index
          %21 = arith.minsi %20, %11 : index
          scf.for %arg2 = %0 to %21 step %1 {
            %22 = arith.addi %arg1, %arg2 : index
            %23 = memref.load %14[%arg2] : memref<32xf32>
            %24 = memref.load %X[%arg0, %22] : memref<?x?xf32>
            %25 = arith.maximumf %23, %24 : f32
            memref.store %25, %14[%arg2] : memref<32xf32>
          } {sair.vectorize = 32}
        }
        %15 = vector.load %14[%0] : memref<32xf32>, vector<32xf32>
        %16 = vector.reduction <maximumf>, %15, %6 : vector<32xf32> into f32
        %17 = memref.alloca() {alignment = 64} : memref<32xf32>
        scf.for %arg1 = %0 to %11 step %1 {
          memref.store %12, %17[%arg1] : memref<32xf32>
        } {sair.vectorize = 32}
        scf.for %arg1 = %0 to %n step %11 {
          %20 = arith.subi %n, %arg1 : index
          %21 = arith.minsi %20, %11 : index
          scf.for %arg2 = %0 to %21 step %1 {
            %22 = arith.addi %arg1, %arg2 : index
            %23 = memref.load %X[%arg0, %22] : memref<?x?xf32>
            %24 = arith.subf %23, %16 : f32
            %25 = math.exp %24 : f32
            memref.store %25, %13[%22] : memref<?xf32>
            %26 = memref.load %17[%arg2] : memref<32xf32>
            %27 = memref.load %13[%22] : memref<?xf32>
            %28 = arith.addf %26, %27 : f32
            memref.store %28, %17[%arg2] : memref<32xf32>
          } {sair.vectorize = 32}
        }
        %18 = vector.load %17[%0] : memref<32xf32>, vector<32xf32>
        %19 = vector.reduction <add>, %18, %7 : vector<32xf32> into f32
        scf.for %arg1 = %0 to %n step %1 {
          %20 = memref.load %13[%arg1] : memref<?xf32>
          %21 = arith.divf %20, %19 : f32
          memref.store %21, %Y[%arg0, %arg1] : memref<?x?xf32>
        } {sair.vectorize = 32}
        memref.dealloc %13 : memref<?xf32>
      }
    }
    func.return
  }
}
