// A layer as PyTorch exports it: transposed weights, a shared empty tensor, a bias and a ReLU.
// check: x=random:13x20 w=random b=random
// run: x=zeros:13x19 w=zeros b=zeros
// fails: 19
// fails: 20
#all = affine_map<(i, j) -> (i, j)>
#row = affine_map<(i, j) -> (j)>
func.func @main(%x: tensor<?x?xf32>, %w: tensor<33x20xf32>, %b: tensor<33xf32>) -> tensor<?x33xf32> {
  %c0 = arith.constant 0 : index
  %zero = arith.constant 0.0 : f32
  %m = tensor.dim %x, %c0 : tensor<?x?xf32>
  %empty = tensor.empty(%m) : tensor<?x33xf32>
  %zeros = linalg.fill ins(%zero : f32) outs(%empty : tensor<?x33xf32>) -> tensor<?x33xf32>
  %tall = tensor.empty() : tensor<20x33xf32>
  %wt = linalg.transpose ins(%w : tensor<33x20xf32>) outs(%tall : tensor<20x33xf32>) permutation = [1, 0]
  %y = linalg.matmul ins(%x, %wt : tensor<?x?xf32>, tensor<20x33xf32>) outs(%zeros : tensor<?x33xf32>) -> tensor<?x33xf32>
  %biased = linalg.elementwise kind=#linalg.elementwise_kind<add> indexing_maps = [#all, #row, #all]
      ins(%y, %b : tensor<?x33xf32>, tensor<33xf32>) outs(%empty : tensor<?x33xf32>) -> tensor<?x33xf32>
  %relu = arith.maximumf %biased, %zeros : tensor<?x33xf32>
  return %relu : tensor<?x33xf32>
}
