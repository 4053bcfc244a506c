// Each lane has a loop of its own, whose bounds lie further apart than their type can say.
// check: --entry narrow Low=random:16:-120..-100 High=random:16:100..120 Trips=zeros
func.func @narrow(%Low: memref<16xi8>, %High: memref<16xi8>, %Trips: memref<16xindex>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c16 = arith.constant 16 : index
  %step = arith.constant 1 : i8
  scf.for %i = %c0 to %c16 step %c1 {
    %low = memref.load %Low[%i] : memref<16xi8>
    %high = memref.load %High[%i] : memref<16xi8>
    %trips = scf.for %k = %low to %high step %step iter_args(%count = %c0) -> index : i8 {
      %next = arith.addi %count, %c1 : index
      scf.yield %next : index
    }
    memref.store %trips, %Trips[%i] : memref<16xindex>
  } {sair.vectorize = 16}
  func.return
}

// These loops are empty, though the difference of their bounds wraps round to a small count.
// check: --entry empty Low=random:16:2147483640..2147483647 High=random:16:-2147483647..-2147483640 Trips=zeros
func.func @empty(%Low: memref<16xi32>, %High: memref<16xi32>, %Trips: memref<16xindex>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c16 = arith.constant 16 : index
  %step = arith.constant 1 : i32
  scf.for %i = %c0 to %c16 step %c1 {
    %low = memref.load %Low[%i] : memref<16xi32>
    %high = memref.load %High[%i] : memref<16xi32>
    %trips = scf.for %k = %low to %high step %step iter_args(%count = %c0) -> index : i32 {
      %next = arith.addi %count, %c1 : index
      scf.yield %next : index
    }
    memref.store %trips, %Trips[%i] : memref<16xindex>
  } {sair.vectorize = 16}
  func.return
}
