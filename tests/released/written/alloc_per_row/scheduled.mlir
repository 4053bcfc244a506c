module {
  func.func @alloc_per_row(%A: memref<?x?xi32>, %Distinct: memref<?xi32>) {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %m = memref.dim %A, %c0 : memref<?x?xi32>
    %n = memref.dim %A, %c1 : memref<?x?xi32>
    sair.program {
      %sm = sair.from_scalar %m : !sair.value<(), index>
      %sn = sair.from_scalar %n : !sair.value<(), index>
      %sA = sair.from_scalar %A : !sair.value<(), memref<?x?xi32>>
      %sDistinct = sair.from_scalar %Distinct : !sair.value<(), memref<?xi32>>
      %rm = sair.dyn_range %sm : !sair.dyn_range
      %tables = sair.alloc[d0:%rm] {instances = [{
        expansion = "alloc",
        loop_nest = [{iter = #sair.mapping_expr<d0>, name = "loop_0"}],
        sequence = 0,
        storage = [{layout = #sair.named_mapping<[d0:"loop_0"] -> (d0)>, name = "buffer_0", space = "memory"}]
      }]} : !sair.value<d0:dyn_range, memref<16xi32>>
      %counts, %used = sair.map[d0:%rm] %tables(d0), %sn, %sA attributes {instances = [{
        expansion = "map",
        loop_nest = [{iter = #sair.mapping_expr<d0>, name = "loop_1"}],
        sequence = 1,
        storage = [
          {layout = #sair.named_mapping<[d0:"loop_1"] -> (d0)>, name = "Distinct", space = "memory"},
          {layout = #sair.named_mapping<[d0:"loop_1"] -> (d0)>, name = "buffer_1", space = "memory"}
        ]
      }]} {
      ^bb0(%i: index, %table: memref<16xi32>, %n_in: index, %A_in: memref<?x?xi32>):
        %c16 = arith.constant 16 : index
        %k0 = arith.constant 0 : index
        %k1 = arith.constant 1 : index
        %c0_i32 = arith.constant 0 : i32
        %c1_i32 = arith.constant 1 : i32
        scf.for %slot = %k0 to %c16 step %k1 {
          memref.store %c0_i32, %table[%slot] : memref<16xi32>
        }
        scf.for %j = %k0 to %n_in step %k1 {
          %a_elt = memref.load %A_in[%i, %j] : memref<?x?xi32>
          %a_elt_index = arith.index_cast %a_elt : i32 to index
          memref.store %c1_i32, %table[%a_elt_index] : memref<16xi32>
        }
        %seen_final = scf.for %entry = %k0 to %c16 step %k1 iter_args(%seen_so_far = %c0_i32) -> (i32) {
          %table_elt = memref.load %table[%entry] : memref<16xi32>
          %next_seen = arith.addi %seen_so_far, %table_elt : i32
          scf.yield %next_seen : i32
        }
        sair.return %seen_final, %table : i32, memref<16xi32>
      } : #sair.shape<d0:dyn_range>, (memref<16xi32>, index, memref<?x?xi32>) -> (i32, memref<16xi32>)
      sair.free[d0:%rm] %used(d0) {instances = [{
        expansion = "free",
        loop_nest = [{iter = #sair.mapping_expr<d0>, name = "loop_2"}],
        sequence = 2,
        storage = []
      }]} : !sair.value<d0:dyn_range, memref<16xi32>>
      sair.to_memref %sDistinct memref[d0:%rm] %counts(d0) {buffer_name = "Distinct"} : #sair.shape<d0:dyn_range>, memref<?xi32>
      sair.exit
    }
    func.return
  }
}
