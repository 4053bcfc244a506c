// An output whose layout names one element many times is updated in the order of the loops.
// check: --entry stride x=zeros:1 y=random:300000 stride=0
// check: --entry window x=random:80 y=random:40x40
func.func @stride(%x: memref<?xi32>, %y: memref<300000xi32>, %stride: index) {
  %v = memref.subview %x[0] [300000] [%stride] : memref<?xi32> to memref<300000xi32, strided<[?]>>
  linalg.add ins(%v, %y : memref<300000xi32, strided<[?]>>, memref<300000xi32>)
      outs(%v : memref<300000xi32, strided<[?]>>)
  return
}
func.func @window(%x: memref<80xi32>, %y: memref<40x40xi32>) {
  %v = memref.reinterpret_cast %x to offset: [0], sizes: [40, 40], strides: [1, 1]
      : memref<80xi32> to memref<40x40xi32, strided<[1, 1]>>
  linalg.transpose ins(%y : memref<40x40xi32>) outs(%v : memref<40x40xi32, strided<[1, 1]>>) permutation = [1, 0]
  return
}
