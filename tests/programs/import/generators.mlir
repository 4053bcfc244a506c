// A pad whose body is valid only outside its source, a generator inside a linalg body, and softmax along either axis.
// check: x=random:5x4 low=2 out=zeros:5x4
func.func @main(%x: tensor<?x4xf32>, %low: index, %out: memref<?x4xf32>)
    -> (tensor<?x4xf32>, tensor<?x4xf32>, tensor<?x4xf32>) {
  %mirrored = tensor.pad %x nofold low[%low, 0] high[0, 0] {
  ^bb0(%i: index, %j: index):
    %row = arith.subi %low, %i : index
    %element = tensor.extract %x[%row, %j] : tensor<?x4xf32>
    tensor.yield %element : f32
  } : tensor<?x4xf32> to tensor<?x4xf32>
  %nested = linalg.map outs(%x : tensor<?x4xf32>) () {
    %ramp = tensor.generate {
    ^bb0(%k: index):
      %i = linalg.index 0 : index
      %element = tensor.extract %x[%i, %k] : tensor<?x4xf32>
      tensor.yield %element : f32
    } : tensor<4xf32>
    %j = linalg.index 1 : index
    %mirror = affine.apply affine_map<(j) -> (3 - j)>(%j)
    %picked = tensor.extract %ramp[%mirror] : tensor<4xf32>
    linalg.yield %picked : f32
  }
  %columns = linalg.softmax dimension(0) ins(%x : tensor<?x4xf32>) outs(%x : tensor<?x4xf32>) -> tensor<?x4xf32>
  bufferization.materialize_in_destination %x in writable %out : (tensor<?x4xf32>, memref<?x4xf32>) -> ()
  linalg.softmax dimension(1) ins(%out : memref<?x4xf32>) outs(%out : memref<?x4xf32>)
  return %mirrored, %nested, %columns : tensor<?x4xf32>, tensor<?x4xf32>, tensor<?x4xf32>
}
