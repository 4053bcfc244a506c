// An assertion counts even if nobody uses the result of its op.
// run: x=zeros:4
// fails: found a zero
// check: x=random:4:1..9
func.func @main(%x: tensor<4xi32>) -> i32 {
  %zero = arith.constant 0 : i32
  %unused = linalg.map ins(%x : tensor<4xi32>) outs(%x : tensor<4xi32>) (%element: i32) {
    %holds = arith.cmpi ne, %element, %zero : i32
    cf.assert %holds, "found a zero"
    linalg.yield %element : i32
  }
  return %zero : i32
}
