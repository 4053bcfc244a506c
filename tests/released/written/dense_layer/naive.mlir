module {
  func.func @dense_layer(%X: memref<?x12xf32> {sair.tensor}, %W: memref<12x10xf32> {sair.tensor}, %bias: memref<10xf32> {sair.tensor}) -> (memref<?x10xf32> {sair.tensor}) {
    %0 = arith.constant 0 : index
    %1 = memref.dim %X, %0 : memref<?x12xf32>
    %empty = memref.alloc(%1) {alignment = 64} : memref<?x10xf32>
    sair.program {
      %2 = sair.from_scalar %bias : !sair.value<(), memref<10xf32>>
      %3 = sair.static_range : !sair.static_range<10>
      %bias_1 = sair.from_memref %2 memref[d0:%3] {buffer_name = "buffer_0"} : #sair.shape<d0:static_range<10>>, memref<10xf32>
      %4 = sair.from_scalar %1 : !sair.value<(), index>
      %5 = sair.dyn_range %4 : !sair.dyn_range
      %6 = sair.static_range : !sair.static_range<12>
      %7 = sair.from_scalar %X : !sair.value<(), memref<?x12xf32>>
      %X_1 = sair.from_memref %7 memref[d0:%5, d1:%6] {buffer_name = "buffer_1"} : #sair.shape<d0:dyn_range x d1:static_range<12>>, memref<?x12xf32>
      %8 = sair.from_scalar %W : !sair.value<(), memref<12x10xf32>>
      %W_1 = sair.from_memref %8 memref[d0:%6, d1:%3] {buffer_name = "buffer_2"} : #sair.shape<d0:static_range<12> x d1:static_range<10>>, memref<12x10xf32>
      %9 = sair.copy[d0:%5, d1:%3] %bias_1(d1) {instances = [{
        expansion = "copy",
        loop_nest = [{iter = #sair.mapping_expr<d0>, name = "loop_0"}, {iter = #sair.mapping_expr<d1>, name = "loop_1"}],
        sequence = 0,
        storage = [{layout = #sair.named_mapping<[] -> ()>, space = "register"}]
      }]} : !sair.value<d0:dyn_range x d1:static_range<10>, f32>
      %10 = sair.fby[d0:%5, d1:%3] %9(d0, d1) then[d2:%6] %11(d0, d1, d2) : !sair.value<d0:dyn_range x d1:static_range<10> x d2:static_range<12>, f32>
      %11 = sair.map[d0:%5, d1:%3, d2:%6] %10(d0, d1, d2), %X_1(d0, d2), %W_1(d2, d1) attributes {instances = [{
        expansion = "map",
        loop_nest = [
          {iter = #sair.mapping_expr<d0>, name = "loop_0"},
          {iter = #sair.mapping_expr<d1>, name = "loop_1"},
          {iter = #sair.mapping_expr<d2>, name = "loop_2"}
        ],
        sequence = 1,
        storage = [{layout = #sair.named_mapping<[] -> ()>, space = "register"}]
      }]} {
      ^bb0(%arg0: index, %arg1: index, %arg2: index, %arg3: f32, %arg4: f32, %arg5: f32):
        %16 = arith.mulf %arg4, %arg5 : f32
        %17 = arith.addf %arg3, %16 : f32
        sair.return %17 : f32
      } : #sair.shape<d0:dyn_range x d1:static_range<10> x d2:static_range<12>>, (f32, f32, f32) -> f32
      %12 = sair.proj_last[d0:%5, d1:%3] of[d2:%6] %11(d0, d1, d2) : #sair.shape<d0:dyn_range x d1:static_range<10> x d2:static_range<12>>, f32
      %13 = sair.copy[d0:%5, d1:%3] %12(d0, d1) {instances = [{
        expansion = "copy",
        loop_nest = [{iter = #sair.mapping_expr<d0>, name = "loop_0"}, {iter = #sair.mapping_expr<d1>, name = "loop_1"}],
        sequence = 2,
        storage = [{layout = #sair.named_mapping<[d0:"loop_0", d1:"loop_1"] -> (d0, d1)>, name = "buffer_4", space = "memory"}]
      }]} : !sair.value<d0:dyn_range x d1:static_range<10>, f32>
      %14 = sair.map[d0:%5, d1:%3] %13(d0, d1) attributes {instances = [{
        expansion = "map",
        loop_nest = [{iter = #sair.mapping_expr<d0>, name = "loop_3"}, {iter = #sair.mapping_expr<d1>, name = "loop_4"}],
        sequence = 3,
        storage = [{layout = #sair.named_mapping<[d0:"loop_3", d1:"loop_4"] -> (d0, d1)>, name = "buffer_3", space = "memory"}]
      }]} {
      ^bb0(%arg0: index, %arg1: index, %arg2: f32):
        %zero = arith.constant 0.0 : f32
        %y = arith.maximumf %arg2, %zero : f32
        sair.return %y : f32
      } : #sair.shape<d0:dyn_range x d1:static_range<10>>, (f32) -> f32
      %15 = sair.from_scalar %empty : !sair.value<(), memref<?x10xf32>>
      sair.to_memref %15 memref[d0:%5, d1:%3] %14(d0, d1) {buffer_name = "buffer_3"} : #sair.shape<d0:dyn_range x d1:static_range<10>>, memref<?x10xf32>
      sair.exit
    }
    func.return %empty : memref<?x10xf32>
  }
}
