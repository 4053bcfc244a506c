// The reduction loop comes first, so Sair orders the two differently: Y[j] = 10·(0 + 1 + 2) + 3·j.
// run: X=zeros Y=zeros
// prints: = [30, 33]
func.func @main(%X: memref<3x2xindex>, %Y: memref<2xindex>) {
  %ten = arith.constant 10 : index
  linalg.generic {indexing_maps = [affine_map<(k, j) -> (k, j)>, affine_map<(k, j) -> (j)>],
                  iterator_types = ["reduction", "parallel"]}
      ins(%X : memref<3x2xindex>) outs(%Y : memref<2xindex>) {
  ^bb0(%x: index, %sum: index):
    %k = linalg.index 0 : index
    %j = linalg.index 1 : index
    %tens = arith.muli %k, %ten : index
    %term = arith.addi %tens, %j : index
    %next = arith.addi %sum, %term : index
    linalg.yield %next : index
  }
  func.return
}
