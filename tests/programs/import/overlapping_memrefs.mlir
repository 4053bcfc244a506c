// On memrefs the loops are the meaning, also where operands overlap: as views, as arguments, or through a global.
// check: A=random B=random v=random
memref.global "private" @table : memref<20xi32> = dense<3>
func.func private @multiply(%A: memref<20x20xi32>, %B: memref<20x20xi32>, %C: memref<20x20xi32>) {
  linalg.matmul ins(%A, %B : memref<20x20xi32>, memref<20x20xi32>) outs(%C : memref<20x20xi32>)
  return
}
func.func private @add_reversed_table(%v: memref<20xi32>) {
  %table = memref.get_global @table : memref<20xi32>
  linalg.generic {indexing_maps = [affine_map<(i) -> (19 - i)>, affine_map<(i) -> (i)>], iterator_types = ["parallel"]}
      ins(%table : memref<20xi32>) outs(%v : memref<20xi32>) {
  ^bb0(%a: i32, %b: i32):
    %sum = arith.addi %a, %b : i32
    linalg.yield %sum : i32
  }
  return
}
func.func @main(%A: memref<20x20xi32>, %B: memref<20x20xi32>, %v: memref<20xi32>) {
  call @multiply(%A, %B, %B) : (memref<20x20xi32>, memref<20x20xi32>, memref<20x20xi32>) -> ()
  linalg.transpose ins(%A : memref<20x20xi32>) outs(%A : memref<20x20xi32>) permutation = [1, 0]
  %head = memref.subview %v[0] [19] [1] : memref<20xi32> to memref<19xi32, strided<[1]>>
  %tail = memref.subview %v[1] [19] [1] : memref<20xi32> to memref<19xi32, strided<[1], offset: 1>>
  linalg.add ins(%head, %tail : memref<19xi32, strided<[1]>>, memref<19xi32, strided<[1], offset: 1>>)
      outs(%tail : memref<19xi32, strided<[1], offset: 1>>)
  %table = memref.get_global @table : memref<20xi32>
  call @add_reversed_table(%table) : (memref<20xi32>) -> ()
  linalg.matvec ins(%A, %table : memref<20x20xi32>, memref<20xi32>) outs(%v : memref<20xi32>)
  return
}
