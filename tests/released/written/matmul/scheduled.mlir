module {
  func.func @matmul(%A: memref<?x?xf32>, %B: memref<?x?xf32>, %C: memref<?x?xf32>) {
    %0 = arith.constant 0 : index
    %m = memref.dim %A, %0 : memref<?x?xf32>
    %1 = arith.constant 1 : index
    %k = memref.dim %A, %1 : memref<?x?xf32>
    %2 = memref.dim %B, %0 : memref<?x?xf32>
    %3 = arith.cmpi eq, %2, %k : index
    cf.assert %3, "B has {0} rows, but k is {1}, from A"
    %n = memref.dim %B, %1 : memref<?x?xf32>
    %4 = memref.dim %C, %0 : memref<?x?xf32>
    %5 = arith.cmpi eq, %4, %m : index
    cf.assert %5, "C has {0} rows, but m is {1}, from A"
    %6 = memref.dim %C, %1 : memref<?x?xf32>
    %7 = arith.cmpi eq, %6, %n : index
    cf.assert %7, "C has {0} columns, but n is {1}, from B"
    %8 = arith.constant 0.0 : f32
    %9 = arith.muli %n, %k : index
    %10 = arith.constant 8 : index
    %11 = arith.cmpi sle, %n, %10 : index
    %12 = arith.constant 8192 : index
    %13 = arith.cmpi sle, %9, %12 : index
    %14 = arith.ori %11, %13 : i1
    scf.if %14 {
      sair.program {
        %15 = sair.from_scalar %8 : !sair.value<(), f32>
        %16 = sair.from_scalar %m : !sair.value<(), index>
        %m_range = sair.dyn_range %16 : !sair.dyn_range
        %17 = sair.from_scalar %n : !sair.value<(), index>
        %n_range = sair.dyn_range %17 : !sair.dyn_range
        %18 = sair.from_scalar %k : !sair.value<(), index>
        %k_range = sair.dyn_range %18 : !sair.dyn_range
        %19 = sair.from_scalar %A : !sair.value<(), memref<?x?xf32>>
        %20 = sair.from_memref %19 memref[d0:%m_range, d1:%k_range] {buffer_name = "A"} : #sair.shape<d0:dyn_range x d1:dyn_range>, memref<?x?xf32>
        %21 = sair.from_scalar %B : !sair.value<(), memref<?x?xf32>>
        %22 = sair.from_memref %21 memref[d0:%k_range, d1:%n_range] {buffer_name = "B"} : #sair.shape<d0:dyn_range x d1:dyn_range>, memref<?x?xf32>
        %23 = sair.copy[d0:%m_range, d1:%n_range] %15 {instances = [{
          expansion = "copy",
          loop_nest = [
            {iter = #sair.mapping_expr<stripe(d0, [8])>, name = "m_range.15", parallel},
            {iter = #sair.mapping_expr<stripe(d1, [8])>, name = "n_range.16"},
            {iter = #sair.mapping_expr<stripe(d0, [8, 1])>, name = "m_range.17", unroll = 8},
            {iter = #sair.mapping_expr<stripe(d1, [8, 1])>, name = "n_range.18", vectorize = 8}
          ],
          sequence = 0,
          storage = [{layout = #sair.named_mapping<[d0:"m_range.17", d1:"n_range.18"] -> (d0, d1)>, name = "buffer_0", space = "memory"}]
        }]} : !sair.value<d0:dyn_range x d1:dyn_range, f32>
        %C_1 = sair.map_reduce[d0:%m_range, d1:%n_range] %23(d0, d1) reduce[d2:%k_range] %20(d0, d2), %22(d2, d1) attributes {instances = [{
          loop_nest = [
            {iter = #sair.mapping_expr<stripe(d0, [8])>, name = "m_range.15", parallel},
            {iter = #sair.mapping_expr<stripe(d1, [8])>, name = "n_range.16"},
            {iter = #sair.mapping_expr<d2>, name = "k_range.19"},
            {iter = #sair.mapping_expr<stripe(d0, [8, 1])>, name = "m_range.20", unroll = 8},
            {iter = #sair.mapping_expr<stripe(d1, [8, 1])>, name = "n_range.21", vectorize = 8}
          ],
          sequence = 1,
          storage = [{layout = #sair.named_mapping<[d0:"m_range.20", d1:"n_range.21"] -> (d0, d1)>, name = "buffer_0", space = "memory"}]
        }]} {
        ^bb0(%i: index, %j: index, %l: index, %sum: f32, %arg0: f32, %arg1: f32):
          %26 = arith.mulf %arg0, %arg1 : f32
          %27 = arith.addf %sum, %26 : f32
          sair.return %27 : f32
        } : #sair.shape<d0:dyn_range x d1:dyn_range x d2:dyn_range>, (f32, f32) -> f32
        %24 = sair.from_scalar %C : !sair.value<(), memref<?x?xf32>>
        %25 = sair.copy[d0:%m_range, d1:%n_range] %C_1(d0, d1) {instances = [{
          expansion = "copy",
          loop_nest = [
            {iter = #sair.mapping_expr<stripe(d0, [8])>, name = "m_range.15", parallel},
            {iter = #sair.mapping_expr<stripe(d1, [8])>, name = "n_range.16"},
            {iter = #sair.mapping_expr<stripe(d0, [8, 1])>, name = "m_range.22", unroll = 8},
            {iter = #sair.mapping_expr<stripe(d1, [8, 1])>, name = "n_range.23", vectorize = 8}
          ],
          sequence = 2,
          storage = [{layout = #sair.named_mapping<[d0:"m_range.15", d1:"n_range.16", d2:"m_range.22", d3:"n_range.23"] -> (unstripe(d0, d2, [8, 1]), unstripe(d1, d3, [8, 1]))>, name = "C", space = "memory"}]
        }]} : !sair.value<d0:dyn_range x d1:dyn_range, f32>
        sair.to_memref %24 memref[d0:%m_range, d1:%n_range] %25(d0, d1) {buffer_name = "C"} : #sair.shape<d0:dyn_range x d1:dyn_range>, memref<?x?xf32>
        sair.exit
      }
    } else {
      sair.program {
        %15 = sair.from_scalar %8 : !sair.value<(), f32>
        %16 = sair.from_scalar %m : !sair.value<(), index>
        %m_range = sair.dyn_range %16 : !sair.dyn_range
        %17 = sair.from_scalar %n : !sair.value<(), index>
        %n_range = sair.dyn_range %17 : !sair.dyn_range
        %18 = sair.from_scalar %k : !sair.value<(), index>
        %k_range = sair.dyn_range %18 : !sair.dyn_range
        %19 = sair.from_scalar %A : !sair.value<(), memref<?x?xf32>>
        %20 = sair.from_memref %19 memref[d0:%m_range, d1:%k_range] {buffer_name = "A"} : #sair.shape<d0:dyn_range x d1:dyn_range>, memref<?x?xf32>
        %21 = sair.from_scalar %B : !sair.value<(), memref<?x?xf32>>
        %22 = sair.from_memref %21 memref[d0:%k_range, d1:%n_range] {buffer_name = "B"} : #sair.shape<d0:dyn_range x d1:dyn_range>, memref<?x?xf32>
        %23 = sair.copy[d0:%m_range, d1:%n_range] %15 {instances = [{
          expansion = "copy",
          loop_nest = [
            {iter = #sair.mapping_expr<stripe(d1, [64])>, name = "n_range.0", parallel},
            {iter = #sair.mapping_expr<stripe(d0, [384])>, name = "m_range.1", parallel},
            {iter = #sair.mapping_expr<stripe(d0, [384, 6])>, name = "m_range.6"},
            {iter = #sair.mapping_expr<stripe(d1, [64, 16])>, name = "n_range.7"},
            {iter = #sair.mapping_expr<stripe(d0, [384, 6, 1])>, name = "m_range.8", unroll = 6},
            {iter = #sair.mapping_expr<stripe(d1, [64, 16, 1])>, name = "n_range.9", vectorize = 16}
          ],
          sequence = 1,
          storage = [{layout = #sair.named_mapping<[d0:"m_range.8", d1:"n_range.9"] -> (d0, d1)>, name = "buffer_0", space = "memory"}]
        }]} : !sair.value<d0:dyn_range x d1:dyn_range, f32>
        %24 = sair.copy[d0:%k_range, d1:%n_range] %22(d0, d1) {instances = [{
          expansion = "copy",
          loop_nest = [
            {iter = #sair.mapping_expr<stripe(d1, [64])>, name = "n_range.0", parallel},
            {iter = #sair.mapping_expr<none>, name = "m_range.1", parallel},
            {iter = #sair.mapping_expr<d0>, name = "k_range.2"},
            {iter = #sair.mapping_expr<stripe(d1, [64, 16])>, name = "n_range.3"},
            {iter = #sair.mapping_expr<stripe(d1, [64, 16, 1])>, name = "n_range.4", vectorize = 16}
          ],
          sequence = 0,
          storage = [{layout = #sair.named_mapping<[d0:"k_range.2", d1:"n_range.3", d2:"n_range.4"] -> (d1, d0, d2)>, name = "packed.5", space = "memory"}]
        }]} : !sair.value<d0:dyn_range x d1:dyn_range, f32>
        %C_2 = sair.map_reduce[d0:%m_range, d1:%n_range] %23(d0, d1) reduce[d2:%k_range] %20(d0, d2), %24(d2, d1) attributes {instances = [{
          loop_nest = [
            {iter = #sair.mapping_expr<stripe(d1, [64])>, name = "n_range.0", parallel},
            {iter = #sair.mapping_expr<stripe(d0, [384])>, name = "m_range.1", parallel},
            {iter = #sair.mapping_expr<stripe(d0, [384, 6])>, name = "m_range.6"},
            {iter = #sair.mapping_expr<stripe(d1, [64, 16])>, name = "n_range.7"},
            {iter = #sair.mapping_expr<d2>, name = "k_range.10"},
            {iter = #sair.mapping_expr<stripe(d0, [384, 6, 1])>, name = "m_range.11", unroll = 6},
            {iter = #sair.mapping_expr<stripe(d1, [64, 16, 1])>, name = "n_range.12", vectorize = 16}
          ],
          sequence = 2,
          storage = [{layout = #sair.named_mapping<[d0:"m_range.11", d1:"n_range.12"] -> (d0, d1)>, name = "buffer_0", space = "memory"}]
        }]} {
        ^bb0(%i: index, %j: index, %l: index, %sum: f32, %arg0: f32, %arg1: f32):
          %27 = arith.mulf %arg0, %arg1 : f32
          %28 = arith.addf %sum, %27 : f32
          sair.return %28 : f32
        } : #sair.shape<d0:dyn_range x d1:dyn_range x d2:dyn_range>, (f32, f32) -> f32
        %25 = sair.from_scalar %C : !sair.value<(), memref<?x?xf32>>
        %26 = sair.copy[d0:%m_range, d1:%n_range] %C_2(d0, d1) {instances = [{
          expansion = "copy",
          loop_nest = [
            {iter = #sair.mapping_expr<stripe(d1, [64])>, name = "n_range.0", parallel},
            {iter = #sair.mapping_expr<stripe(d0, [384])>, name = "m_range.1", parallel},
            {iter = #sair.mapping_expr<stripe(d0, [384, 6])>, name = "m_range.6"},
            {iter = #sair.mapping_expr<stripe(d1, [64, 16])>, name = "n_range.7"},
            {iter = #sair.mapping_expr<stripe(d0, [384, 6, 1])>, name = "m_range.13", unroll = 6},
            {iter = #sair.mapping_expr<stripe(d1, [64, 16, 1])>, name = "n_range.14", vectorize = 16}
          ],
          sequence = 3,
          storage = [{layout = #sair.named_mapping<[d0:"n_range.0", d1:"m_range.1", d2:"m_range.6", d3:"n_range.7", d4:"m_range.13", d5:"n_range.14"] -> (unstripe(d1, d2, d4, [384, 6, 1]), unstripe(d0, d3, d5, [64, 16, 1]))>, name = "C", space = "memory"}]
        }]} : !sair.value<d0:dyn_range x d1:dyn_range, f32>
        sair.to_memref %25 memref[d0:%m_range, d1:%n_range] %26(d0, d1) {buffer_name = "C"} : #sair.shape<d0:dyn_range x d1:dyn_range>, memref<?x?xf32>
        sair.exit
      }
    }
    func.return
  }
}
