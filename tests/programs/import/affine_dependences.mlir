// Three inner loops are independent: a row from the row above, an update by a fixed pivot, and a sum of two arrays.
// check: A=random:40x40 x=random:40 n=37
#lower = affine_set<(i, j)[n] : (i - j >= 0, n - 1 - i >= 0, j mod 2 == 0)>
func.func @main(%A: memref<?x?xi32>, %x: memref<?xi32>, %n: index) -> i32 {
  %zero = arith.constant 0 : i32
  affine.for %i = 1 to %n {
    affine.for %j = 0 to %n {
      %above = affine.load %A[%i - 1, %j + 1] : memref<?x?xi32>
      affine.store %above, %A[%i, %j] : memref<?x?xi32>
    }
    affine.for %j = affine_map<(i) -> (i + 1)>(%i) to %n {
      %pivot = affine.load %A[%i, %i] : memref<?x?xi32>
      %old = affine.load %A[%i, %j] : memref<?x?xi32>
      %new = arith.subi %old, %pivot : i32
      affine.store %new, %A[%i, %j] : memref<?x?xi32>
    }
    affine.for %j = 0 to min affine_map<(i)[n] -> (2 * i, n)>(%i)[%n] {
      %a = affine.load %A[%i, symbol(%n) - %j] : memref<?x?xi32>
      %old = affine.load %x[%j] : memref<?xi32>
      %new = arith.addi %old, %a : i32
      affine.store %new, %x[%j] : memref<?xi32>
    }
    affine.for %j = 1 to %n {
      %left = affine.load %A[%i, %j - 1] : memref<?x?xi32>
      %old = affine.load %A[%i, %j] : memref<?x?xi32>
      %new = arith.addi %old, %left : i32
      affine.store %new, %A[%i, %j] : memref<?x?xi32>
    }
    affine.for %j = 0 to %n {
      %pivot = affine.load %x[%i] : memref<?xi32>
      %old = affine.load %x[%j] : memref<?xi32>
      %new = arith.addi %old, %pivot : i32
      affine.store %new, %x[%j] : memref<?xi32>
    }
    affine.for %j = 0 to %n step 3 {
      affine.if #lower(%i, %j)[%n] {
        affine.store %zero, %A[(%j - 5) mod 7, (%i + 1) floordiv 2] : memref<?x?xi32>
      }
    }
  }
  %trace = affine.for %i = 0 to %n iter_args(%sum = %zero) -> i32 {
    %term = affine.if affine_set<(i) : (i >= 3)>(%i) -> i32 {
      %diagonal = affine.load %A[%i, %i] : memref<?x?xi32>
      affine.yield %diagonal : i32
    } else {
      affine.yield %sum : i32
    }
    %next = arith.addi %sum, %term : i32
    affine.yield %next : i32
  }
  return %trace : i32
}
