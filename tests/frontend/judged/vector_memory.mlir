// Masked accesses, and memrefs of vectors.
memref.global "private" @table : memref<3x4xi32> = dense<[[1, 2, 3, 4], [5, 6, 7, 8], [9, 10, 11, 12]]>

func.func @show(%m: memref<3x4xi32>) {
  %c0 = arith.constant 0 : index
  %pad = arith.constant -1 : i32
  %all = vector.transfer_read %m[%c0, %c0], %pad : memref<3x4xi32>, vector<3x4xi32>
  vector.print %all : vector<3x4xi32>
  return
}

func.func @masks(%m: memref<3x4xi32>, %c1: index, %c2: index) {
  %c0 = arith.constant 0 : index
  %pad = arith.constant -1 : i32
  %mask = vector.create_mask %c1, %c2 : vector<2x3xi1>
  %turned = vector.mask %mask {
    vector.transfer_read %m[%c1, %c1], %pad {permutation_map = affine_map<(i, j) -> (j, i)>, in_bounds = [true, true]} : memref<3x4xi32>, vector<3x2xi32>
  } : vector<2x3xi1> -> vector<3x2xi32>
  vector.print %turned : vector<3x2xi32>
  %corner = vector.create_mask %c2, %c1 : vector<3x2xi1>
  vector.mask %corner { vector.transfer_write %turned, %m[%c0, %c2] : vector<3x2xi32>, memref<3x4xi32> } : vector<3x2xi1>
  call @show(%m) : (memref<3x4xi32>) -> ()

  %some = arith.constant dense<[true, false, false, true, true]> : vector<5xi1>
  %fives = arith.constant dense<[50, 51, 52, 53, 54]> : vector<5xi32>
  %spread = vector.expandload %m[%c2, %c1], %some, %fives : memref<3x4xi32>, vector<5xi1>, vector<5xi32> into vector<5xi32>
  vector.print %spread : vector<5xi32>
  vector.compressstore %m[%c1, %c0], %some, %fives : memref<3x4xi32>, vector<5xi1>, vector<5xi32>
  %offsets = arith.constant dense<[[7, 0], [3, 99], [5, 99]]> : vector<3x2xi32>
  %gathered = vector.gather %m[%c0, %c1][%offsets], %corner, %turned : memref<3x4xi32>, vector<3x2xi32>, vector<3x2xi1>, vector<3x2xi32> into vector<3x2xi32>
  vector.print %gathered : vector<3x2xi32>
  affine.for %i = 0 to 2 {
    affine.prefetch %m[%i + 1, 0], read, locality<3>, data : memref<3x4xi32>
    %pair = affine.vector_load %m[%i + 1, 2] : memref<3x4xi32>, vector<2xi32>
    affine.vector_store %pair, %m[%i, %i] : memref<3x4xi32>, vector<2xi32>
  }
  call @show(%m) : (memref<3x4xi32>) -> ()
  return
}

func.func @of_vectors(%n: index, %c1: index) {
  %c0 = arith.constant 0 : index
  %c2 = arith.constant 2 : index
  %start = arith.constant dense<[[1, 2], [3, 4]]> : vector<2x2xi32>
  %m = memref.alloc(%n) : memref<?x2xvector<2x2xi32>>
  affine.for %i = 0 to %n iter_args(%v = %start) -> vector<2x2xi32> {
    %next = arith.addi %v, %start : vector<2x2xi32>
    affine.store %v, %m[%i, 0] : memref<?x2xvector<2x2xi32>>
    memref.store %next, %m[%i, %c1] : memref<?x2xvector<2x2xi32>>
    affine.yield %next : vector<2x2xi32>
  }
  %rank = memref.rank %m : memref<?x2xvector<2x2xi32>>
  vector.print %rank : index
  %column = memref.subview %m[%c1, 1] [2, 1] [1, 1] : memref<?x2xvector<2x2xi32>> to memref<2xvector<2x2xi32>, strided<[2], offset: ?>>
  %a = memref.load %column[%c1] : memref<2xvector<2x2xi32>, strided<[2], offset: ?>>
  vector.print %a : vector<2x2xi32>
  %flat = memref.collapse_shape %m [[0, 1]] : memref<?x2xvector<2x2xi32>> into memref<?xvector<2x2xi32>>
  %b = memref.load %flat[%n] : memref<?xvector<2x2xi32>>
  vector.print %b : vector<2x2xi32>
  %base, %offset, %size, %stride = memref.extract_strided_metadata %column : memref<2xvector<2x2xi32>, strided<[2], offset: ?>> -> memref<vector<2x2xi32>>, index, index, index
  vector.print %offset : index
  %again = memref.reinterpret_cast %base to offset: [%offset], sizes: [%size], strides: [%c1] : memref<vector<2x2xi32>> to memref<?xvector<2x2xi32>, strided<[?], offset: ?>>
  %c = memref.load %again[%c1] : memref<?xvector<2x2xi32>, strided<[?], offset: ?>>
  vector.print %c : vector<2x2xi32>
  memref.dealloc %m : memref<?x2xvector<2x2xi32>>

  %cell = memref.alloca() : memref<vector<2x2xi32>>
  memref.store %c, %cell[] : memref<vector<2x2xi32>>
  %rows = vector.type_cast %cell : memref<vector<2x2xi32>> to memref<2xvector<2xi32>>
  %row = memref.load %rows[%c1] : memref<2xvector<2xi32>>
  vector.print %row : vector<2xi32>
  return
}

func.func @main() {
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %c3 = arith.constant 3 : index
  %m = memref.get_global @table : memref<3x4xi32>
  call @masks(%m, %c1, %c2) : (memref<3x4xi32>, index, index) -> ()
  call @of_vectors(%c3, %c1) : (index, index) -> ()
  return
}
