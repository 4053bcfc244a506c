// The rows of each output share elements, which no type shows. Tiles would reorder the updates.
// check: --entry by_size n=40 x=random:40x40 y=zeros
// check: --entry by_stride step=3 x=random y=zeros
// check: --entry in_callee x=random y=zeros
!rows = memref<40x40xi32, strided<[?, 1]>>
func.func @by_size(%n: index, %x: memref<?x?xi32>, %y: memref<1600xi32>) {
  %rows = memref.reinterpret_cast %y to offset: [0], sizes: [%n, %n], strides: [5, 1]
    : memref<1600xi32> to memref<?x?xi32, strided<[5, 1]>>
  linalg.transpose ins(%x : memref<?x?xi32>) outs(%rows : memref<?x?xi32, strided<[5, 1]>>) permutation = [1, 0]
  return
}
func.func @by_stride(%step: index, %x: memref<40x40xi32>, %y: memref<1600xi32>) {
  %rows = memref.reinterpret_cast %y to offset: [0], sizes: [40, 40], strides: [%step, 1] : memref<1600xi32> to !rows
  linalg.matmul ins(%x, %x : memref<40x40xi32>, memref<40x40xi32>) outs(%rows : !rows)
  return
}
func.func private @square(%x: memref<40x40xi32>, %rows: !rows) {
  linalg.matmul ins(%x, %x : memref<40x40xi32>, memref<40x40xi32>) outs(%rows : !rows)
  return
}
func.func private @pass_on(%x: memref<40x40xi32>, %rows: !rows) {
  call @square(%x, %rows) : (memref<40x40xi32>, !rows) -> ()
  return
}
func.func @in_callee(%x: memref<40x40xi32>, %y: memref<1600xi32>) {
  %step = arith.constant 3 : index
  %rows = memref.reinterpret_cast %y to offset: [0], sizes: [40, 40], strides: [%step, 1] : memref<1600xi32> to !rows
  call @pass_on(%x, %rows) : (memref<40x40xi32>, !rows) -> ()
  return
}
