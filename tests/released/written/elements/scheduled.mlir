module {
  func.func @elements(%X: memref<?xf64>, %Half: memref<?xf16>, %Brain: memref<?xbf16>, %Byte: memref<?xi8>, %Long: memref<?xi64>, %Flag: memref<?xi1>) -> f64 {
    %0 = arith.constant 0 : index
    %n = memref.dim %X, %0 : memref<?xf64>
    %1 = memref.dim %Half, %0 : memref<?xf16>
    %2 = arith.cmpi eq, %1, %n : index
    cf.assert %2, "Half has {0} elements, but n is {1}, from X"
    %3 = memref.dim %Brain, %0 : memref<?xbf16>
    %4 = arith.cmpi eq, %3, %n : index
    cf.assert %4, "Brain has {0} elements, but n is {1}, from X"
    %5 = memref.dim %Byte, %0 : memref<?xi8>
    %6 = arith.cmpi eq, %5, %n : index
    cf.assert %6, "Byte has {0} elements, but n is {1}, from X"
    %7 = memref.dim %Long, %0 : memref<?xi64>
    %8 = arith.cmpi eq, %7, %n : index
    cf.assert %8, "Long has {0} elements, but n is {1}, from X"
    %9 = memref.dim %Flag, %0 : memref<?xi1>
    %10 = arith.cmpi eq, %9, %n : index
    cf.assert %10, "Flag has {0} elements, but n is {1}, from X"
    %11 = arith.constant 0.0 : f64
    %12 = sair.program {
      %13 = sair.from_scalar %n : !sair.value<(), index>
      %n_range = sair.dyn_range %13 : !sair.dyn_range
      %14 = sair.from_scalar %X : !sair.value<(), memref<?xf64>>
      %15 = sair.from_memref %14 memref[d0:%n_range] {buffer_name = "X"} : #sair.shape<d0:dyn_range>, memref<?xf64>
      %Half_1 = sair.map[d0:%n_range] %15(d0) attributes {instances = [{
        expansion = "map",
        loop_nest = [
          {iter = #sair.mapping_expr<stripe(d0, [4096])>, name = "n_range.0", parallel},
          {iter = #sair.mapping_expr<stripe(d0, [4096, 1])>, name = "n_range.2", vectorize = 16}
        ],
        sequence = 0,
        storage = [{layout = #sair.named_mapping<[d0:"n_range.0", d1:"n_range.2"] -> (unstripe(d0, d1, [4096, 1]))>, name = "Half", space = "memory"}]
      }]} {
      ^bb0(%i: index, %arg0: f64):
        %22 = arith.truncf %arg0 : f64 to f16
        sair.return %22 : f16
      } : #sair.shape<d0:dyn_range>, (f64) -> f16
      %16 = sair.from_scalar %Half : !sair.value<(), memref<?xf16>>
      sair.to_memref %16 memref[d0:%n_range] %Half_1(d0) {buffer_name = "Half"} : #sair.shape<d0:dyn_range>, memref<?xf16>
      %Brain_1 = sair.map[d0:%n_range] %15(d0) attributes {instances = [{
        expansion = "map",
        loop_nest = [
          {iter = #sair.mapping_expr<stripe(d0, [4096])>, name = "n_range.0", parallel},
          {iter = #sair.mapping_expr<stripe(d0, [4096, 1])>, name = "n_range.2", vectorize = 16}
        ],
        sequence = 1,
        storage = [{layout = #sair.named_mapping<[d0:"n_range.0", d1:"n_range.2"] -> (unstripe(d0, d1, [4096, 1]))>, name = "Brain", space = "memory"}]
      }]} {
      ^bb0(%i: index, %arg0: f64):
        %22 = arith.truncf %arg0 : f64 to bf16
        sair.return %22 : bf16
      } : #sair.shape<d0:dyn_range>, (f64) -> bf16
      %17 = sair.from_scalar %Brain : !sair.value<(), memref<?xbf16>>
      sair.to_memref %17 memref[d0:%n_range] %Brain_1(d0) {buffer_name = "Brain"} : #sair.shape<d0:dyn_range>, memref<?xbf16>
      %Byte_1 = sair.map[d0:%n_range] %15(d0) attributes {instances = [{
        expansion = "map",
        loop_nest = [
          {iter = #sair.mapping_expr<stripe(d0, [4096])>, name = "n_range.0", parallel},
          {iter = #sair.mapping_expr<stripe(d0, [4096, 1])>, name = "n_range.2", vectorize = 16}
        ],
        sequence = 2,
        storage = [{layout = #sair.named_mapping<[d0:"n_range.0", d1:"n_range.2"] -> (unstripe(d0, d1, [4096, 1]))>, name = "Byte", space = "memory"}]
      }]} {
      ^bb0(%i: index, %arg0: f64):
        %22 = arith.constant 100.0 : f64
        %23 = arith.mulf %22, %arg0 : f64
        %24 = arith.fptosi %23 : f64 to i8
        sair.return %24 : i8
      } : #sair.shape<d0:dyn_range>, (f64) -> i8
      %18 = sair.from_scalar %Byte : !sair.value<(), memref<?xi8>>
      sair.to_memref %18 memref[d0:%n_range] %Byte_1(d0) {buffer_name = "Byte"} : #sair.shape<d0:dyn_range>, memref<?xi8>
      %Long_1 = sair.map[d0:%n_range] %15(d0) attributes {instances = [{
        expansion = "map",
        loop_nest = [
          {iter = #sair.mapping_expr<stripe(d0, [4096])>, name = "n_range.0", parallel},
          {iter = #sair.mapping_expr<stripe(d0, [4096, 1])>, name = "n_range.2", vectorize = 16}
        ],
        sequence = 3,
        storage = [{layout = #sair.named_mapping<[d0:"n_range.0", d1:"n_range.2"] -> (unstripe(d0, d1, [4096, 1]))>, name = "Long", space = "memory"}]
      }]} {
      ^bb0(%i: index, %arg0: f64):
        %22 = arith.constant 1.0e+12 : f64
        %23 = arith.mulf %22, %arg0 : f64
        %24 = arith.fptosi %23 : f64 to i64
        sair.return %24 : i64
      } : #sair.shape<d0:dyn_range>, (f64) -> i64
      %19 = sair.from_scalar %Long : !sair.value<(), memref<?xi64>>
      sair.to_memref %19 memref[d0:%n_range] %Long_1(d0) {buffer_name = "Long"} : #sair.shape<d0:dyn_range>, memref<?xi64>
      %Flag_1 = sair.map[d0:%n_range] %15(d0) attributes {instances = [{
        expansion = "map",
        loop_nest = [
          {iter = #sair.mapping_expr<stripe(d0, [4096])>, name = "n_range.0", parallel},
          {iter = #sair.mapping_expr<stripe(d0, [4096, 1])>, name = "n_range.2", vectorize = 16}
        ],
        sequence = 4,
        storage = [{layout = #sair.named_mapping<[d0:"n_range.0", d1:"n_range.2"] -> (unstripe(d0, d1, [4096, 1]))>, name = "Flag", space = "memory"}]
      }]} {
      ^bb0(%i: index, %arg0: f64):
        %22 = arith.constant 0.0 : f64
        %23 = arith.cmpf ogt, %arg0, %22 : f64
        sair.return %23 : i1
      } : #sair.shape<d0:dyn_range>, (f64) -> i1
      %20 = sair.from_scalar %Flag : !sair.value<(), memref<?xi1>>
      sair.to_memref %20 memref[d0:%n_range] %Flag_1(d0) {buffer_name = "Flag"} : #sair.shape<d0:dyn_range>, memref<?xi1>
      %21 = sair.from_scalar %11 : !sair.value<(), f64>
      %total = sair.map_reduce %21 reduce[d0:%n_range] %15(d0) attributes {instances = [{
        loop_nest = [
          {iter = #sair.mapping_expr<stripe(d0, [16384])>, name = "n_range.4", parallel},
          {iter = #sair.mapping_expr<stripe(d0, [16384, 1])>, name = "n_range.5", vectorize = 16}
        ],
        sequence = 5,
        storage = [{layout = #sair.named_mapping<[] -> ()>, space = "register"}]
      }]} {
      ^bb0(%i: index, %sum: f64, %arg0: f64):
        %22 = arith.addf %sum, %arg0 : f64
        sair.return %22 : f64
      } : #sair.shape<d0:dyn_range>, (f64) -> f64
      %result = sair.map %total attributes {instances = [{
        expansion = "map",
        loop_nest = [],
        sequence = 6,
        storage = [{layout = #sair.named_mapping<[] -> ()>, space = "register"}]
      }]} {
      ^bb0(%arg0: f64):
        sair.return %arg0 : f64
      } : #sair.shape<()>, (f64) -> f64
      sair.exit %result : f64
    } : f64
    func.return %12 : f64
  }
}
