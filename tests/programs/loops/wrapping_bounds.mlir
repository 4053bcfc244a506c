// Neither loop is empty, though its length seems to be negative.
// run: --entry distant
// prints: = 6
// run: --entry hashed x=3
// prints: = 5
func.func @distant() -> index {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %lower = arith.constant -6917529027641081856 : index
  %upper = arith.constant 6917529027641081856 : index
  %step = arith.constant 2305843009213693952 : index
  %trips = scf.for %i = %lower to %upper step %step iter_args(%count = %c0) -> index {
    %next = arith.addi %count, %c1 : index
    scf.yield %next : index
  }
  return %trips : index
}
func.func @hashed(%x: i64) -> i64 {
  %c0 = arith.constant 0 : i64
  %c1 = arith.constant 1 : i64
  %c5 = arith.constant 5 : i64
  %factor = arith.constant -4611686018427387904 : i64
  %positive = arith.maxsi %x, %c0 : i64
  %hash = arith.muli %positive, %factor : i64
  %upper = arith.minsi %hash, %c5 : i64
  %trips = scf.for %i = %c0 to %upper step %c1 iter_args(%count = %c0) -> i64 : i64 {
    %next = arith.addi %count, %c1 : i64
    scf.yield %next : i64
  }
  return %trips : i64
}
