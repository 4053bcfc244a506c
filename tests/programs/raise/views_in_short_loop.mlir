// Each trip of a short loop takes another view, so that the trips' own subscripts all name one element.
// check: X=random:40:1..9 Y=zeros:8
func.func @main(%X: memref<40xi32>, %Y: memref<8xi32>) {
  %big = arith.constant 1000 : i32
  affine.for %c = 0 to 3 {
    %offset = affine.apply affine_map<(c) -> (2 - c)>(%c)
    %view = memref.subview %Y[%offset] [3] [1] : memref<8xi32> to memref<3xi32, strided<[1], offset: ?>>
    %old = affine.load %view[%c] : memref<3xi32, strided<[1], offset: ?>>
    %total = affine.for %j = 0 to 40 iter_args(%sum = %old) -> i32 {
      %x = affine.load %X[%j] : memref<40xi32>
      %term = arith.divsi %big, %x : i32
      %next = arith.addi %sum, %term : i32
      affine.yield %next : i32
    }
    affine.store %total, %view[%c] : memref<3xi32, strided<[1], offset: ?>>
  }
  return
}
