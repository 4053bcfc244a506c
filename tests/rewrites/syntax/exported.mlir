// What other tools write: aliases, locations, inner modules, resources, affine layouts, flags and pass scripts.
#rows = affine_map<(i, j)[offset] -> (8 * i + j + offset)>
#columns = strided<[1, ?], offset: 2>
!row = memref<?xf32, affine_map<(i) -> (i)>>
#here = loc("model.py":1:1)
module @model attributes {torch.debug_module_name = "Net", dlti.spec = #dlti.dl_spec<#dlti.dl_entry<"a", 1>>} {
  memref.global "private" constant @weights : memref<2xf32> = dense_resource<weights> {alignment = 64}
  module {
    func.func private @layouts(memref<4x8xf32, #rows>, memref<4x?xf32, #columns>, !row, memref<*xf32>, tensor<0xf32>)
  }
  func.func @"odd name"(%x: f32 {llvm.noundef} loc("x"), %i: i32) -> (f32 {tag}) {
    %bias = arith.constant dense_resource<weights> : tensor<2xf32> loc(#here)
    %sum = arith.addf %x, %x fastmath<nnan, ninf> : f32 loc(fused[#here, #later])
    %next = arith.addi %i, %i overflow<nsw> : i32
    %plain = "arith.mulf"(%x, %x) <{fastmath = #arith.fastmath<none>}> : (f32, f32) -> f32
    return %sum : f32
  } loc(#later)
  module attributes {transform.with_named_sequence} {
    transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly})
    {
      %0 = transform.structured.match ops{["linalg.matmul"]} in %root : (!transform.any_op) -> !transform.any_op
      transform.yield
    }
  }
}
#later = loc(callsite("f" at #here))
{-#
  dialect_resources: {
    builtin: {
      weights: "0x040000000000803F00000040"
    }
  }
#-}
