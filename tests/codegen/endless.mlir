// Each function runs for years if %n is vast, in a way of its own.
func.func @innermost(%n: index) -> index {
  %c0 = arith.constant 0 : index
  %c3 = arith.constant 3 : index
  %last = scf.for %i = %c0 to %n step %c3 iter_args(%x = %c0) -> index {
    %square = arith.muli %x, %x : index
    %next = arith.addi %square, %i : index
    scf.yield %next : index
  }
  return %last : index
}

func.func @short_rows(%n: index) -> index {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c7 = arith.constant 7 : index
  %last = scf.for %i = %c0 to %n step %c1 iter_args(%x = %c1) -> index {
    %few = arith.andi %x, %c7 : index
    %y = func.call @innermost(%few) : (index) -> index
    %next = arith.addi %x, %y : index
    %odd = arith.addi %next, %i : index
    scf.yield %odd : index
  }
  return %last : index
}

func.func @while(%n: index) -> index {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %last = scf.while (%i = %c0) : (index) -> index {
    %more = arith.cmpi slt, %i, %n : index
    scf.condition(%more) %i : index
  } do {
  ^bb0(%i: index):
    %next = arith.addi %i, %c1 : index
    scf.yield %next : index
  }
  return %last : index
}

// A cycle that can be entered at either block.
func.func @jumps(%n: index) -> index {
  %c1 = arith.constant 1 : index
  %c9 = arith.constant 9 : index
  %few = arith.cmpi slt, %n, %c9 : index
  cf.cond_br %few, ^test(%c1 : index), ^step(%c1 : index)
^step(%i: index):
  %next = arith.addi %i, %c1 : index
  cf.br ^test(%next : index)
^test(%j: index):
  %more = arith.cmpi slt, %j, %n : index
  cf.cond_br %more, ^step(%j : index), ^done
^done:
  return %j : index
}

func.func @recursion(%n: index) -> index {
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %is_leaf = arith.cmpi slt, %n, %c2 : index
  %count = scf.if %is_leaf -> index {
    scf.yield %c1 : index
  } else {
    %half = arith.divui %n, %c2 : index
    %rest = arith.subi %n, %half : index
    %left = func.call @recursion(%half) : (index) -> index
    %right = func.call @recursion(%rest) : (index) -> index
    %sum = arith.addi %left, %right : index
    scf.yield %sum : index
  }
  return %count : index
}

// One iteration is long, and is not the caller's first.
func.func @one_thread_of_many(%n: index) -> index {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c999 = arith.constant 999 : index
  %c1000 = arith.constant 1000 : index
  %c30000 = arith.constant 30000 : index
  %cells = memref.alloc() : memref<1000xindex>
  scf.parallel (%i) = (%c0) to (%c1000) step (%c1) {
    %is_last = arith.cmpi eq, %i, %c999 : index
    %count = arith.select %is_last, %n, %c30000 : index
    %x = func.call @innermost(%count) : (index) -> index
    memref.store %x, %cells[%i] : memref<1000xindex>
  }
  %last = memref.load %cells[%c999] : memref<1000xindex>
  memref.dealloc %cells : memref<1000xindex>
  return %last : index
}

func.func @parallel_rows(%n: index) -> index {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  scf.parallel (%i, %j) = (%c0, %c0) to (%n, %c3) step (%c1, %c1) {
    %product = arith.muli %i, %j : index
    %square = arith.muli %product, %product : index
    %is_square = arith.cmpi ne, %square, %c3 : index
    cf.assert %is_square, "three is no square"
  }
  return %n : index
}

func.func @copies(%n: index) -> index {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c1000 = arith.constant 1000 : index
  %from = memref.alloc() : memref<100000xindex>
  %to = memref.alloc() : memref<100000xindex>
  linalg.fill ins(%n : index) outs(%from : memref<100000xindex>)
  %count = arith.ceildivsi %n, %c1000 : index
  scf.for %i = %c0 to %count step %c1 {
    memref.store %i, %from[%c0] : memref<100000xindex>
    memref.copy %from, %to : memref<100000xindex> to memref<100000xindex>
  }
  %last = memref.load %to[%c0] : memref<100000xindex>
  return %last : index
}
