// Functions, loops and branches.
func.func @f() -> f32 {
  // expected-error @+1 {{needs 1 operand, but has 0}}
  return
}

// -----
func.func @f() {
  // expected-error @+1 {{must end in 'func.return' or a branch}}
  %c = arith.constant true
}

// -----
// expected-error @+1 {{needs 1 named argument}}
func.func @f(f32) {
  return
}

// -----
func.func @f(%c: i1, %x: f32, %n: index) {
  // expected-error @+1 {{must be the last op}}
  return
  return
}

// -----
module {
  // expected-error @+1 {{belongs in a function}}
  %c = arith.constant true
}

// -----
func.func @f(%c: i1, %x: f32, %n: index) {
  // expected-error @+1 {{needs 3 arguments, but has 1}}
  call @f(%c) : (i1) -> ()
  return
}

// -----
func.func @f(%c: i1, %x: f32, %n: index) {
  // expected-error @+1 {{needs an 'else'}}
  %r = scf.if %c -> f32 {
    scf.yield %x : f32
  }
  return
}

// -----
func.func @f(%c: i1, %x: f32, %n: index) {
  %r = scf.for %i = %n to %n step %n iter_args(%a = %x) -> f32 {
    // expected-error @+1 {{an operand of type f32, but has index}}
    scf.yield %i : index
  }
  return
}

// -----
func.func @f(%c: i1, %x: f32, %n: index) {
  // expected-error @+1 {{a body that ends in 'scf.yield'}}
  scf.if %c {
    func.return
  }
  return
}

// -----
func.func @f(%c: i1, %x: f32, %n: index) {
  // expected-error @+1 {{ends in 'scf.condition'}}
  scf.while : () -> () {
    scf.yield
  } do {
    scf.yield
  }
  return
}

// -----
func.func @f(%c: i1, %x: f32, %n: index) {
  // expected-error @+1 {{needs 1 block argument}}
  scf.parallel (%i, %j) = (%n) to (%n) step (%n) {
  }
  return
}

// -----
func.func @f(%x: f32) {
  // expected-error @+1 {{an operand of type i32}}
  cf.br ^next(%x : f32)
^next(%i: i32):
  return
}

// -----
func.func @f(%n: index) {
  %zero = arith.constant 0 : index
  // expected-error @+1 {{must be positive, but is 0}}
  scf.for %i = %zero to %n step %zero {
  }
  return
}

// -----
// The loop is checked before the constant that is its step.
func.func @f() {
  cf.br ^define
^use:
  scf.forall (%i) = (0) to (1) step (%step) {}
  return
^define:
  // expected-error @+1 {{needs the attribute 'value'}}
  %step = "arith.constant"() : () -> index
  cf.br ^use
}

// -----
func.func @f(%n: index) {
  // expected-error @+1 {{supports only signed bounds}}
  scf.for %i = %n to %n step %n {
  } {unsignedCmp}
  return
}
