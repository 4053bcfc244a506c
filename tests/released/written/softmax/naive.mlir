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
      %10 = sair.copy[d0:%m_range] %8 {instances = [{
        expansion = "copy",
        loop_nest = [{iter = #sair.mapping_expr<d0>, name = "loop_0"}],
        sequence = 0,
        storage = [{layout = #sair.named_mapping<[d0:"loop_0"] -> (d0)>, name = "buffer_0", space = "memory"}]
      }]} : !sair.value<d0:dyn_range, f32>
      %11 = sair.from_scalar %n : !sair.value<(), index>
      %n_range = sair.dyn_range %11 : !sair.dyn_range
      %12 = sair.from_scalar %X : !sair.value<(), memref<?x?xf32>>
      %13 = sair.from_memref %12 memref[d0:%m_range, d1:%n_range] {buffer_name = "X"} : #sair.shape<d0:dyn_range x d1:dyn_range>, memref<?x?xf32>
      %14 = sair.copy[d0:%m_range] %10(d0) {instances = [{
        expansion = "copy",
        loop_nest = [{iter = #sair.mapping_expr<d0>, name = "loop_1"}],
        sequence = 1,
        storage = [{layout = #sair.named_mapping<[] -> ()>, space = "register"}]
      }]} : !sair.value<d0:dyn_range, f32>
      %15 = sair.fby[d0:%m_range] %14(d0) then[d1:%n_range] %16(d0, d1) : !sair.value<d0:dyn_range x d1:dyn_range, f32>
      %16 = sair.map[d0:%m_range, d1:%n_range] %15(d0, d1), %13(d0, d1) attributes {instances = [{
        expansion = "map",
        loop_nest = [{iter = #sair.mapping_expr<d0>, name = "loop_1"}, {iter = #sair.mapping_expr<d1>, name = "loop_2"}],
        sequence = 2,
        storage = [{layout = #sair.named_mapping<[] -> ()>, space = "register"}]
      }]} {
      ^bb0(%i: index, %j: index, %max: f32, %arg0: f32):
        %25 = arith.maximumf %max, %arg0 : f32
        sair.return %25 : f32
      } : #sair.shape<d0:dyn_range x d1:dyn_range>, (f32, f32) -> f32
      %top = sair.proj_last[d0:%m_range] of[d1:%n_range] %16(d0, d1) : #sair.shape<d0:dyn_range x d1:dyn_range>, f32
      %17 = sair.copy[d0:%m_range] %top(d0) {instances = [{
        expansion = "copy",
        loop_nest = [{iter = #sair.mapping_expr<d0>, name = "loop_1"}],
        sequence = 3,
        storage = [{layout = #sair.named_mapping<[d0:"loop_1"] -> (d0)>, name = "buffer_1", space = "memory"}]
      }]} : !sair.value<d0:dyn_range, f32>
      %e = sair.map[d0:%m_range, d1:%n_range] %13(d0, d1), %17(d0) attributes {instances = [{
        expansion = "map",
        loop_nest = [{iter = #sair.mapping_expr<d0>, name = "loop_3"}, {iter = #sair.mapping_expr<d1>, name = "loop_4"}],
        sequence = 4,
        storage = [{layout = #sair.named_mapping<[d0:"loop_3", d1:"loop_4"] -> (d0, d1)>, name = "buffer_2", space = "memory"}]
      }]} {
      ^bb0(%i: index, %j: index, %arg0: f32, %arg1: f32):
        %25 = arith.subf %arg0, %arg1 : f32
        %26 = math.exp %25 : f32
        sair.return %26 : f32
      } : #sair.shape<d0:dyn_range x d1:dyn_range>, (f32, f32) -> f32
      %18 = sair.from_scalar %7 : !sair.value<(), f32>
      %19 = sair.copy[d0:%m_range] %18 {instances = [{
        expansion = "copy",
        loop_nest = [{iter = #sair.mapping_expr<d0>, name = "loop_5"}],
        sequence = 5,
        storage = [{layout = #sair.named_mapping<[d0:"loop_5"] -> (d0)>, name = "buffer_3", space = "memory"}]
      }]} : !sair.value<d0:dyn_range, f32>
      %20 = sair.copy[d0:%m_range] %19(d0) {instances = [{
        expansion = "copy",
        loop_nest = [{iter = #sair.mapping_expr<d0>, name = "loop_6"}],
        sequence = 6,
        storage = [{layout = #sair.named_mapping<[] -> ()>, space = "register"}]
      }]} : !sair.value<d0:dyn_range, f32>
      %21 = sair.fby[d0:%m_range] %20(d0) then[d1:%n_range] %22(d0, d1) : !sair.value<d0:dyn_range x d1:dyn_range, f32>
      %22 = sair.map[d0:%m_range, d1:%n_range] %21(d0, d1), %e(d0, d1) attributes {instances = [{
        expansion = "map",
        loop_nest = [{iter = #sair.mapping_expr<d0>, name = "loop_6"}, {iter = #sair.mapping_expr<d1>, name = "loop_7"}],
        sequence = 7,
        storage = [{layout = #sair.named_mapping<[] -> ()>, space = "register"}]
      }]} {
      ^bb0(%i: index, %j: index, %sum: f32, %arg0: f32):
        %25 = arith.addf %sum, %arg0 : f32
        sair.return %25 : f32
      } : #sair.shape<d0:dyn_range x d1:dyn_range>, (f32, f32) -> f32
      %norm = sair.proj_last[d0:%m_range] of[d1:%n_range] %22(d0, d1) : #sair.shape<d0:dyn_range x d1:dyn_range>, f32
      %23 = sair.copy[d0:%m_range] %norm(d0) {instances = [{
        expansion = "copy",
        loop_nest = [{iter = #sair.mapping_expr<d0>, name = "loop_6"}],
        sequence = 8,
        storage = [{layout = #sair.named_mapping<[d0:"loop_6"] -> (d0)>, name = "buffer_4", space = "memory"}]
      }]} : !sair.value<d0:dyn_range, f32>
      %Y_1 = sair.map[d0:%m_range, d1:%n_range] %e(d0, d1), %23(d0) attributes {instances = [{
        expansion = "map",
        loop_nest = [{iter = #sair.mapping_expr<d0>, name = "loop_8"}, {iter = #sair.mapping_expr<d1>, name = "loop_9"}],
        sequence = 9,
        storage = [{layout = #sair.named_mapping<[d0:"loop_8", d1:"loop_9"] -> (d0, d1)>, name = "Y", space = "memory"}]
      }]} {
      ^bb0(%i: index, %j: index, %arg0: f32, %arg1: f32):
        %25 = arith.divf %arg0, %arg1 : f32
        sair.return %25 : f32
      } : #sair.shape<d0:dyn_range x d1:dyn_range>, (f32, f32) -> f32
      %24 = sair.from_scalar %Y : !sair.value<(), memref<?x?xf32>>
      sair.to_memref %24 memref[d0:%m_range, d1:%n_range] %Y_1(d0, d1) {buffer_name = "Y"} : #sair.shape<d0:dyn_range x d1:dyn_range>, memref<?x?xf32>
      sair.exit
    }
    func.return
  }
}
