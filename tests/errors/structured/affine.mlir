// The rules of affine ops.
func.func @f(%n: index) {
  // expected-error @+1 {{expected 2 dimensions and 0 symbols, but found 1 and 0}}
  %i = affine.apply affine_map<(i, j) -> (i + j)>(%n)
  return
}

// -----

func.func @f(%n: index) {
  // expected-error @+1 {{needs 1 result in its map, but has 2}}
  %i = affine.apply affine_map<(i) -> (i, i)>(%n)
  return
}

// -----

func.func @f(%x: memref<4xf32>) {
  // expected-error @+1 {{needs 1 index, but has 2}}
  %e = affine.load %x[0, 0] : memref<4xf32>
  return
}

// -----

func.func @f() {
  // expected-error @+1 {{step}}
  affine.for %i = 0 to 4 step 0 {
  }
  return
}
