// The rules of tensor ops.
func.func @f() {
  // expected-error @+1 {{needs 1 size, but has 0}}
  %t = tensor.empty() : tensor<?xf32>
  return
}

// -----

func.func @f(%v: tensor<4xf32>) {
  // expected-error @+1 {{sizes that agree}}
  %t = tensor.cast %v : tensor<4xf32> to tensor<5xf32>
  return
}

// -----

func.func @f(%v: tensor<4xf32>) {
  // expected-error @+1 {{needs 1 index, but has 0}}
  %e = tensor.extract %v[] : tensor<4xf32>
  return
}

// -----

func.func @f(%e: f32) {
  // expected-error @+1 {{needs 4 elements, but has 1}}
  %t = tensor.from_elements %e : tensor<4xf32>
  return
}

// -----

func.func @f(%v: tensor<4xf32>) {
  // expected-error @+1 {{sizes that agree}}
  %t = tensor.concat dim(0) %v, %v : (tensor<4xf32>, tensor<4xf32>) -> tensor<9xf32>
  return
}

// -----

func.func @f(%v: tensor<4xf32>, %e: f32) {
  // expected-error @+1 {{sizes that agree}}
  %t = tensor.pad %v low[1] high[1] {
  ^bb0(%i: index):
    tensor.yield %e : f32
  } : tensor<4xf32> to tensor<5xf32>
  return
}

// -----

func.func @f(%v: tensor<4xf32>, %a: tensor<4x5xf32>) {
  // expected-error @+1 {{sizes that agree}}
  %t = tensor.pack %v inner_dims_pos = [0] inner_tiles = [5] into %a : tensor<4xf32> -> tensor<4x5xf32>
  return
}

// -----

func.func @f(%v: tensor<4xf32>, %s: tensor<1xi32>) {
  // expected-error @+1 {{needs a shape of 2 integers}}
  %t = tensor.reshape %v(%s) : (tensor<4xf32>, tensor<1xi32>) -> tensor<2x2xf32>
  return
}

// -----

func.func @f() {
  // expected-error @+1 {{@missing}}
  %t = ml_program.global_load @missing : tensor<4xf32>
  return
}

// -----

func.func @f(%v: tensor<4xf32>) {
  scf.forall (%i) in (4) {
    scf.forall.in_parallel {
      // expected-error @+1 {{one of the 'shared_outs'}}
      tensor.parallel_insert_slice %v into %v[0] [4] [1] : tensor<4xf32> into tensor<4xf32>
    }
  }
  return
}
