// The tiles overlap, and each iteration sees the destination as it was before the loop. So each element doubles once.
// check: x=random:40
// run: x=zeros:3
// fails: error
func.func @main(%x: tensor<?xi32>) -> tensor<?xi32> {
  %c0 = arith.constant 0 : index
  %c2 = arith.constant 2 : index
  %c37 = arith.constant 37 : index
  %space = gml_st.space [40] : !gml_st.tile<40>
  %squares = arith.muli %x, %x : tensor<?xi32>
  %y = gml_st.parallel (%i) = (%c0) to (%c37) step (%c2) {
    %tile = gml_st.tile %space [%i] [4] [1] : !gml_st.tile<40> to !gml_st.tile<4>
    %old = gml_st.materialize %squares[%tile] : tensor<?xi32>[!gml_st.tile<4>]
    %new = linalg.add ins(%old, %old : tensor<4xi32>, tensor<4xi32>) outs(%old : tensor<4xi32>) -> tensor<4xi32>
    gml_st.set_yield %new into %squares[%tile] : tensor<4xi32> into tensor<?xi32>[!gml_st.tile<4>]
  } : tensor<?xi32>
  return %y : tensor<?xi32>
}
