// Reductions that keep a dimension of size 1, by a constant index and by a reshape.
// check: x=random:5x37
#all = affine_map<(i, j) -> (i, j)>
#kept = affine_map<(i, j) -> (i, 0)>
func.func @main(%x: tensor<?x37xf32>) -> tensor<?x37xf32> {
  %c0 = arith.constant 0 : index
  %zero = arith.constant 0.0 : f32
  %m = tensor.dim %x, %c0 : tensor<?x37xf32>
  %column = tensor.splat %zero[%m] : tensor<?x1xf32>
  %sum = linalg.generic {indexing_maps = [#all, #kept], iterator_types = ["parallel", "reduction"]}
      ins(%x : tensor<?x37xf32>) outs(%column : tensor<?x1xf32>) {
  ^bb0(%element: f32, %partial: f32):
    %next = arith.addf %partial, %element : f32
    linalg.yield %next : f32
  } -> tensor<?x1xf32>
  %zeros = tensor.splat %zero[%m] : tensor<?xf32>
  %max = linalg.reduce { arith.maximumf } ins(%x : tensor<?x37xf32>) outs(%zeros : tensor<?xf32>) dimensions = [1]
  %wide = tensor.expand_shape %max [[0, 1]] output_shape [%m, 1] : tensor<?xf32> into tensor<?x1xf32>
  %y = linalg.generic {indexing_maps = [#kept, #kept, #all], iterator_types = ["parallel", "parallel"]}
      ins(%sum, %wide : tensor<?x1xf32>, tensor<?x1xf32>) outs(%x : tensor<?x37xf32>) {
  ^bb0(%s: f32, %greatest: f32, %element: f32):
    %next = math.fma %element, %greatest, %s : f32
    linalg.yield %next : f32
  } -> tensor<?x37xf32>
  return %y : tensor<?x37xf32>
}
