// Wide arithmetic, indices, reductions of `affine.parallel`, and a region with branches.
func.func @wide(%a: vector<4xi64>, %b: vector<4xi64>) {
  %sum, %carry = arith.addui_extended %a, %b : vector<4xi64>, vector<4xi1>
  vector.print %sum : vector<4xi64>
  vector.print %carry : vector<4xi1>
  %low, %high = arith.mului_extended %a, %b : vector<4xi64>
  vector.print %high : vector<4xi64>
  %signed:2 = arith.mulsi_extended %a, %b : vector<4xi64>
  vector.print %signed#0 : vector<4xi64>
  vector.print %signed#1 : vector<4xi64>
  %x = arith.trunci %a : vector<4xi64> to vector<4xi48>
  %y = arith.trunci %b : vector<4xi64> to vector<4xi48>
  %odd:2 = arith.mulsi_extended %x, %y : vector<4xi48>
  %shown = arith.extsi %odd#1 : vector<4xi48> to vector<4xi64>
  vector.print %shown : vector<4xi64>
  return
}

func.func @indices(%i: index, %n: index) {
  %c4 = arith.constant 4 : index
  %parts:3 = affine.delinearize_index %i into (%c4, %n, %c4) : index, index, index
  vector.print %parts#0 : index
  vector.print %parts#1 : index
  vector.print %parts#2 : index
  %less = index.cmp ult(%i, %n)
  %true = index.bool.constant true
  %both = arith.xori %less, %true : i1
  vector.print %both : i1
  %bits = index.sizeof
  vector.print %bits : index

  %r:3 = affine.parallel (%j, %k) = (1, max(0, symbol(%n) - 2)) to (min(9, symbol(%i)), symbol(%n) * 2) step (3, 1)
      reduce ("addf", "ori", "muli") -> (f32, i32, i32) {
    %sum = arith.addi %j, %k overflow<nsw, nuw> : index
    %x = arith.index_cast %sum : index to i32
    %f = arith.sitofp %x : i32 to f32
    affine.yield %f, %x, %x : f32, i32, i32
  }
  vector.print %r#0 : f32
  vector.print %r#1 : i32
  vector.print %r#2 : i32

  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  scf.for %j = %c0 to %n step %c1 {
    %power = scf.execute_region -> index {
      cf.br ^test(%c0, %c1 : index, index)
    ^test(%k: index, %so_far: index):
      %more = arith.cmpi ult, %k, %j : index
      cf.cond_br %more, ^body, ^done
    ^body:
      %next = arith.addi %k, %c1 : index
      %product = arith.muli %so_far, %i : index
      cf.br ^test(%next, %product : index, index)
    ^done:
      scf.yield %so_far : index
    }
    vector.print %power : index
  }
  return
}

func.func @main() {
  %a = arith.constant dense<[-3, 81985529216486895, -9223372036854775808, 5]> : vector<4xi64>
  %b = arith.constant dense<[-7777777777777, -1311768467463790320, -9223372036854775808, 7]> : vector<4xi64>
  call @wide(%a, %b) : (vector<4xi64>, vector<4xi64>) -> ()
  %i = arith.constant 43 : index
  %n = arith.constant 3 : index
  call @indices(%i, %n) : (index, index) -> ()
  %unsigned = builtin.unrealized_conversion_cast %a : vector<4xi64> to vector<4xui64>
  %back = builtin.unrealized_conversion_cast %unsigned : vector<4xui64> to vector<4xi64>
  vector.print %back : vector<4xi64>
  %byte = arith.constant -56 : i8
  %pixel = builtin.unrealized_conversion_cast %byte : i8 to ui8
  vector.print %pixel : ui8
  return
}
