// A product that wraps round to a size or an index that fits is a fault all the same.
// check: --entry expand x=random:9 n=3
// run: --entry expand x=zeros:0 n=4294967296
// fails: error
// check: --entry gather x=random:8 y=zeros:1
// run: --entry gather x=random:8 y=zeros:5
// fails: error
func.func @expand(%x: tensor<?xf32>, %n: index) -> index {
  %c0 = arith.constant 0 : index
  %square = tensor.expand_shape %x [[0, 1]] output_shape [%n, %n] : tensor<?xf32> into tensor<?x?xf32>
  %rows = tensor.dim %square, %c0 : tensor<?x?xf32>
  return %rows : index
}
func.func @gather(%x: memref<?xf32>, %y: memref<?xf32>) {
  linalg.generic {indexing_maps = [affine_map<(i) -> (i * 4611686018427387905)>, affine_map<(i) -> (i)>],
                  iterator_types = ["parallel"]} ins(%x : memref<?xf32>) outs(%y : memref<?xf32>) {
  ^bb0(%new: f32, %old: f32):
    linalg.yield %new : f32
  }
  return
}
