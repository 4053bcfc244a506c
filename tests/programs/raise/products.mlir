// Products as the textbook writes them, in each order of loops, in tiles, as parallel loops, and under a branch.
// check: --entry middle A=random:13x21 B=random:21x34 C=random:13x34
// check: --entry middle A=random:3x0 B=random:0x4 C=zeros:1x1
// check: --entry tiled A=random:13x21 B=random:21x34 C=random:13x34
// check: --entry parallel A=random:13x21 B=random:21x34 C=random:13x34
// check: --entry guarded A=random:19x7 C=random:19x19
// check: --entry cell A=random:13x21 B=random:21x34 C=random:13x34
// run: --entry middle A=random:3x4 B=random:3x5 C=zeros:3x5
// fails: out of bounds
func.func @middle(%A: memref<?x?xi32>, %B: memref<?x?xi32>, %C: memref<?x?xi32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %m = memref.dim %A, %c0 : memref<?x?xi32>
  %l = memref.dim %A, %c1 : memref<?x?xi32>
  %n = memref.dim %B, %c1 : memref<?x?xi32>
  affine.for %i = 0 to %m {
    affine.for %k = 0 to %l {
      %a = affine.load %A[%i, %k] : memref<?x?xi32>
      affine.for %j = 0 to %n {
        %b = affine.load %B[%k, %j] : memref<?x?xi32>
        %c = affine.load %C[%i, %j] : memref<?x?xi32>
        %product = arith.muli %a, %b : i32
        %sum = arith.addi %c, %product : i32
        affine.store %sum, %C[%i, %j] : memref<?x?xi32>
      }
    }
  }
  return
}

#start = affine_map<(t) -> (t)>
#end = affine_map<(t)[n] -> (t + 8, n)>
func.func @tiled(%A: memref<?x?xi32>, %B: memref<?x?xi32>, %C: memref<?x?xi32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %m = memref.dim %A, %c0 : memref<?x?xi32>
  %l = memref.dim %A, %c1 : memref<?x?xi32>
  %n = memref.dim %B, %c1 : memref<?x?xi32>
  affine.for %kk = 0 to %l step 8 {
    affine.for %ii = 0 to %m step 8 {
      affine.for %jj = 0 to %n step 8 {
        affine.for %i = #start(%ii) to min #end(%ii)[%m] {
          affine.for %j = #start(%jj) to min #end(%jj)[%n] {
            affine.for %k = #start(%kk) to min #end(%kk)[%l] {
              %a = affine.load %A[%i, %k] : memref<?x?xi32>
              %b = affine.load %B[%k, %j] : memref<?x?xi32>
              %c = affine.load %C[%i, %j] : memref<?x?xi32>
              %product = arith.muli %a, %b : i32
              %sum = arith.addi %c, %product : i32
              affine.store %sum, %C[%i, %j] : memref<?x?xi32>
            }
          }
        }
      }
    }
  }
  return
}

func.func @parallel(%A: memref<13x21xi32>, %B: memref<21x34xi32>, %C: memref<13x34xi32>) {
  affine.parallel (%i, %j) = (0, 0) to (13, 34) {
    affine.for %k = 0 to 21 {
      %a = affine.load %A[%i, %k] : memref<13x21xi32>
      %b = affine.load %B[%k, %j] : memref<21x34xi32>
      %c = affine.load %C[%i, %j] : memref<13x34xi32>
      %product = arith.muli %a, %b : i32
      %sum = arith.addi %c, %product : i32
      affine.store %sum, %C[%i, %j] : memref<13x34xi32>
    }
  }
  return
}

func.func @guarded(%A: memref<?x?xi32>, %C: memref<?x?xi32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %zero = arith.constant 0 : i32
  %n = memref.dim %A, %c0 : memref<?x?xi32>
  %l = memref.dim %A, %c1 : memref<?x?xi32>
  affine.for %i = 0 to %n {
    affine.for %j = 0 to %n {
      affine.if affine_set<(i, j) : (i - j >= 0, i - 1 >= 0)>(%i, %j) {
        affine.store %zero, %C[%i, %j] : memref<?x?xi32>
        affine.for %k = 0 to %l {
          %a = affine.load %A[%i, %k] : memref<?x?xi32>
          %b = affine.load %A[%j, %k] : memref<?x?xi32>
          %c = affine.load %C[%i, %j] : memref<?x?xi32>
          %product = arith.muli %a, %b : i32
          %sum = arith.addi %c, %product : i32
          affine.store %sum, %C[%i, %j] : memref<?x?xi32>
        }
      }
    }
  }
  return
}

// A variable of C, as a compiler to MLIR leaves it.
func.func @cell(%A: memref<13x21xi32>, %B: memref<21x34xi32>, %C: memref<13x34xi32>) {
  %zero = arith.constant 0 : i32
  %cell = memref.alloca() : memref<i32>
  affine.for %i = 0 to 13 {
    affine.for %j = 0 to 34 {
      affine.store %zero, %cell[] : memref<i32>
      affine.for %k = 0 to 21 {
        %a = affine.load %A[%i, %k] : memref<13x21xi32>
        %b = affine.load %B[%k, %j] : memref<21x34xi32>
        %c = affine.load %cell[] : memref<i32>
        %product = arith.muli %a, %b : i32
        %sum = arith.addi %c, %product : i32
        affine.store %sum, %cell[] : memref<i32>
      }
      %total = affine.load %cell[] : memref<i32>
      affine.store %total, %C[%i, %j] : memref<13x34xi32>
    }
  }
  return
}
