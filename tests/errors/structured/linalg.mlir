// The rules of linalg ops.
func.func @f(%a: tensor<4x5xf32>) {
  // expected-error @+1 {{needs equal sizes, but dimension 1 of operand 0 has 5}}
  %r = linalg.matmul ins(%a, %a : tensor<4x5xf32>, tensor<4x5xf32>) outs(%a : tensor<4x5xf32>) -> tensor<4x5xf32>
  return
}

// -----

func.func @f(%a: tensor<4x5xf32>, %v: tensor<4xf32>) {
  // expected-error @+1 {{needs operand 0 to have rank 2}}
  %r = linalg.matmul ins(%v, %a : tensor<4xf32>, tensor<4x5xf32>) outs(%a : tensor<4x5xf32>) -> tensor<4x5xf32>
  return
}

// -----

func.func @f(%v: tensor<4xf32>) {
  // expected-error @+1 {{needs 2 inputs, but has 1}}
  %r = linalg.add ins(%v : tensor<4xf32>) outs(%v : tensor<4xf32>) -> tensor<4xf32>
  return
}

// -----

func.func @f(%v: tensor<4xf32>) {
  // expected-error @+1 {{needs a result of type tensor<4xf32>}}
  %r = linalg.exp ins(%v : tensor<4xf32>) outs(%v : tensor<4xf32>) -> tensor<?xf32>
  return
}

// -----

func.func @f(%v: tensor<4xf32>, %x: memref<4xf32>) {
  // expected-error @+1 {{memref}}
  linalg.exp ins(%v : tensor<4xf32>) outs(%x : memref<4xf32>)
  return
}

// -----

func.func @f(%x: memref<4xi32>) {
  // expected-error @+1 {{is not defined on elements of type i32}}
  linalg.exp ins(%x : memref<4xi32>) outs(%x : memref<4xi32>)
  return
}

// -----

func.func @f(%x: memref<4xf32>) {
  // expected-error @+1 {{names no element-wise function}}
  linalg.elementwise kind=#linalg.elementwise_kind<gamma> ins(%x : memref<4xf32>) outs(%x : memref<4xf32>)
  return
}

// -----

func.func @f(%x: memref<4xf32>) {
  // expected-error @+1 {{needs 'strides' to hold 1 positive}}
  linalg.conv_1d {strides = dense<0> : tensor<1xi64>} ins(%x, %x : memref<4xf32>, memref<4xf32>) outs(%x : memref<4xf32>)
  return
}

// -----

func.func @f(%x: memref<4xf32>) {
  // expected-error @+1 {{needs 2 indexing maps, but has 1}}
  linalg.generic {indexing_maps = [affine_map<(i) -> (i)>], iterator_types = ["parallel"]}
      ins(%x : memref<4xf32>) outs(%x : memref<4xf32>) {
  ^bb0(%a: f32, %b: f32):
    linalg.yield %a : f32
  }
  return
}

// -----

func.func @f(%x: memref<4xf32>) {
  // expected-error @+1 {{reaches index 4 in dimension 0 of operand 0}}
  linalg.generic {indexing_maps = [affine_map<(i) -> (i + 1)>, affine_map<(i) -> (i)>], iterator_types = ["parallel"]}
      ins(%x : memref<4xf32>) outs(%x : memref<4xf32>) {
  ^bb0(%a: f32, %b: f32):
    linalg.yield %a : f32
  }
  return
}

// -----

func.func @f(%x: memref<4xf32>) {
  // expected-error @+1 {{has no extent for loop 0}}
  linalg.generic {indexing_maps = [affine_map<(i) -> (3 - i)>, affine_map<(i) -> (3 - i)>], iterator_types = ["parallel"]}
      ins(%x : memref<4xf32>) outs(%x : memref<4xf32>) {
  ^bb0(%a: f32, %b: f32):
    linalg.yield %a : f32
  }
  return
}

// -----

func.func @f(%x: memref<4xf32>) {
  // expected-error @+1 {{no symbols}}
  linalg.generic {indexing_maps = [affine_map<(i)[n] -> (i + n)>, affine_map<(i) -> (i)>], iterator_types = ["parallel"]}
      ins(%x : memref<4xf32>) outs(%x : memref<4xf32>) {
  ^bb0(%a: f32, %b: f32):
    linalg.yield %a : f32
  }
  return
}

// -----

func.func @f(%x: memref<4xf32>) {
  // expected-error @+1 {{needs 1 iterator type, but has 0}}
  linalg.generic {indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> (i)>], iterator_types = []}
      ins(%x : memref<4xf32>) outs(%x : memref<4xf32>) {
  ^bb0(%a: f32, %b: f32):
    linalg.yield %a : f32
  }
  return
}

// -----

func.func @f(%x: memref<4xf32>) {
  // expected-error @+1 {{needs 2 block arguments, but has 1}}
  linalg.generic {indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> (i)>], iterator_types = ["parallel"]}
      ins(%x : memref<4xf32>) outs(%x : memref<4xf32>) {
  ^bb0(%a: f32):
    linalg.yield %a : f32
  }
  return
}

// -----

func.func @f(%x: memref<4xf32>) {
  linalg.generic {indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> (i)>], iterator_types = ["parallel"]}
      ins(%x : memref<4xf32>) outs(%x : memref<4xf32>) {
  ^bb0(%a: f32, %b: f32):
    // expected-error @+1 {{needs 1 operand, but has 2}}
    linalg.yield %a, %b : f32, f32
  }
  return
}

// -----

func.func @f() {
  // expected-error @+1 {{must be inside the body of a linalg op}}
  %i = linalg.index 0 : index
  return
}

// -----

func.func @f(%a: tensor<4x5xf32>) {
  // expected-error @+1 {{different dimensions below 2 in 'permutation'}}
  %r = linalg.transpose ins(%a : tensor<4x5xf32>) outs(%a : tensor<4x5xf32>) permutation = [1, 1]
  return
}

// -----

func.func @f(%a: tensor<4x5xf32>, %s: tensor<f32>) {
  // expected-error @+1 {{ascending order}}
  %r = linalg.reduce { arith.addf } ins(%a : tensor<4x5xf32>) outs(%s : tensor<f32>) dimensions = [1, 0]
  return
}

// -----

func.func @f(%v: tensor<4xf32>) {
  // expected-error @+1 {{expected the name of an 'arith' or 'math' op}}
  %r = linalg.map { func.call } ins(%v : tensor<4xf32>) outs(%v : tensor<4xf32>)
  return
}

// -----

func.func @f(%v: tensor<4xf32>) {
  // expected-error @+1 {{linalg.winograd_filter_transform}}
  %r = linalg.winograd_filter_transform ins(%v : tensor<4xf32>)
  return
}

// -----

func.func @f(%a: memref<4x4xf32>) {
  // expected-error @+1 {{takes no 'indexing_maps'}}
  linalg.copy indexing_maps = [affine_map<(i, j) -> (j, i)>, affine_map<(i, j) -> (i, j)>]
      ins(%a : memref<4x4xf32>) outs(%a : memref<4x4xf32>)
  return
}

// -----

func.func @f(%a: memref<4xi8>, %b: memref<4xi32>) {
  // expected-error @+1 {{does not support #linalg.type_fn<zero_extend> as its 'cast'}}
  linalg.copy {cast = #linalg.type_fn<zero_extend>} ins(%a : memref<4xi8>) outs(%b : memref<4xi32>)
  return
}
