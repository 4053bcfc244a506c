module {
  func.func @parallel_memref(%A: memref<?x?xf32>, %B: memref<?x?xf32>) {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %m = memref.dim %A, %c0 : memref<?x?xf32>
    %n = memref.dim %A, %c1 : memref<?x?xf32>
    sair.program {
      %sm = sair.from_scalar %m : !sair.value<(), index>
      %sn = sair.from_scalar %n : !sair.value<(), index>
      %sA = sair.from_scalar %A : !sair.value<(), memref<?x?xf32>>
      %sB = sair.from_scalar %B : !sair.value<(), memref<?x?xf32>>
      %rm = sair.dyn_range %sm : !sair.dyn_range
      %rn = sair.dyn_range %sn : !sair.dyn_range
      %sources, %targets = sair.map[d0:%rm] %sA, %sn, %sB attributes {instances = [{
        expansion = "map",
        loop_nest = [{iter = #sair.mapping_expr<d0>, name = "loop_0"}],
        sequence = 0,
        storage = [
          {layout = #sair.named_mapping<[d0:"loop_0"] -> (d0)>, name = "buffer_0", space = "memory"},
          {layout = #sair.named_mapping<[d0:"loop_0"] -> (d0)>, name = "buffer_1", space = "memory"}
        ]
      }]} {
      ^bb0(%i: index, %A_in: memref<?x?xf32>, %n_in: index, %B_in: memref<?x?xf32>):
        %source = memref.subview %A_in[%i, 0] [1, %n_in] [1, 1] : memref<?x?xf32> to memref<?xf32, strided<[1], offset: ?>>
        %target = memref.subview %B_in[%i, 0] [1, %n_in] [1, 1] : memref<?x?xf32> to memref<?xf32, strided<[1], offset: ?>>
        sair.return %source, %target : memref<?xf32, strided<[1], offset: ?>>, memref<?xf32, strided<[1], offset: ?>>
      } : #sair.shape<d0:dyn_range>, (memref<?x?xf32>, index, memref<?x?xf32>) -> (memref<?xf32, strided<[1], offset: ?>>, memref<?xf32, strided<[1], offset: ?>>)
      %a = sair.load_from_memref[d0:%rm, d1:%rn] %sources(d0) {instances = [{
        expansion = "load",
        loop_nest = [
          {iter = #sair.mapping_expr<d0>, name = "loop_1", parallel},
          {iter = #sair.mapping_expr<d1>, name = "loop_2", vectorize = 8}
        ],
        sequence = 1,
        storage = [{layout = #sair.named_mapping<[d0:"loop_1", d1:"loop_2"] -> (d0, d1)>, name = "buffer_2", space = "memory"}]
      }], layout = #sair.mapping<2 : d1>} : memref<?xf32, strided<[1], offset: ?>> -> !sair.value<d0:dyn_range x d1:dyn_range, f32>
      %b = sair.map[d0:%rm, d1:%rn] %a(d0, d1) attributes {instances = [{
        expansion = "map",
        loop_nest = [
          {iter = #sair.mapping_expr<d0>, name = "loop_3", parallel},
          {iter = #sair.mapping_expr<d1>, name = "loop_4", vectorize = 4}
        ],
        sequence = 2,
        storage = [{layout = #sair.named_mapping<[d0:"loop_3", d1:"loop_4"] -> (d0, d1)>, name = "buffer_3", space = "memory"}]
      }]} {
      ^bb0(%i: index, %j: index, %a_ij: f32):
        %i_i64 = arith.index_cast %i : index to i64
        %i_f32 = arith.sitofp %i_i64 : i64 to f32
        %result = arith.addf %a_ij, %i_f32 : f32
        sair.return %result : f32
      } : #sair.shape<d0:dyn_range x d1:dyn_range>, (f32) -> f32
      sair.store_to_memref[d0:%rm, d1:%rn] %targets(d0), %b(d0, d1) {instances = [{
        expansion = "store",
        loop_nest = [
          {iter = #sair.mapping_expr<d0>, name = "loop_5"},
          {iter = #sair.mapping_expr<d1>, name = "loop_6", vectorize = 32}
        ],
        sequence = 3,
        storage = []
      }], layout = #sair.mapping<2 : d1>} : #sair.shape<d0:dyn_range x d1:dyn_range>, memref<?xf32, strided<[1], offset: ?>>
      sair.exit
    }
    func.return
  }
}
