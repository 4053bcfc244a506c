"builtin.module"() ({
  "func.func"() <{function_type = (memref<?x?xf32>, memref<?x?xf32>) -> (), sym_name = "softmax"}> ({
  ^bb0(%X: memref<?x?xf32>, %Y: memref<?x?xf32>):
    %0 = "arith.constant"() <{value = 0 : index}> : () -> index
    %m = "memref.dim"(%X, %0) : (memref<?x?xf32>, index) -> index
    %1 = "arith.constant"() <{value = 1 : index}> : () -> index
    %n = "memref.dim"(%X, %1) : (memref<?x?xf32>, index) -> index
    %2 = "memref.dim"(%Y, %0) : (memref<?x?xf32>, index) -> index
    %3 = "arith.cmpi"(%2, %m) <{predicate = 0}> : (index, index) -> i1
    "cf.assert"(%3) <{msg = "Y has {0} rows, but m is {1}, from X"}> : (i1) -> ()
    %4 = "memref.dim"(%Y, %1) : (memref<?x?xf32>, index) -> index
    %5 = "arith.cmpi"(%4, %n) <{predicate = 0}> : (index, index) -> i1
    "cf.assert"(%5) <{msg = "Y has {0} columns, but n is {1}, from X"}> : (i1) -> ()
    %6 = "arith.constant"() <{value = 0xFF800000 : f32}> : () -> f32
    %7 = "arith.constant"() <{value = 0.0 : f32}> : () -> f32
    "sair.program"() ({
      %8 = "sair.from_scalar"(%6) : (f32) -> !sair.value<(), f32>
      %9 = "sair.from_scalar"(%m) : (index) -> !sair.value<(), index>
      %m_range = "sair.dyn_range"(%9) <{mapping_array = [#sair.mapping<0>], operandSegmentSizes = array<i32: 0, 0, 1>}> : (!sair.value<(), index>) -> !sair.dyn_range
      %10 = "sair.copy"(%m_range, %8) <{mapping_array = [#sair.mapping<1>]}> : (!sair.dyn_range, !sair.value<(), f32>) -> !sair.value<d0:dyn_range, f32>
      %11 = "sair.from_scalar"(%n) : (index) -> !sair.value<(), index>
      %n_range = "sair.dyn_range"(%11) <{mapping_array = [#sair.mapping<0>], operandSegmentSizes = array<i32: 0, 0, 1>}> : (!sair.value<(), index>) -> !sair.dyn_range
      %12 = "sair.from_scalar"(%X) : (memref<?x?xf32>) -> !sair.value<(), memref<?x?xf32>>
      %13 = "sair.from_memref"(%m_range, %n_range, %12) <{buffer_name = "X", mapping_array = [#sair.mapping<2>], operandSegmentSizes = array<i32: 0, 2, 1>}> : (!sair.dyn_range, !sair.dyn_range, !sair.value<(), memref<?x?xf32>>) -> !sair.value<d0:dyn_range x d1:dyn_range, f32>
      %top = "sair.map_reduce"(%m_range, %n_range, %10, %13) <{mapping_array = [#sair.mapping<2 : d0>, #sair.mapping<2 : d0, d1>], operandSegmentSizes = array<i32: 1, 1, 1, 1>, shape = #sair.shape<d0:dyn_range x d1:dyn_range>}> ({
      ^bb0(%i: index, %j: index, %max: f32, %arg0: f32):
        %17 = "arith.maximumf"(%max, %arg0) : (f32, f32) -> f32
        "sair.return"(%17) : (f32) -> ()
      }) : (!sair.dyn_range, !sair.dyn_range, !sair.value<d0:dyn_range, f32>, !sair.value<d0:dyn_range x d1:dyn_range, f32>) -> !sair.value<d0:dyn_range, f32>
      %e = "sair.map"(%m_range, %n_range, %13, %top) <{mapping_array = [#sair.mapping<2 : d0, d1>, #sair.mapping<2 : d0>], operandSegmentSizes = array<i32: 2, 2>, shape = #sair.shape<d0:dyn_range x d1:dyn_range>}> ({
      ^bb0(%i: index, %j: index, %arg0: f32, %arg1: f32):
        %17 = "arith.subf"(%arg0, %arg1) : (f32, f32) -> f32
        %18 = "math.exp"(%17) : (f32) -> f32
        "sair.return"(%18) : (f32) -> ()
      }) : (!sair.dyn_range, !sair.dyn_range, !sair.value<d0:dyn_range x d1:dyn_range, f32>, !sair.value<d0:dyn_range, f32>) -> !sair.value<d0:dyn_range x d1:dyn_range, f32>
      %14 = "sair.from_scalar"(%7) : (f32) -> !sair.value<(), f32>
      %15 = "sair.copy"(%m_range, %14) <{mapping_array = [#sair.mapping<1>]}> : (!sair.dyn_range, !sair.value<(), f32>) -> !sair.value<d0:dyn_range, f32>
      %norm = "sair.map_reduce"(%m_range, %n_range, %15, %e) <{mapping_array = [#sair.mapping<2 : d0>, #sair.mapping<2 : d0, d1>], operandSegmentSizes = array<i32: 1, 1, 1, 1>, shape = #sair.shape<d0:dyn_range x d1:dyn_range>}> ({
      ^bb0(%i: index, %j: index, %sum: f32, %arg0: f32):
        %17 = "arith.addf"(%sum, %arg0) : (f32, f32) -> f32
        "sair.return"(%17) : (f32) -> ()
      }) : (!sair.dyn_range, !sair.dyn_range, !sair.value<d0:dyn_range, f32>, !sair.value<d0:dyn_range x d1:dyn_range, f32>) -> !sair.value<d0:dyn_range, f32>
      %Y_1 = "sair.map"(%m_range, %n_range, %e, %norm) <{mapping_array = [#sair.mapping<2 : d0, d1>, #sair.mapping<2 : d0>], operandSegmentSizes = array<i32: 2, 2>, shape = #sair.shape<d0:dyn_range x d1:dyn_range>}> ({
      ^bb0(%i: index, %j: index, %arg0: f32, %arg1: f32):
        %17 = "arith.divf"(%arg0, %arg1) : (f32, f32) -> f32
        "sair.return"(%17) : (f32) -> ()
      }) : (!sair.dyn_range, !sair.dyn_range, !sair.value<d0:dyn_range x d1:dyn_range, f32>, !sair.value<d0:dyn_range, f32>) -> !sair.value<d0:dyn_range x d1:dyn_range, f32>
      %16 = "sair.from_scalar"(%Y) : (memref<?x?xf32>) -> !sair.value<(), memref<?x?xf32>>
      "sair.to_memref"(%m_range, %n_range, %16, %Y_1) <{buffer_name = "Y", mapping_array = [#sair.mapping<2>, #sair.mapping<2 : d0, d1>], operandSegmentSizes = array<i32: 0, 2, 1, 1>, shape = #sair.shape<d0:dyn_range x d1:dyn_range>}> : (!sair.dyn_range, !sair.dyn_range, !sair.value<(), memref<?x?xf32>>, !sair.value<d0:dyn_range x d1:dyn_range, f32>) -> ()
      "sair.exit"() <{mapping_array = []}> : () -> ()
    }) : () -> ()
    "func.return"() : () -> ()
  }) : () -> ()
}) : () -> ()
