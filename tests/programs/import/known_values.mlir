// Each kind of linalg op once, against values worked out beforehand. With base = 1, A is [[1, 2], [3, 4]].
// run: base=1 product=zeros sums=zeros window=zeros
// prints: product: 2x2xi64 = [7, 10, 15, 22]
// prints: sums: 2xi64 = [22, 32]
// prints: window: 1xi64 = [1508]
// prints: result0: 2x2xi64 = [7, 10, 15, 22]
#both = affine_map<(i, j) -> (i, j)>
func.func @main(%base: index, %product: memref<2x2xi64>, %sums: memref<2xi64>, %window: memref<1xi64>)
    -> tensor<2x2xi64> {
  // Only an output, and a captured scalar.
  %A = memref.alloca() : memref<2x2xi64>
  linalg.generic {indexing_maps = [#both], iterator_types = ["parallel", "parallel"]} outs(%A : memref<2x2xi64>) {
  ^bb0(%old: i64):
    %i = linalg.index 0 : index
    %j = linalg.index 1 : index
    %at = affine.apply affine_map<(i, j)[base] -> (2 * i + j + base)>(%i, %j)[%base]
    %a = arith.index_cast %at : index to i64
    linalg.yield %a : i64
  }
  // A reduction with two inputs.
  linalg.generic {indexing_maps = [affine_map<(i, j, k) -> (i, k)>, affine_map<(i, j, k) -> (k, j)>,
                                   affine_map<(i, j, k) -> (i, j)>],
                  iterator_types = ["parallel", "parallel", "reduction"]}
      ins(%A, %A : memref<2x2xi64>, memref<2x2xi64>) outs(%product : memref<2x2xi64>) {
  ^bb0(%a: i64, %b: i64, %sum: i64):
    %term = arith.muli %a, %b : i64
    %next = arith.addi %sum, %term : i64
    linalg.yield %next : i64
  }
  // A column sum.
  linalg.reduce ins(%product : memref<2x2xi64>) outs(%sums : memref<2xi64>) dimensions = [0]
    (%x: i64, %sum: i64) {
      %next = arith.addi %x, %sum : i64
      linalg.yield %next : i64
    }
  // An index that is a sum of loops.
  linalg.generic {indexing_maps = [affine_map<(i, k) -> (i + k)>, affine_map<(i, k) -> (k)>, affine_map<(i, k) -> (i)>],
                  iterator_types = ["parallel", "reduction"]}
      ins(%sums, %sums : memref<2xi64>, memref<2xi64>) outs(%window : memref<1xi64>) {
  ^bb0(%x: i64, %w: i64, %sum: i64):
    %term = arith.muli %x, %w : i64
    %next = arith.addi %sum, %term : i64
    linalg.yield %next : i64
  }
  // A named op, on tensors.
  %T = arith.constant dense<[[1, 2], [3, 4]]> : tensor<2x2xi64>
  %zeros = arith.constant dense<0> : tensor<2x2xi64>
  %square = linalg.matmul ins(%T, %T : tensor<2x2xi64>, tensor<2x2xi64>) outs(%zeros : tensor<2x2xi64>) -> tensor<2x2xi64>
  func.return %square : tensor<2x2xi64>
}
