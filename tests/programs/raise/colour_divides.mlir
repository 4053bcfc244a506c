// A sweep over the odd points divides at the even ones too. There its divisor is 0 until the sweep has changed it.
// check: A=zeros:100
func.func @main(%A: memref<100xi32>) {
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %n = arith.constant 100 : index
  %one = arith.constant 1 : i32
  affine.for %i = 0 to 50 {
    affine.store %one, %A[2 * %i] : memref<100xi32>
  }
  scf.for %i = %c1 to %n step %c1 {
    %before = arith.subi %i, %c1 : index
    %left = memref.load %A[%before] : memref<100xi32>
    %own = memref.load %A[%i] : memref<100xi32>
    %quotient = arith.divsi %one, %left : i32
    %colour = arith.remsi %i, %c2 : index
    %is_odd = arith.cmpi eq, %colour, %c1 : index
    %new = arith.select %is_odd, %quotient, %own : i32
    memref.store %new, %A[%i] : memref<100xi32>
  }
  return
}
