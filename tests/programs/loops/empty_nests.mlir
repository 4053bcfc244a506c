// A nest without points is skipped, however long its other loops are.
// check: --entry product A=zeros:1099511627776x0 B=zeros:0x0 C=zeros:1099511627776x0
// check: --entry product A=zeros:0x0 B=zeros:0x1099511627776 C=zeros:0x1099511627776
// check: --entry product A=zeros:0x1099511627776 B=zeros:1099511627776x0 C=zeros:0x0
// check: --entry product A=zeros:5x0 B=zeros:0x7 C=random:5x7
// check: --entry total A=zeros:1099511627776x0 start=random
// check: --entry total A=random:9x7 start=random
// check: --entry diagonals A=zeros:1099511627776x0 sums=random:3
// check: --entry diagonals A=random:9x7 sums=random:10
func.func @product(%A: memref<?x?xf32>, %B: memref<?x?xf32>, %C: memref<?x?xf32>) {
  linalg.matmul ins(%A, %B : memref<?x?xf32>, memref<?x?xf32>) outs(%C : memref<?x?xf32>)
  return
}
func.func @total(%A: tensor<?x?xi32>, %start: tensor<i32>) -> tensor<i32> {
  %sum = linalg.reduce { arith.addi } ins(%A : tensor<?x?xi32>) outs(%start : tensor<i32>) dimensions = [0, 1]
  return %sum : tensor<i32>
}
func.func @diagonals(%A: memref<?x?xi32>, %sums: memref<?xi32>) {
  linalg.generic {indexing_maps = [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (i mod 4 + j)>],
                  iterator_types = ["reduction", "reduction"]} ins(%A : memref<?x?xi32>) outs(%sums : memref<?xi32>) {
  ^bb0(%a: i32, %old: i32):
    %new = arith.addi %old, %a : i32
    linalg.yield %new : i32
  }
  return
}
