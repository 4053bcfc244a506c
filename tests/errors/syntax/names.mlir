// Names of values, blocks and symbols, and where they can be used.
func.func @f(%c: i1, %x: f32) {
  // expected-error @+1 {{'%y' is not defined}}
  %b = arith.addf %x, %y : f32
  return
}

// -----
func.func @f(%c: i1, %x: f32) {
  // expected-error @+1 {{'%x' is defined twice}}
  %x = arith.negf %x : f32
  return
}

// -----
func.func @f(%c: i1, %x: f32) {
  // expected-error @+1 {{'%x' has type f32, but is used as f64}}
  %b = arith.negf %x : f64
  return
}

// -----
func.func @f(%c: i1, %x: f32) {
  // expected-error @+1 {{'%x#1' does not exist}}
  %b = arith.negf %x#1 : f32
  return
}

// -----
func.func @f(%c: i1, %x: f32) {
  // expected-error @+1 {{is given names for 2}}
  %a, %b = arith.negf %x : f32
  return
}

// -----
func.func @f(%c: i1, %x: f32) {
  // expected-error @+1 {{'%b', which is not defined before it}}
  %a = arith.negf %b : f32
  %b = arith.negf %x : f32
  return
}

// -----
func.func @f(%c: i1, %x: f32) {
  scf.if %c {
    %a = arith.negf %x : f32
  }
  // expected-error @+1 {{'%a' is not defined}}
  %b = arith.negf %a : f32
  return
}

// -----
func.func @f(%c: i1, %x: f32) -> f32 {
  cf.cond_br %c, ^left, ^join
^left:
  %a = arith.negf %x : f32
  cf.br ^join
^join:
  // expected-error @+1 {{not defined before it on every path}}
  return %a : f32
}

// -----
func.func @f(%c: i1, %x: f32) {
  // expected-error @+1 {{'^nowhere' is not defined}}
  cf.br ^nowhere
  return
}

// -----
func.func @f() {
^entry:
  // expected-error @+1 {{not to the first}}
  cf.br ^entry
}

// -----
func.func private @f()
module {
  // expected-error @+1 {{'@f' is defined twice}}
  func.func private @f()
}

// -----
func.func @f(%c: i1, %x: f32) {
  // expected-error @+1 {{there is no 'func.func' of that name}}
  call @g() : () -> ()
  return
}

// -----
func.func @f(%c: i1, %x: f32) {
  // expected-error @+1 {{the op 'gpu.barrier' is not supported}}
  gpu.barrier
  return
}

// -----
// expected-error @+1 {{--allow-unregistered-dialect}}
"gpu.barrier"() : () -> ()

// -----
func.func @f() {
  // expected-error @+1 {{expected '=', but found '#3'}}
  %x#3 = arith.constant 1 : index
  return
}
