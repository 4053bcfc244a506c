// The types of `arith` and `math` ops.
func.func @f(%i: i32, %x: f32) {
  // expected-error @+1 {{needs floats, but has i32}}
  %r = arith.addf %i, %i : i32
  return
}

// -----
func.func @f(%i: i32, %x: f32) {
  // expected-error @+1 {{needs 2 operands, but has 1}}
  %r = arith.addi %i : i32
  return
}

// -----
func.func @f(%i: i32, %x: f32) {
  // expected-error @+1 {{an integer and a wider one}}
  %r = arith.extsi %i : i32 to i8
  return
}

// -----
func.func @f(%i: i32, %x: f32) {
  // expected-error @+1 {{an integer other than 'index'}}
  %r = arith.fptosi %x : f32 to index
  return
}

// -----
func.func @f(%i: i32, %x: f32) {
  // expected-error @+1 {{of one width}}
  %r = arith.bitcast %x : f32 to i64
  return
}

// -----
func.func @f(%i: i32, %x: f32) {
  // expected-error @+1 {{needs a result of type f32}}
  %r = arith.sitofp %i : i32 to vector<4xf32>
  return
}

// -----
func.func @f(%i: i32, %x: f32) {
  // expected-error @+1 {{a predicate such as 'eq'}}
  %r = arith.cmpi olt, %i, %i : i32
  return
}

// -----
func.func @f(%i: i32, %x: f32) {
  // expected-error @+1 {{an integer from 0 to 9}}
  %r = "arith.cmpi"(%i, %i) {predicate = 10} : (i32, i32) -> i1
  return
}

// -----
func.func @f(%i: i32, %x: f32) {
  // expected-error @+1 {{does not support #arith.fastmath<reckless>}}
  %r = arith.addf %x, %x fastmath<reckless> : f32
  return
}

// -----
func.func @f(%i: i32, %x: f32) {
  // expected-error @+1 {{a condition of type i1}}
  %r = arith.select %i, %x, %x : f32
  return
}

// -----
func.func @f(%i: i32, %x: f32) {
  // expected-error @+1 {{a result of type i32}}
  %r = "arith.constant"() {value = 1 : i32} : () -> f32
  return
}

// -----
func.func @f(%i: i32, %x: f32) {
  // expected-error @+1 {{a float and an integer}}
  %r = math.fpowi %x, %x : f32, f32
  return
}
