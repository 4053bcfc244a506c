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
      %9 = sair.map_reduce[d0:%5, d1:%3] %bias_1(d1) reduce[d2:%6] %X_1(d0, d2), %W_1(d2, d1) {
      ^bb0(%arg0: index, %arg1: index, %arg2: index, %arg3: f32, %arg4: f32, %arg5: f32):
        %12 = arith.mulf %arg4, %arg5 : f32
        %13 = arith.addf %arg3, %12 : f32
        sair.return %13 : f32
      } : #sair.shape<d0:dyn_range x d1:static_range<10> x d2:static_range<12>>, (f32, f32) -> f32
      %10 = sair.map[d0:%5, d1:%3] %9(d0, d1) {
      ^bb0(%arg0: index, %arg1: index, %arg2: f32):
        %zero = arith.constant 0.0 : f32
        %y = arith.maximumf %arg2, %zero : f32
        sair.return %y : f32
      } : #sair.shape<d0:dyn_range x d1:static_range<10>>, (f32) -> f32
      %11 = sair.from_scalar %empty : !sair.value<(), memref<?x10xf32>>
      sair.to_memref %11 memref[d0:%5, d1:%3] %10(d0, d1) {buffer_name = "buffer_3"} : #sair.shape<d0:dyn_range x d1:static_range<10>>, memref<?x10xf32>
      sair.exit
    }
    func.return %empty : memref<?x10xf32>
  }
}
