// opt: --sair-optimize-loops --target x86_64-linux-gnu --cpu znver4
// The squares become one, outside the loop; the division may fail, and stays inside. The unused counter, the array that
// is never read, the decided branch and the loop of one trip all go.
func.func @tidy(%n: index, %d: index) -> index {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %true = arith.constant true
  %Unread = memref.alloc(%n) : memref<?xindex>
  %result:2 = scf.for %i = %c0 to %n step %c1 iter_args(%sum = %c0, %unused = %c0) -> (index, index) {
    %square = arith.muli %n, %n : index
    %term = scf.if %true -> index {
      %again = arith.muli %n, %n : index
      %quotient = arith.divsi %again, %d : index
      scf.yield %quotient : index
    } else {
      scf.yield %i : index
    }
    %next = scf.for %once = %c0 to %c1 step %c1 iter_args(%partial = %sum) -> index {
      %with_term = arith.addi %partial, %term : index
      %with_square = arith.addi %with_term, %square : index
      scf.yield %with_square : index
    }
    cf.assert %true, "always holds"
    memref.store %unused, %Unread[%i] : memref<?xindex>
    %count = arith.addi %unused, %c1 : index
    scf.yield %next, %count : index, index
  }
  memref.dealloc %Unread : memref<?xindex>
  func.return %result#0 : index
}
