// A tile with a stride of 0 names one element many times, so adding to it sums.
// check: x=random total=random
func.func @main(%x: memref<100xi32>, %total: memref<2xi32>) {
  %space = gml_st.space [2] : !gml_st.tile<2>
  %tile = gml_st.tile %space [1] [100] [0] : !gml_st.tile<2> to !gml_st.tile<100>
  %view = gml_st.materialize %total[%tile] : memref<2xi32>[!gml_st.tile<100>]
  linalg.add ins(%x, %view : memref<100xi32>, memref<100xi32>) outs(%view : memref<100xi32>)
  return
}
