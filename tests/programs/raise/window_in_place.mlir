// A callee gets one array twice, so each window holds the sums that earlier windows have stored.
// check: X=random:20x20:0..9
func.func private @box(%X: memref<20x20xi32>, %Y: memref<20x20xi32>) {
  %zero = arith.constant 0 : i32
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c5 = arith.constant 5 : index
  %n = arith.constant 16 : index
  %c2 = arith.constant 2 : index
  scf.for %y = %c0 to %n step %c1 {
    scf.for %x = %c0 to %n step %c1 {
      %total = scf.for %r = %c0 to %c5 step %c1 iter_args(%a = %zero) -> i32 {
        %row = scf.for %c = %c0 to %c5 step %c1 iter_args(%b = %a) -> i32 {
          %i = arith.addi %y, %r : index
          %j = arith.addi %x, %c : index
          %v = memref.load %X[%i, %j] : memref<20x20xi32>
          %s = arith.addi %b, %v : i32
          scf.yield %s : i32
        }
        scf.yield %row : i32
      }
      %i = arith.addi %y, %c2 : index
      %j = arith.addi %x, %c2 : index
      memref.store %total, %Y[%i, %j] : memref<20x20xi32>
    }
  }
  return
}
func.func @main(%X: memref<20x20xi32>) {
  call @box(%X, %X) : (memref<20x20xi32>, memref<20x20xi32>) -> ()
  return
}
