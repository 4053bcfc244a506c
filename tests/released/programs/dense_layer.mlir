// Linalg on tensors, with a result: max(X W + bias, 0).
func.func @dense_layer(%X: tensor<?x12xf32>, %W: tensor<12x10xf32>, %bias: tensor<10xf32>) -> tensor<?x10xf32> {
  %c0 = arith.constant 0 : index
  %zero = arith.constant 0.0 : f32
  %rows = tensor.dim %X, %c0 : tensor<?x12xf32>
  %empty = tensor.empty(%rows) : tensor<?x10xf32>
  %start = linalg.broadcast ins(%bias : tensor<10xf32>) outs(%empty : tensor<?x10xf32>) dimensions = [0]
  %sum = linalg.matmul ins(%X, %W : tensor<?x12xf32>, tensor<12x10xf32>) outs(%start : tensor<?x10xf32>) -> tensor<?x10xf32>
  %Y = linalg.map ins(%sum : tensor<?x10xf32>) outs(%empty : tensor<?x10xf32>) (%x: f32) {
    %y = arith.maximumf %x, %zero : f32
    linalg.yield %y : f32
  }
  return %Y : tensor<?x10xf32>
}
