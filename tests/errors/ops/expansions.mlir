// An op that is read as others is checked before it is replaced.
func.func @f(%n: index) {
  // expected-error @+1 {{'scf.index_switch' needs 0 cases, but has 1}}
  "scf.index_switch"(%n) <{cases = array<i64: 1>}> ({ scf.yield }) : (index) -> ()
  return
}

// -----
func.func @f(%n: index) {
  %r = scf.index_switch %n -> index
  default {
    // expected-error @+1 {{needs 1 value, one for each result of 'scf.index_switch'}}
    scf.yield
  }
  return
}

// -----
func.func @f(%x: i8) {
  // expected-error @+1 {{this number does not fit in i8}}
  cf.switch %x : i8, [default: ^done, 256: ^done]
^done:
  return
}

// -----
func.func @f(%x: i8) {
  // expected-error @+1 {{needs 1 'case_operand_segments' that add up to its 0 operands}}
  "cf.switch"(%x)[^done, ^done] <{case_operand_segments = array<i32: 1>, operandSegmentSizes = array<i32: 1, 0, 0>}> : (i8) -> ()
^done:
  return
}

// -----
func.func @f(%n: index) {
  %r = scf.parallel (%i) = (%n) to (%n) step (%n) init (%n) -> index {
    // expected-error @+1 {{'scf.reduce' needs 2 block arguments, but has 1}}
    scf.reduce(%i : index) {
    ^bb0(%a: index):
      scf.reduce.return %a : index
    }
  }
  return
}

// -----
func.func @f(%n: index) {
  %zero = arith.constant 0 : index
  %step = scf.execute_region -> index { scf.yield %zero : index }
  // expected-error @+1 {{the step of a loop must be positive, but is 0}}
  scf.for %i = %n to %n step %step {
  }
  return
}

// -----
func.func @f(%x: vector<2x3xf32>) {
  // expected-error @+1 {{needs a result of type vector<3x2xf32>}}
  %r = vector.transpose %x, [1, 0] : vector<2x3xf32> to vector<2x3xf32>
  return
}

// -----
func.func @f(%x: vector<2x3xf32>) {
  // expected-error @+1 {{needs 'permutation' to hold different dimensions below 2}}
  %r = vector.transpose %x, [1, 1] : vector<2x3xf32> to vector<3x3xf32>
  return
}

// -----
func.func @f(%x: vector<2x3xf32>) {
  // expected-error @+1 {{needs 6 elements, but has 8}}
  %r = vector.shape_cast %x : vector<2x3xf32> to vector<8xf32>
  return
}

// -----
func.func @f(%x: vector<3xf32>) {
  // expected-error @+1 {{cannot stretch vector<3xf32> to vector<3x2xf32>}}
  %r = vector.broadcast %x : vector<3xf32> to vector<3x2xf32>
  return
}

// -----
func.func @f(%x: vector<4xf32>) {
  // expected-error @+1 {{has a slice that leaves dimension 0}}
  %r = vector.extract_strided_slice %x {offsets = [3], sizes = [2], strides = [1]} : vector<4xf32> to vector<2xf32>
  return
}

// -----
func.func @f(%x: vector<3xi8>) {
  // expected-error @+1 {{needs rows of as many bits}}
  %r = vector.bitcast %x : vector<3xi8> to vector<1xi32>
  return
}

// -----
func.func @f(%x: vector<2x3xf32>, %s: vector<2xf32>) {
  // expected-error @+1 {{has a kind that does not suit f32}}
  %r = vector.multi_reduction <xor>, %x, %s [1] : vector<2x3xf32> to vector<2xf32>
  return
}

// -----
func.func @f(%a: vector<3xf32>, %b: vector<4xf32>, %s: f32) {
  // expected-error @+1 {{has a size in dimension 0 of operand 1 that the others do not have}}
  %r = vector.contract {indexing_maps = [affine_map<(k) -> (k)>, affine_map<(k) -> (k)>, affine_map<(k) -> ()>],
      iterator_types = ["reduction"]} %a, %b, %s : vector<3xf32>, vector<4xf32> into f32
  return
}

// -----
func.func @f(%x: vector<4xf32>, %m: vector<3xi1>) {
  // expected-error @+1 {{needs a mask of type vector<4xi1>}}
  %r = vector.mask %m { vector.reduction <add>, %x : vector<4xf32> into f32 } : vector<3xi1> -> f32
  return
}

// -----
func.func @f(%m: memref<4xf32>, %i: index) {
  // expected-error @+1 {{reads one dimension of i8 as numbers}}
  %r = memref.view %m[%i][] : memref<4xf32> to memref<2xi32>
  return
}

// -----
func.func @f(%m: memref<f32>, %x: f32) {
  // expected-error @+1 {{cannot 'addi' f32}}
  %r = memref.atomic_rmw addi %x, %m[] : (f32, memref<f32>) -> f32
  return
}

// -----
func.func @f(%m: memref<2x3xf32>) {
  // expected-error @+1 {{needs a permutation}}
  %r = memref.transpose %m (i, j) -> (i, i) : memref<2x3xf32> to memref<2x2xf32>
  return
}

// -----
func.func @f(%m: memref<2xvector<4xf32>>, %i: index) {
  // expected-error @+1 {{needs 1 index, but has 2}}
  %r = memref.load %m[%i, %i] : memref<2xvector<4xf32>>
  return
}

// -----
func.func @f(%x: f32) {
  // expected-error @+1 {{to i32 has no meaning, and nothing undoes it}}
  %r = builtin.unrealized_conversion_cast %x : f32 to i32
  vector.print %r : i32
  return
}

// -----
func.func @f(%x: ui8) {
  // expected-error @+1 {{needs signless integers, but has ui8}}
  %r = arith.extsi %x : ui8 to i32
  return
}

// -----
func.func @f(%x: i32) {
  // expected-error @+1 {{needs floats, but has i32}}
  %r = math.isnan %x : i32
  return
}

// -----
func.func @f(%x: f32) {
  // expected-error @+1 {{needs 1 reduction, but has 2}}
  %r = affine.parallel (%i) = (0) to (4) reduce ("addf", "mulf") -> f32 {
    affine.yield %x : f32
  }
  return
}

// -----
func.func @f(%x: tensor<4x5xf32>, %at: tensor<3x1xindex>) {
  // expected-error @+1 {{does not select slices of type tensor<3x4xf32>}}
  %r = tensor.gather %x[%at] gather_dims([0]) : (tensor<4x5xf32>, tensor<3x1xindex>) -> tensor<3x4xf32>
  return
}

// -----
func.func @f(%x: tensor<4xf32>) {
  // expected-error @+1 {{needs a yielded value of type i1}}
  %r = tm_tensor.sort dimension(0) outs(%x : tensor<4xf32>) {
  ^bb0(%a: f32, %b: f32):
    tm_tensor.yield %a : f32
  } -> tensor<4xf32>
  return
}

// -----
func.func @f() {
  // expected-error @+1 {{uses a value that is not defined before it}}
  %r = math.isnan %r : i1
  return
}
