// Lanes along a dimension whose stride is known only at run time, where it is 1, and where it is not.
// check: A=random:80 B=zeros:80 stride=1
// check: A=random:80 B=zeros:80 stride=2
func.func @main(%A: memref<80xf32>, %B: memref<80xf32>, %stride: index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %n = arith.constant 37 : index
  %From = memref.subview %A[3] [37] [%stride] : memref<80xf32> to memref<37xf32, strided<[?], offset: 3>>
  %To = memref.subview %B[1] [37] [%stride] : memref<80xf32> to memref<37xf32, strided<[?], offset: 1>>
  scf.for %i = %c0 to %n step %c1 {
    %x = memref.load %From[%i] : memref<37xf32, strided<[?], offset: 3>>
    memref.store %x, %To[%i] : memref<37xf32, strided<[?], offset: 1>>
  } {sair.vectorize = 8}
  func.return
}
