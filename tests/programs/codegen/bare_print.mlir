// MLIR writes the print of a newline without operands, so the `%` after it starts the next op.
// run:
// prints: 7
func.func @main() {
  vector.print
  %x = arith.constant 7 : i8
  vector.print %x : i8
  return
}
