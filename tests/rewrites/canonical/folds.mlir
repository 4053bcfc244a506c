// opt: --canonicalize
// Offsets count in the root space: 3 + 2 * (%i + 1 * 0).
func.func @tile_queries(%n: index, %i: index, %size: index, %unknown: !gml_st.tile<4x?>) -> (index, index, index, index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %space = gml_st.space [64, %n] : !gml_st.tile<64x?>
  %outer = gml_st.tile %space [0, 3] [8, %n] [1, 2] : !gml_st.tile<64x?> to !gml_st.tile<8x?>
  %column = gml_st.collapse_tile %outer, [1] : !gml_st.tile<8x?> -> !gml_st.tile<?>
  %inner = gml_st.tile %column [%i] [%size] [1] : !gml_st.tile<?> to !gml_st.tile<?>
  %offset = gml_st.offset %inner[%c0] : !gml_st.tile<?>
  %inner_size = gml_st.size %inner[%c0] : !gml_st.tile<?>
  %static_size = gml_st.dim %unknown[%c0] : !gml_st.tile<4x?>
  %open_size = gml_st.size %unknown[%c1] : !gml_st.tile<4x?>
  func.return %offset, %inner_size, %static_size, %open_size : index, index, index, index
}

// Integers fold in their own width. Floats fold only when both are constants, and a division by zero never does.
func.func @splats(%t: tensor<4xi8>, %f: f32) -> (tensor<4xi8>, tensor<4xi8>, f32, i32) {
  %hundreds = arith.constant dense<100> : tensor<4xi8>
  %wrapped = arith.addi %hundreds, %hundreds : tensor<4xi8>
  %zeros = arith.xori %t, %t : tensor<4xi8>
  %same = arith.ori %zeros, %t : tensor<4xi8>
  %zero = arith.constant 0.0 : f32
  %sum = arith.addf %f, %zero : f32
  %c0 = arith.constant 0 : i32
  %quotient = arith.divsi %c0, %c0 : i32
  func.return %wrapped, %same, %sum, %quotient : tensor<4xi8>, tensor<4xi8>, f32, i32
}
