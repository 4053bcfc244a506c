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
func.func @f() {
  // expected-error @+1 {{'scf.execute_region' needs a body of one block}}
  scf.execute_region {
    cf.br ^next
  ^next:
    scf.yield
  }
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
func.func @f(%x: i64) {
  // expected-error @+1 {{supports integers of up to 32 bits, but has i64}}
  %r:2 = arith.mulsi_extended %x, %x : i64
  return
}

// -----
func.func @f(%n: index) {
  // expected-error @+1 {{the op 'index.cmp' is supported only in its custom form}}
  %r = "index.cmp"(%n, %n) <{pred = #index<cmp_predicate eq>}> : (index, index) -> i1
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
