// Allocates in a caller, a callee, and each thread. Iteration %bad faults.
func.func private @work(%size: index, %i: index, %bad: index) {
  %c0 = arith.constant 0 : index
  %scratch = memref.alloca(%size) : memref<?xindex>
  scf.for %j = %c0 to %size step %size {
    memref.store %i, %scratch[%j] : memref<?xindex>
  }
  %seen = memref.load %scratch[%c0] : memref<?xindex>
  %ok = arith.cmpi ne, %seen, %bad : index
  cf.assert %ok, "100% wrong: {1} is not above {0}"
  return
}

func.func @churn(%n: index, %bad: index) -> memref<?x?xindex> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %kept = memref.alloc(%n, %n) : memref<?x?xindex>
  scf.parallel (%i) = (%c0) to (%n) step (%c1) {
    %row = memref.alloc(%n) : memref<?xindex>
    scf.for %j = %c0 to %n step %c1 {
      memref.store %j, %row[%j] : memref<?xindex>
    }
    func.call @work(%n, %i, %bad) : (index, index, index) -> ()
    %x = memref.load %row[%i] : memref<?xindex>
    memref.store %x, %kept[%i, %i] : memref<?x?xindex>
    memref.dealloc %row : memref<?xindex>
  }
  return %kept : memref<?x?xindex>
}
