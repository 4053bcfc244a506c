// A product whose accumulators are a tile on the stack: full tiles, and edges in either dimension or both.
// check: A=random:8x5 B=random:5x32 C=zeros:8x32
// check: A=random:9x5 B=random:5x37 C=zeros:9x37
// check: A=random:1x7 B=random:7x3 C=zeros:1x3
// check: A=random:6x0 B=random:0x20 C=random:6x20
func.func @main(%A: memref<?x?xf32>, %B: memref<?x?xf32>, %C: memref<?x?xf32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c4 = arith.constant 4 : index
  %c16 = arith.constant 16 : index
  %zero = arith.constant 0.0 : f32
  %m = memref.dim %C, %c0 : memref<?x?xf32>
  %n = memref.dim %C, %c1 : memref<?x?xf32>
  %depth = memref.dim %A, %c1 : memref<?x?xf32>
  scf.for %top = %c0 to %m step %c4 {
    %below = arith.subi %m, %top : index
    %rows = arith.minsi %below, %c4 : index
    scf.for %left = %c0 to %n step %c16 {
      %right = arith.subi %n, %left : index
      %lanes = arith.minsi %right, %c16 : index
      %sums = memref.alloca() : memref<4x16xf32>
      scf.for %i = %c0 to %rows step %c1 {
        scf.for %j = %c0 to %lanes step %c1 {
          memref.store %zero, %sums[%i, %j] : memref<4x16xf32>
        } {sair.vectorize = 16}
      } {sair.unroll = 4}
      scf.for %k = %c0 to %depth step %c1 {
        scf.for %i = %c0 to %rows step %c1 {
          scf.for %j = %c0 to %lanes step %c1 {
            %row = arith.addi %top, %i : index
            %column = arith.addi %left, %j : index
            %a = memref.load %A[%row, %k] : memref<?x?xf32>
            %b = memref.load %B[%k, %column] : memref<?x?xf32>
            %sum = memref.load %sums[%i, %j] : memref<4x16xf32>
            %next = math.fma %a, %b, %sum : f32
            memref.store %next, %sums[%i, %j] : memref<4x16xf32>
          } {sair.vectorize = 16}
        } {sair.unroll = 4}
      }
      scf.for %i = %c0 to %rows step %c1 {
        scf.for %j = %c0 to %lanes step %c1 {
          %row = arith.addi %top, %i : index
          %column = arith.addi %left, %j : index
          %sum = memref.load %sums[%i, %j] : memref<4x16xf32>
          memref.store %sum, %C[%row, %column] : memref<?x?xf32>
        } {sair.vectorize = 16}
      } {sair.unroll = 4}
    }
  }
  func.return
}
