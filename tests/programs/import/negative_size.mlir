// A negative size is a fault even in a tensor that never reaches memory.
// run: n=-3
// fails: -3
func.func @main(%n: index) -> tensor<f32> {
  %one = arith.constant 1.0 : f32
  %ones = tensor.splat %one[%n] : tensor<?xf32>
  %start = tensor.splat %one : tensor<f32>
  %sum = linalg.reduce { arith.addf } ins(%ones : tensor<?xf32>) outs(%start : tensor<f32>) dimensions = [0]
  return %sum : tensor<f32>
}
