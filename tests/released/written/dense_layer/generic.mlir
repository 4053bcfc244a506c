"builtin.module"() ({
  "func.func"() <{function_type = (tensor<?x12xf32>, tensor<12x10xf32>, tensor<10xf32>) -> tensor<?x10xf32>, sym_name = "dense_layer"}> ({
  ^bb0(%X: tensor<?x12xf32>, %W: tensor<12x10xf32>, %bias: tensor<10xf32>):
    %c0 = "arith.constant"() <{value = 0 : index}> : () -> index
    %zero = "arith.constant"() <{value = 0.0 : f32}> : () -> f32
    %rows = "tensor.dim"(%X, %c0) : (tensor<?x12xf32>, index) -> index
    %empty = "tensor.empty"(%rows) : (index) -> tensor<?x10xf32>
    %start = "linalg.broadcast"(%bias, %empty) <{dimensions = array<i64: 0>}> ({
    ^bb0(%arg0: f32, %arg1: f32):
      "linalg.yield"(%arg0) : (f32) -> ()
    }) : (tensor<10xf32>, tensor<?x10xf32>) -> tensor<?x10xf32>
    %sum = "linalg.matmul"(%X, %W, %start) <{operandSegmentSizes = array<i32: 2, 1>}> ({
    ^bb0(%arg0: f32, %arg1: f32, %arg2: f32):
      %0 = "arith.mulf"(%arg0, %arg1) : (f32, f32) -> f32
      %1 = "arith.addf"(%arg2, %0) : (f32, f32) -> f32
      "linalg.yield"(%1) : (f32) -> ()
    }) : (tensor<?x12xf32>, tensor<12x10xf32>, tensor<?x10xf32>) -> tensor<?x10xf32>
    %Y = "linalg.map"(%sum, %empty) ({
    ^bb0(%x: f32):
      %y = "arith.maximumf"(%x, %zero) : (f32, f32) -> f32
      "linalg.yield"(%y) : (f32) -> ()
    }) : (tensor<?x10xf32>, tensor<?x10xf32>) -> tensor<?x10xf32>
    "func.return"(%Y) : (tensor<?x10xf32>) -> ()
  }) : () -> ()
}) : () -> ()
