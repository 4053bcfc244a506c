// A load between two statements reads what the second one has written in the step before.
// check: A=random:100:1..9 B=zeros:100
func.func @main(%A: memref<100xi32>, %B: memref<100xi32>) -> i32 {
  %c0 = arith.constant 0 : index
  %zero = arith.constant 0 : i32
  %T = memref.alloc() : memref<100xi32>
  %total = affine.for %t = 0 to 5 iter_args(%sum = %zero) -> i32 {
    affine.for %i = 0 to 100 {
      %a = affine.load %A[%i] : memref<100xi32>
      %b = affine.load %B[%i] : memref<100xi32>
      %c = arith.addi %a, %b : i32
      affine.store %c, %B[%i] : memref<100xi32>
    }
    %last = affine.load %T[7] : memref<100xi32>
    %is_first = arith.cmpi eq, %t, %c0 : index
    %term = arith.select %is_first, %zero, %last : i32
    affine.for %i = 0 to 100 {
      %b = affine.load %B[%i] : memref<100xi32>
      %c = arith.addi %b, %term : i32
      affine.store %c, %T[%i] : memref<100xi32>
    }
    %next = arith.addi %sum, %term : i32
    affine.yield %next : i32
  }
  memref.dealloc %T : memref<100xi32>
  return %total : i32
}
