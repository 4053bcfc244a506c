// check: n=27 step=3
// check: n=1 step=9223372036854775807
// run: n=27 step=0
// fails: step
func.func private @factorial(%n: i64) -> i64 {
  %one = arith.constant 1 : i64
  %is_last = arith.cmpi sle, %n, %one : i64
  cf.cond_br %is_last, ^done(%one : i64), ^smaller
^multiply:
  %product = arith.muli %n, %rest : i64
  cf.br ^done(%product : i64)
^done(%result: i64):
  return %result : i64
^smaller:
  %less = arith.subi %n, %one : i64
  %rest = call @factorial(%less) : (i64) -> i64
  cf.br ^multiply
}

func.func @main(%n: i64, %step: index) -> (i64, i64, i8, index, i64) {
  %zero = arith.constant 0 : i64
  %one = arith.constant 1 : i64
  %factorial = call @factorial(%n) : (i64) -> i64
  %halved:2 = scf.while (%x = %n, %steps = %zero) : (i64, i64) -> (i64, i64) {
    %goes_on = arith.cmpi sgt, %x, %one : i64
    scf.condition(%goes_on) %steps, %x : i64, i64
  } do {
  ^bb0(%count: i64, %y: i64):
    %half = arith.shrsi %y, %one : i64
    %more = arith.addi %count, %one : i64
    scf.yield %half, %more : i64, i64
  }
  // Neither index may wrap around.
  %low = arith.constant 100 : i8
  %high = arith.constant 127 : i8
  %twenty = arith.constant 20 : i8
  %last = scf.for %i = %low to %high step %twenty iter_args(%seen = %twenty) -> i8 : i8 {
    scf.yield %i : i8
  }
  %c2 = arith.constant 2 : index
  %c9 = arith.constant 9 : index
  %sum = scf.for %i = %c2 to %c9 step %step iter_args(%total = %c2) -> index {
    %next = arith.addi %total, %i : index
    scf.yield %next : index
  }
  %is_one = arith.cmpi eq, %n, %one : i64
  cf.cond_br %is_one, ^end(%zero : i64), ^end(%n : i64)
^end(%chosen: i64):
  return %factorial, %halved#0, %last, %sum, %chosen : i64, i64, i8, index, i64
}
