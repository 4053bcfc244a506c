// Both switches, with cases out of order, and values that pass to the chosen block.
// run: --entry by_region n=7
// prints: = 70
// run: --entry by_region n=-2
// prints: = -20
// run: --entry by_region n=3
// prints: = 9
// run: --entry by_region n=4
// prints: = 4
// run: --entry by_block x=5
// prints: = 10
// run: --entry by_block x=-1
// prints: = 1
// run: --entry by_block x=0
// prints: = 100
// run: --entry by_block x=6
// prints: = 6
func.func @by_region(%n: index) -> index {
  %ten = arith.constant 10 : index
  %r = scf.index_switch %n -> index
  case 7 {
    %seventy = arith.constant 70 : index
    scf.yield %seventy : index
  }
  case -2 {
    %scaled = arith.muli %n, %ten : index
    scf.yield %scaled : index
  }
  case 3 {
    %square = scf.execute_region -> index {
      %product = arith.muli %n, %n : index
      scf.yield %product : index
    }
    scf.yield %square : index
  }
  default {
    scf.yield %n : index
  }
  return %r : index
}

func.func @by_block(%x: i8) -> i8 {
  %two = arith.constant 2 : i8
  cf.switch %x : i8, [
    default: ^done(%x : i8),
    5: ^product(%x, %two : i8, i8),
    0: ^hundred,
    -1: ^product(%x, %x : i8, i8)
  ]
^product(%a: i8, %b: i8):
  %p = arith.muli %a, %b : i8
  cf.br ^done(%p : i8)
^hundred:
  %hundred = arith.constant 100 : i8
  cf.br ^done(%hundred : i8)
^done(%r: i8):
  return %r : i8
}
