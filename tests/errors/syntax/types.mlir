// Types that are wrong, or that are named as not supported.
// expected-error @+1 {{the parts of a complex number must be f32 or f64, but are f16}}
func.func private @f(complex<f16>)

// -----
// expected-error @+1 {{the type 'i128' is not supported}}
func.func private @f(i128)

// -----
// expected-error @+1 {{the type '!llvm.ptr' is not supported}}
func.func private @f(!llvm.ptr)

// -----
// expected-error @+1 {{scalable vectors}}
func.func private @f(vector<[4]xf32>)

// -----
// expected-error @+1 {{static and positive}}
func.func private @f(vector<?xf32>)

// -----
// expected-error @+1 {{at most 1048576 elements}}
func.func private @f(vector<2000000xf32>)

// -----
// expected-error @+1 {{tensor encodings}}
func.func private @f(tensor<4xf32, #sparse_tensor.encoding<{}>>)

// -----
// expected-error @+1 {{not supported as an element type}}
func.func private @f(tensor<4xvector<4xf32>>)

// -----
// expected-error @+1 {{expected strides, an affine map or a memory space}}
func.func private @f(memref<4xf32, #other.tiled<2>>)

// -----
// expected-error @+1 {{2 strides, one for each dimension}}
func.func private @f(memref<4x4xf32, strided<[1]>>)

// -----
// expected-error @+1 {{not a set of strides}}
func.func private @f(memref<4x4xf32, affine_map<(i, j) -> (j, i)>>)

// -----
// expected-error @+1 {{does not fit in 64 bits}}
func.func private @f(memref<4294967296x4294967296xf32>)

// -----
// expected-error @+1 {{at most 16 dimensions}}
func.func private @f(memref<1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1xf32>)

// -----
// expected-error @+1 {{'!missing' is not defined}}
func.func private @f(!missing)

// -----
// expected-error @+1 {{must be positive}}
func.func private @f(!sair.static_range<0>)

// -----
// expected-error @+1 {{expected 'd0:'}}
func.func private @f(!sair.value<d1:dyn_range, f32>)

// -----
// expected-error @+1 {{'d0' is out of range}}
func.func private @f(!sair.dyn_range<d0:dyn_range(d0)>)

// -----
// expected-error @+1 {{are not a domain}}
func.func private @f(!sair.dyn_range<d0:dyn_range x d1:dyn_range(d0) x d2:dyn_range(d1)>)
