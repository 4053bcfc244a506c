// Sizes that a cast or a second op contradicts are faults, even where no size could satisfy all.
// run: --entry cast x=zeros:5
// fails: 4
// fails: 5
// run: --entry contradiction x=zeros:4 a=zeros b=zeros
// fails: 4
// fails: 8
func.func @cast(%x: tensor<?xf32>) -> tensor<4xf32> {
  %y = tensor.cast %x : tensor<?xf32> to tensor<4xf32>
  return %y : tensor<4xf32>
}
func.func @contradiction(%x: memref<?xf32>, %a: memref<4xf32>, %b: memref<8xf32>) {
  linalg.copy ins(%x : memref<?xf32>) outs(%a : memref<4xf32>)
  linalg.exp ins(%x : memref<?xf32>) outs(%b : memref<8xf32>)
  return
}
