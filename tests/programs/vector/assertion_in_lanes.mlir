// An assertion in a vectorised loop reports the first iteration that fails, and none that lies beyond the count.
// run: n=21 limit=100 Out=zeros:21
// prints: max 60
// run: n=21 limit=17 Out=zeros:21
// fails: 18 is not below 17
// run: n=21 limit=61 Out=zeros:21
// prints: max 60
func.func @main(%n: index, %limit: index, %Out: memref<?xindex>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  scf.for %i = %c0 to %n step %c1 {
    %value = arith.muli %i, %c3 : index
    %is_below = arith.cmpi slt, %value, %limit : index
    cf.assert %is_below, "{0} is not below {1}"
    memref.store %value, %Out[%i] : memref<?xindex>
  } {sair.vectorize = 8}
  func.return
}
