// Whole registers, and constant operands, take paths of their own.
// check: --fp=strict A=zeros:8x32
func.func @main(%A: memref<8x32xf32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %c3 = arith.constant 3 : index
  %c4 = arith.constant 4 : index
  %c5 = arith.constant 5 : index
  %c6 = arith.constant 6 : index
  %c7 = arith.constant 7 : index
  %values = arith.constant dense<[0.0, -0.0, 0x7FC00000, 0xFF800000, 1.5]> : vector<5xf32>
  %zeros = vector.load %A[%c0, %c0] : memref<8x32xf32>, vector<5xf32>
  %hidden = arith.subf %values, %zeros : vector<5xf32>
  %a = vector.shuffle %hidden, %hidden
      [0, 0, 0, 0, 0, 1, 1, 1, 1, 1, 2, 2, 2, 2, 2, 3, 3, 3, 3, 3, 4, 4, 4, 4, 4, 0, 0, 0, 0, 0, 0, 0]
      : vector<5xf32>, vector<5xf32>
  %b = vector.shuffle %hidden, %hidden
      [0, 1, 2, 3, 4, 0, 1, 2, 3, 4, 0, 1, 2, 3, 4, 0, 1, 2, 3, 4, 0, 1, 2, 3, 4, 0, 0, 0, 0, 0, 0, 0]
      : vector<5xf32>, vector<5xf32>
  %zero = arith.constant dense<0.0> : vector<32xf32>
  %minus_zero = arith.constant dense<-0.0> : vector<32xf32>
  %one = arith.constant dense<1.0> : vector<32xf32>
  %r0 = arith.minimumf %a, %b : vector<32xf32>
  %r1 = arith.maximumf %a, %b : vector<32xf32>
  %r2 = arith.minnumf %a, %b : vector<32xf32>
  %r3 = arith.maximumf %zero, %a : vector<32xf32>
  %r4 = arith.minimumf %a, %zero : vector<32xf32>
  %r5 = arith.maximumf %a, %minus_zero : vector<32xf32>
  %r6 = arith.minimumf %a, %minus_zero : vector<32xf32>
  %r7 = arith.minimumf %a, %one : vector<32xf32>
  vector.store %r0, %A[%c0, %c0] : memref<8x32xf32>, vector<32xf32>
  vector.store %r1, %A[%c1, %c0] : memref<8x32xf32>, vector<32xf32>
  vector.store %r2, %A[%c2, %c0] : memref<8x32xf32>, vector<32xf32>
  vector.store %r3, %A[%c3, %c0] : memref<8x32xf32>, vector<32xf32>
  vector.store %r4, %A[%c4, %c0] : memref<8x32xf32>, vector<32xf32>
  vector.store %r5, %A[%c5, %c0] : memref<8x32xf32>, vector<32xf32>
  vector.store %r6, %A[%c6, %c0] : memref<8x32xf32>, vector<32xf32>
  vector.store %r7, %A[%c7, %c0] : memref<8x32xf32>, vector<32xf32>
  return
}
