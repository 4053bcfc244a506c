// Memrefs, their views, and vectors.
func.func @f(%m: memref<4x8xf32>, %v: vector<4xf32>, %i: index) {
  // expected-error @+1 {{needs 2 indices, but has 1}}
  %r = memref.load %m[%i] : memref<4x8xf32>
  return
}

// -----
func.func @f(%m: memref<4x8xf32>, %v: vector<4xf32>, %i: index) {
  // expected-error @+1 {{needs 1 dynamic size}}
  %r = memref.alloc() : memref<?xf32>
  return
}

// -----
func.func @f(%m: memref<4x8xf32>, %v: vector<4xf32>, %i: index) {
  // expected-error @+1 {{a power of two}}
  %r = memref.alloc() {alignment = 3} : memref<4xf32>
  return
}

// -----
func.func @f(%m: memref<4x8xf32>, %v: vector<4xf32>, %i: index) {
  %two = arith.constant 2 : index
  // expected-error @+1 {{a dimension that memref<4x8xf32> does not have}}
  %r = memref.dim %m, %two : memref<4x8xf32>
  return
}

// -----
func.func @f(%m: memref<4x8xf32>, %v: vector<4xf32>, %i: index) {
  // expected-error @+1 {{needs elements and sizes that agree}}
  %r = memref.cast %m : memref<4x8xf32> to memref<5x?xf32>
  return
}

// -----
func.func @f(%m: memref<4x8xf32>, %v: vector<4xf32>, %i: index) {
  // expected-error @+1 {{strided<[8, 1], offset: 8>}}
  %r = memref.subview %m[1, 0] [2, 4] [1, 1] : memref<4x8xf32> to memref<2x4xf32>
  return
}

// -----
func.func @f(%m: memref<4x8xf32>, %v: vector<4xf32>, %i: index) {
  // expected-error @+1 {{needs 'offset: ?'}}
  %r = memref.subview %m[%i, 0] [1, 8] [1, 1] : memref<4x8xf32> to memref<8xf32>
  return
}

// -----
func.func @f(%m: memref<4x8xf32>, %v: vector<4xf32>, %i: index) {
  // expected-error @+1 {{leaves dimension 1}}
  %r = memref.subview %m[0, 2] [1, 4] [1, 2] : memref<4x8xf32> to memref<4xf32>
  return
}

// -----
func.func @f(%m: memref<4x8xf32>, %v: vector<4xf32>, %i: index) {
  // expected-error @+1 {{groups 6 elements into a dimension of 8}}
  %r = memref.expand_shape %m [[0], [1, 2]] : memref<4x8xf32> into memref<4x3x2xf32>
  return
}

// -----
func.func @f(%m: memref<4x4xf32, strided<[8, 1]>>) {
  // expected-error @+1 {{not contiguous}}
  %r = memref.collapse_shape %m [[0, 1]] : memref<4x4xf32, strided<[8, 1]>> into memref<16xf32>
  return
}

// -----
func.func @f(%m: memref<f32>) {
  // expected-error @+1 {{add up to its 1 operand}}
  "memref.subview"(%m) {operandSegmentSizes = array<i32: 1, 1, 0, 0>} : (memref<f32>) -> memref<f32>
  return
}

// -----
func.func @f(%m: memref<4x8xf32>, %v: vector<4xf32>, %i: index) {
  // expected-error @+1 {{there is no 'memref.global' of that name}}
  %r = memref.get_global @f : memref<4xf32>
  return
}

// -----
func.func @f(%m: memref<4x8xf32>, %v: vector<4xf32>, %i: index) {
  // expected-error @+1 {{elements of type f32}}
  %r = vector.load %m[%i, %i] : memref<4x8xf32>, vector<4xi32>
  return
}

// -----
func.func @f(%m: memref<4x8xf32>, %v: vector<4xf32>, %i: index) {
  // expected-error @+1 {{a position outside}}
  %r = vector.extract %v[4] : f32 from vector<4xf32>
  return
}

// -----
func.func @f(%m: memref<4x8xf32>, %v: vector<4xf32>, %i: index) {
  // expected-error @+1 {{selects a lane}}
  %r = vector.shuffle %v, %v [8] : vector<4xf32>, vector<4xf32>
  return
}

// -----
func.func @f(%m: memref<4x8xf32>, %v: vector<4xf32>, %i: index) {
  // expected-error @+1 {{does not support #vector.kind<xor>}}
  %r = vector.reduction <xor>, %v : vector<4xf32> into f32
  return
}

// -----
func.func @f(%m: memref<4x8xf32>, %v: vector<4xf32>, %i: index) {
  // expected-error @+1 {{a mask of type vector<4xi1>}}
  vector.maskedstore %m[%i, %i], %v, %v : memref<4x8xf32>, vector<4xf32>, vector<4xf32>
  return
}
