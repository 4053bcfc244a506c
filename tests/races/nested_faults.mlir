// Each thread calls a function that allocates, and has a parallel loop of its own. Some of those loops fault.
func.func private @row(%n: index, %i: index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %scratch = memref.alloc(%n) : memref<?xindex>
  scf.parallel (%j) = (%c0) to (%n) step (%c1) {
    %sum = arith.addi %i, %j : index
    %fits = arith.cmpi sle, %sum, %n : index
    cf.assert %fits, "{0} is past {1}"
    memref.store %sum, %scratch[%j] : memref<?xindex>
  }
  memref.dealloc %scratch : memref<?xindex>
  return
}

func.func @nested_faults(%n: index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  scf.parallel (%i) = (%c0) to (%n) step (%c1) {
    func.call @row(%n, %i) : (index, index) -> ()
  } {sair.uneven}
  return
}
