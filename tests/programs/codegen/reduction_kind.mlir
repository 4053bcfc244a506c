// A kind may be written with a space.
// run:
// prints: = 2
func.func @main() -> i32 {
  %v = arith.constant dense<[5, 2, 9, 4]> : vector<4xi32>
  %least = "vector.reduction"(%v) <{kind = #vector.kind< minsi>}> : (vector<4xi32>) -> i32
  func.return %least : i32
}
