// An array whose type has no rank can still be asked for it, and for its sizes.
// run: --entry tensor x=zeros:3x5 back=1
// prints: = 5
// run: --entry tensor x=zeros:3x5 back=3
// fails: dimension -1
// run: --entry memref x=zeros:2x2x2
// prints: = 3
func.func private @size_from_end(%x: tensor<*xf32>, %back: index) -> index {
  %rank = tensor.rank %x : tensor<*xf32>
  %dim = index.sub %rank, %back
  %size = tensor.dim %x, %dim : tensor<*xf32>
  return %size : index
}
func.func @tensor(%x: tensor<?x?xf32>, %back: index) -> index {
  %rank = tensor.rank %x : tensor<?x?xf32>
  %is_too_far = index.cmp slt(%rank, %back)
  %unranked = tensor.cast %x : tensor<?x?xf32> to tensor<*xf32>
  %size = func.call @size_from_end(%unranked, %back) : (tensor<*xf32>, index) -> index
  %result = arith.select %is_too_far, %rank, %size : index
  return %result : index
}
func.func @memref(%x: memref<?x?x?xf32>) -> index {
  %unranked = memref.cast %x : memref<?x?x?xf32> to memref<*xf32>
  %rank = memref.rank %unranked : memref<*xf32>
  return %rank : index
}
