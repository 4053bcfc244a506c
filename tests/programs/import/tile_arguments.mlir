// A callee's copy of a tile is written back only if the callee writes, so the tile may be of a constant.
// run: --entry read_constant
// prints: = 2
// check: --entry write x=random:4
memref.global "private" constant @table : memref<4xi32> = dense<[1, 2, 3, 4]>

func.func private @first(%pair: memref<2xi32>) -> i32 {
  %first = affine.load %pair[0] : memref<2xi32>
  return %first : i32
}
func.func private @spread(%pair: memref<2xi32>) {
  %first = func.call @first(%pair) : (memref<2xi32>) -> i32
  affine.store %first, %pair[1] : memref<2xi32>
  return
}
func.func @read_constant() -> i32 {
  %table = memref.get_global @table : memref<4xi32>
  %space = gml_st.space [4] : !gml_st.tile<4>
  %tile = gml_st.tile %space [1] [2] [1] : !gml_st.tile<4> to !gml_st.tile<2>
  %pair = gml_st.materialize %table[%tile] : memref<4xi32>[!gml_st.tile<2>]
  %first = func.call @first(%pair) : (memref<2xi32>) -> i32
  return %first : i32
}
func.func @write(%x: memref<4xi32>) {
  %space = gml_st.space [4] : !gml_st.tile<4>
  %tile = gml_st.tile %space [1] [2] [2] : !gml_st.tile<4> to !gml_st.tile<2>
  %pair = gml_st.materialize %x[%tile] : memref<4xi32>[!gml_st.tile<2>]
  func.call @spread(%pair) : (memref<2xi32>) -> ()
  return
}
