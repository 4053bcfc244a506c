// A recurrence keeps in registers what the trip before has stored or loaded, unless another store may come between.
// check: --entry fibonacci n=30 A=random:30 B=random:30
// check: --entry fibonacci n=2 A=random:2 B=random:2
// check: --entry disturbed n=30 k=7 A=random:30
// check: --entry overtaken n=30 A=random:32
func.func @fibonacci(%n: index, %A: memref<?xi32>, %B: memref<?xi32>) {
  affine.for %j = 2 to %n {
    %a = affine.load %A[%j - 1] : memref<?xi32>
    %b = affine.load %A[%j - 2] : memref<?xi32>
    %c = affine.load %B[%j - 1] : memref<?xi32>
    %d = affine.load %B[%j] : memref<?xi32>
    %ab = arith.addi %a, %b : i32
    %cd = arith.muli %c, %d : i32
    %new = arith.xori %ab, %cd : i32
    affine.store %new, %A[%j] : memref<?xi32>
  }
  return
}

func.func @disturbed(%n: index, %k: index, %A: memref<?xi32>) {
  %three = arith.constant 3 : i32
  affine.for %j = 1 to %n {
    %left = affine.load %A[%j - 1] : memref<?xi32>
    %new = arith.muli %left, %three : i32
    affine.store %new, %A[%j] : memref<?xi32>
    affine.store %three, %A[symbol(%k)] : memref<?xi32>
  }
  return
}

func.func @overtaken(%n: index, %A: memref<?xi32>) {
  affine.for %j = 1 to %n {
    %left = affine.load %A[%j - 1] : memref<?xi32>
    %own = affine.load %A[%j] : memref<?xi32>
    %right = affine.load %A[%j + 1] : memref<?xi32>
    %sum = arith.addi %left, %own : i32
    %product = arith.muli %sum, %right : i32
    affine.store %sum, %A[%j] : memref<?xi32>
    affine.store %product, %A[%j + 1] : memref<?xi32>
  }
  return
}
