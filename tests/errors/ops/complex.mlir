func.func @f(%x: f32) {
  // expected-error @+1 {{'complex.neg' needs a complex type, but has f32}}
  %y = complex.neg %x : f32
  return
}

// -----

func.func @f(%z: complex<f32>) {
  // expected-error @+1 {{'arith.addf' needs floats, but has complex<f32>}}
  %y = arith.addf %z, %z : complex<f32>
  return
}

// -----

func.func @f(%z: complex<f32>) {
  // expected-error @+1 {{'complex.abs' needs a result of type f32, but has complex<f32>}}
  %y = "complex.abs"(%z) : (complex<f32>) -> complex<f32>
  return
}

// -----

func.func @f() {
  // expected-error @+1 {{'complex.constant' needs a real part of type f32, but has f64}}
  %z = complex.constant [1.0, 2.0] : complex<f32>
  return
}

// -----

func.func @f(%z: complex<f64>) {
  // expected-error @+1 {{needs a complex number, and an integer or a float of its width}}
  %bits = complex.bitcast %z : complex<f64> to i64
  return
}

// -----

// expected-error @+1 {{complex<f32> is not supported as an element type}}
func.func private @f(vector<4xcomplex<f32>>)
