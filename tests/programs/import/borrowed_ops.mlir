// The `index` dialect, and the undefined value with which Polygeist starts each local variable.
// run: n=-7
// prints: = -10
func.func @main(%n: i32) -> i64 {
  %undefined = llvm.mlir.undef : index
  %local = memref.alloca() : memref<index>
  affine.store %undefined, %local[] : memref<index>
  %wide = index.casts %n : i32 to index
  %three = index.constant 3
  %quotient = index.floordivs %wide, %three
  affine.store %quotient, %local[] : memref<index>
  %again = affine.load %local[] : memref<index>
  %sum = index.add %wide, %again
  %result = index.castu %sum : index to i64
  return %result : i64
}
