// Sets as arguments and results, and tiles of a memref, which are views: to a linalg op, a subview and a callee.
// check: A=random B=random flag=true d=0
// check: A=random B=random flag=false d=1
// run: A=random B=random flag=false d=2
// fails: error
func.func private @corner(%tile: !gml_st.tile<2x3>) -> !gml_st.point {
  %point = gml_st.point %tile [1, 2] : !gml_st.tile<2x3> to !gml_st.point
  return %point : !gml_st.point
}
func.func private @negate(%block: memref<2x3xf32>) {
  linalg.negf ins(%block : memref<2x3xf32>) outs(%block : memref<2x3xf32>)
  return
}
func.func @main(%A: tensor<8x8xf32>, %B: memref<8x8xf32>, %flag: i1, %d: index) -> (tensor<2x3xf32>, f32, index) {
  %space = gml_st.space [8, 8] : !gml_st.tile<8x8>
  %near = gml_st.tile %space [0, 1] [2, 3] [1, 1] : !gml_st.tile<8x8> to !gml_st.tile<2x3>
  %far = gml_st.tile %space [3, 2] [2, 3] [4, 2] : !gml_st.tile<8x8> to !gml_st.tile<2x3>
  %tile = scf.if %flag -> !gml_st.tile<2x3> {
    scf.yield %near : !gml_st.tile<2x3>
  } else {
    scf.yield %far : !gml_st.tile<2x3>
  }
  %point = call @corner(%tile) : (!gml_st.tile<2x3>) -> !gml_st.point
  %part = gml_st.materialize %A[%tile] : tensor<8x8xf32>[!gml_st.tile<2x3>]
  %element = gml_st.materialize %A[%point] : tensor<8x8xf32>[!gml_st.point]
  %offset = gml_st.offset %tile[%d] : !gml_st.tile<2x3>
  %view = gml_st.materialize %B[%tile] : memref<8x8xf32>[!gml_st.tile<2x3>]
  %row = memref.subview %view[1, 0] [1, 3] [1, 1] : memref<2x3xf32> to memref<3xf32, strided<[1], offset: 3>>
  linalg.fill ins(%element : f32) outs(%row : memref<3xf32, strided<[1], offset: 3>>)
  call @negate(%view) : (memref<2x3xf32>) -> ()
  return %part, %element, %offset : tensor<2x3xf32>, f32, index
}
