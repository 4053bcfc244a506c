func.func private @visit(index)

func.func @grid(%m: index, %n: index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  scf.parallel (%i, %j) = (%c0, %c0) to (%m, %n) step (%c1, %c1) {
    %start = arith.muli %i, %n : index
    %number = arith.addi %start, %j : index
    func.call @visit(%number) : (index) -> ()
  }
  return
}

func.func @two_grids(%m: index, %n: index) {
  func.call @grid(%m, %n) : (index, index) -> ()
  func.call @grid(%m, %n) : (index, index) -> ()
  return
}
