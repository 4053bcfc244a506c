// A loop without steps never allocates its temporary, whose size is then negative.
// check: D=zeros:0x0
func.func @main(%D: memref<?x?xi32>) {
  %c0 = arith.constant 0 : index
  %n = memref.dim %D, %c0 : memref<?x?xi32>
  %m = affine.apply affine_map<()[n] -> (n - 1)>()[%n]
  affine.for %k = 0 to %n {
    %P = memref.alloc(%m) : memref<?xi32>
    affine.for %j = 0 to %m {
      %d = affine.load %D[%k, %j] : memref<?x?xi32>
      affine.store %d, %P[%j] : memref<?xi32>
    }
    affine.for %i = 0 to %n {
      affine.for %j = 0 to %m {
        %d = affine.load %D[%i, %j] : memref<?x?xi32>
        %p = affine.load %P[%j] : memref<?xi32>
        %sum = arith.addi %d, %p : i32
        affine.store %sum, %D[%i, %j] : memref<?x?xi32>
      }
    }
    memref.dealloc %P : memref<?xi32>
  }
  return
}
