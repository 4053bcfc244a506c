module {
  func.func @softmax(%X: memref<?x?xf32>, %Y: memref<?x?xf32>) {
    %0 = arith.constant 0 : index
    %m = memref.dim %X, %0 : memref<?x?xf32>
    %1 = arith.constant 1 : index
    %n = memref.dim %X, %1 : memref<?x?xf32>
    %2 = memref.dim %Y, %0 : memref<?x?xf32>
    %3 = arith.cmpi eq, %2, %m : index
    cf.assert %3, "Y has {0} rows, but m is {1}, from X"
    %4 = memref.dim %Y, %1 : memref<?x?xf32>
    %5 = arith.cmpi eq, %4, %n : index
    cf.assert %5, "Y has {0} columns, but n is {1}, from X"
    %6 = arith.constant 0xFF800000 : f32
    %7 = arith.constant 0.0 : f32
    sair.program {
      %8 = sair.from_scalar %6 : !sair.value<(), f32>
      %9 = sair.from_scalar %m : !sair.value<(), index>
      %m_range = sair.dyn_range %9 : !sair.dyn_range
      %10 = sair.from_scalar %n : !sair.value<(), index>
      %n_range = sair.dyn_range %10 : !sair.dyn_range
      %11 = sair.from_scalar %X : !sair.value<(), memref<?x?xf32>>
      %12 = sair.from_memref %11 memref[d0:%m_range, d1:%n_range] {buffer_name = "X"} : #sair.shape<d0:dyn_range x d1:dyn_range>, memref<?x?xf32>
      %13 = sair.copy[d0:%m_range] %8 {instances = [{
        expansion = "copy",
        loop_nest = [{iter = #sair.mapping_expr<d0>, name = "m_range.0", parallel}],
        sequence = 0,
        storage = [{layout = #sair.named_mapping<[] -> ()>, space = "register"}]
      }]} : !sair.value<d0:dyn_range, f32>
      %top = sair.map_reduce[d0:%m_range] %13(d0) reduce[d1:%n_range] %12(d0, d1) attributes {instances = [{
        loop_nest = [
          {iter = #sair.mapping_expr<d0>, name = "m_range.0", parallel},
          {iter = #sair.mapping_expr<d1>, name = "n_range.1", vectorize = 32}
        ],
        sequence = 1,
        storage = [{layout = #sair.named_mapping<[] -> ()>, space = "register"}]
      }]} {
      ^bb0(%i: index, %j: index, %max: f32, %arg0: f32):
        %17 = arith.maximumf %max, %arg0 : f32
        sair.return %17 : f32
      } : #sair.shape<d0:dyn_range x d1:dyn_range>, (f32) -> f32
      %e = sair.map[d0:%m_range, d1:%n_range] %12(d0, d1), %top(d0) attributes {instances = [{
        expansion = "map",
        loop_nest = [
          {iter = #sair.mapping_expr<d0>, name = "m_range.0", parallel},
          {iter = #sair.mapping_expr<d1>, name = "n_range.2", vectorize = 32}
        ],
        sequence = 3,
        storage = [{layout = #sair.named_mapping<[d0:"n_range.2"] -> (d0)>, name = "buffer_0", space = "memory"}]
      }]} {
      ^bb0(%i: index, %j: index, %arg0: f32, %arg1: f32):
        %17 = arith.subf %arg0, %arg1 : f32
        %18 = math.exp %17 : f32
        sair.return %18 : f32
      } : #sair.shape<d0:dyn_range x d1:dyn_range>, (f32, f32) -> f32
      %14 = sair.from_scalar %7 : !sair.value<(), f32>
      %15 = sair.copy[d0:%m_range] %14 {instances = [{
        expansion = "copy",
        loop_nest = [{iter = #sair.mapping_expr<d0>, name = "m_range.0", parallel}],
        sequence = 2,
        storage = [{layout = #sair.named_mapping<[] -> ()>, space = "register"}]
      }]} : !sair.value<d0:dyn_range, f32>
      %norm = sair.map_reduce[d0:%m_range] %15(d0) reduce[d1:%n_range] %e(d0, d1) attributes {instances = [{
        loop_nest = [
          {iter = #sair.mapping_expr<d0>, name = "m_range.0", parallel},
          {iter = #sair.mapping_expr<d1>, name = "n_range.2", vectorize = 32}
        ],
        sequence = 4,
        storage = [{layout = #sair.named_mapping<[] -> ()>, space = "register"}]
      }]} {
      ^bb0(%i: index, %j: index, %sum: f32, %arg0: f32):
        %17 = arith.addf %sum, %arg0 : f32
        sair.return %17 : f32
      } : #sair.shape<d0:dyn_range x d1:dyn_range>, (f32) -> f32
      %Y_1 = sair.map[d0:%m_range, d1:%n_range] %e(d0, d1), %norm(d0) attributes {instances = [{
        expansion = "map",
        loop_nest = [
          {iter = #sair.mapping_expr<d0>, name = "m_range.0", parallel},
          {iter = #sair.mapping_expr<d1>, name = "n_range.4", vectorize = 32}
        ],
        sequence = 5,
        storage = [{layout = #sair.named_mapping<[d0:"m_range.0", d1:"n_range.4"] -> (d0, d1)>, name = "Y", space = "memory"}]
      }]} {
      ^bb0(%i: index, %j: index, %arg0: f32, %arg1: f32):
        %17 = arith.divf %arg0, %arg1 : f32
        sair.return %17 : f32
      } : #sair.shape<d0:dyn_range x d1:dyn_range>, (f32, f32) -> f32
      %16 = sair.from_scalar %Y : !sair.value<(), memref<?x?xf32>>
      sair.to_memref %16 memref[d0:%m_range, d1:%n_range] %Y_1(d0, d1) {buffer_name = "Y"} : #sair.shape<d0:dyn_range x d1:dyn_range>, memref<?x?xf32>
      sair.exit
    }
    func.return
  }
}
