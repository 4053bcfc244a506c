// The sum and the greatest of i * j, for i in 1, 2, 3 and j in 1, 3, … below n.
// run: n=6
// prints: result0: i64 = 55
// prints: result1: f32 = 15
// run: n=0
// prints: result0: i64 = 1
func.func @main(%n: index) -> (index, f32) {
  %one = arith.constant 1 : index
  %two = arith.constant 2 : index
  %four = arith.constant 4 : index
  %zero = arith.constant 0.0 : f32
  %r:2 = scf.parallel (%i, %j) = (%one, %one) to (%four, %n) step (%one, %two) init (%one, %zero) -> (index, f32) {
    %product = arith.muli %i, %j : index
    %narrow = arith.index_cast %product : index to i32
    %real = arith.sitofp %narrow : i32 to f32
    scf.reduce(%product, %real : index, f32) {
    ^bb0(%a: index, %b: index):
      %sum = arith.addi %a, %b : index
      scf.reduce.return %sum : index
    }, {
    ^bb0(%a: f32, %b: f32):
      %greater = arith.maximumf %a, %b : f32
      scf.reduce.return %greater : f32
    }
  }
  return %r#0, %r#1 : index, f32
}
