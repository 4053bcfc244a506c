// A time loop of two stencils, scheduled by hand as a pipeline that runs four steps in each pass over the rows.
func.func @main(%steps: index, %A: memref<?x64xf32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c64 = arith.constant 64 : index
  %m = memref.dim %A, %c0 : memref<?x64xf32>
  %last = arith.subi %m, %c1 : index
  scf.for %t = %c0 to %steps step %c1 {
    %Sum = memref.alloc(%m) {sair.window = array<i64: 2, 0>} : memref<?x64xf32>
    scf.for %y = %c1 to %last step %c1 {
      %up = arith.subi %y, %c1 : index
      %down = arith.addi %y, %c1 : index
      scf.for %x = %c0 to %c64 step %c1 {
        %a = memref.load %A[%up, %x] : memref<?x64xf32>
        %b = memref.load %A[%down, %x] : memref<?x64xf32>
        %sum = arith.addf %a, %b : f32
        memref.store %sum, %Sum[%y, %x] : memref<?x64xf32>
      }
    } {sair.pipeline = {name = "rows", ahead = 1, steps = 4, skew = 2, parallel}}
    scf.for %y = %c1 to %last step %c1 {
      scf.for %x = %c0 to %c64 step %c1 {
        %sum = memref.load %Sum[%y, %x] : memref<?x64xf32>
        memref.store %sum, %A[%y, %x] : memref<?x64xf32>
      }
    } {sair.pipeline = {name = "rows", steps = 4, skew = 2, parallel}}
    memref.dealloc %Sum : memref<?x64xf32>
  }
  func.return
}
