// Packing with and without padding, in both of its spellings, and back.
// check: x=random y=random:10x6 tile=4 packed=zeros:3x6x4
// run: x=random y=random:10x6 tile=4 packed=zeros:2x6x4
// fails: error
func.func @main(%x: tensor<8x6xf32>, %y: tensor<?x?xf32>, %tile: index, %packed: tensor<?x?x?xf32>)
    -> (tensor<2x2x3x4xf32>, tensor<8x6xf32>, tensor<?x?x?xf32>, tensor<?x?xf32>) {
  %pad = arith.constant -1.0 : f32
  %empty = tensor.empty() : tensor<2x2x3x4xf32>
  %a = tensor.pack %x outer_dims_perm = [1, 0] inner_dims_pos = [1, 0] inner_tiles = [3, 4] into %empty
      : tensor<8x6xf32> -> tensor<2x2x3x4xf32>
  %b = tensor.unpack %a inner_dims_pos = [1, 0] inner_tiles = [3, 4] into %x : tensor<2x2x3x4xf32> -> tensor<8x6xf32>
  %c = linalg.pack %y padding_value(%pad : f32) inner_dims_pos = [0] inner_tiles = [%tile] into %packed
      : tensor<?x?xf32> -> tensor<?x?x?xf32>
  %d = linalg.unpack %c inner_dims_pos = [0] inner_tiles = [%tile] into %y : tensor<?x?x?xf32> -> tensor<?x?xf32>
  return %a, %b, %c, %d : tensor<2x2x3x4xf32>, tensor<8x6xf32>, tensor<?x?x?xf32>, tensor<?x?xf32>
}
