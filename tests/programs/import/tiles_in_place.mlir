// A parallel loop over tiles of y, around a loop that accumulates in the whole tile.
// check: A=random:21x10 x=random:10 y=random:21
func.func @main(%A: tensor<?x10xf64>, %x: tensor<10xf64>, %y: tensor<?xf64>) -> tensor<?xf64> {
  %c0 = arith.constant 0 : index
  %c5 = arith.constant 5 : index
  %c8 = arith.constant 8 : index
  %c10 = arith.constant 10 : index
  %m = tensor.dim %A, %c0 : tensor<?x10xf64>
  %space = gml_st.space [%m, 10] : !gml_st.tile<?x10>
  %z = gml_st.parallel (%i) = (%c0) to (%m) step (%c8) {
    %end = arith.addi %i, %c8 : index
    %is_partial = arith.cmpi sgt, %end, %m : index
    %left = arith.subi %m, %i : index
    %count = arith.select %is_partial, %left, %c8 : index
    %panel = gml_st.tile %space [%i, 0] [%count, 10] [1, 1] : !gml_st.tile<?x10> to !gml_st.tile<?x10>
    %rows = gml_st.collapse_tile %panel, [0] : !gml_st.tile<?x10> -> !gml_st.tile<?>
    %start = gml_st.materialize %y[%rows] : tensor<?xf64>[!gml_st.tile<?>]
    %whole = gml_st.space [%count] : !gml_st.tile<?>
    %total = gml_st.for (%k) = (%c0) to (%c10) step (%c5) outs (%sum = %start : tensor<?xf64>) {
      %tile = gml_st.tile %panel [0, %k] [%count, 5] [1, 1] : !gml_st.tile<?x10> to !gml_st.tile<?x5>
      %columns = gml_st.collapse_tile %tile, [1] : !gml_st.tile<?x5> -> !gml_st.tile<5>
      %a = gml_st.materialize %A[%tile] : tensor<?x10xf64>[!gml_st.tile<?x5>]
      %b = gml_st.materialize %x[%columns] : tensor<10xf64>[!gml_st.tile<5>]
      %next = linalg.matvec ins(%a, %b : tensor<?x5xf64>, tensor<5xf64>) outs(%sum : tensor<?xf64>) -> tensor<?xf64>
      gml_st.set_yield %next into %sum[%whole] : tensor<?xf64> into tensor<?xf64>[!gml_st.tile<?>]
    } : tensor<?xf64>
    gml_st.set_yield %total into %y[%rows] : tensor<?xf64> into tensor<?xf64>[!gml_st.tile<?>]
  } : tensor<?xf64>
  return %z : tensor<?xf64>
}
