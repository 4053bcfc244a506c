// The rules of gml_st ops.
func.func @f(%n: index) {
  // expected-error @+1 {{needs a result of type !gml_st.tile<?>}}
  %s = gml_st.space [%n] : !gml_st.tile<8>
  return
}

// -----

func.func @f(%s: !gml_st.tile<8>) {
  // expected-error @+1 {{reaches index 9 in dimension 0, whose size is 8}}
  %t = gml_st.tile %s [3] [3] [3] : !gml_st.tile<8> to !gml_st.tile<3>
  return
}

// -----

func.func @f(%s: !gml_st.tile<8>) {
  // expected-error @+1 {{has the negative entry -2}}
  %p = gml_st.point %s [-2] : !gml_st.tile<8> to !gml_st.point
  return
}

// -----

func.func @f(%s: !gml_st.tile<8>) {
  // expected-error @+1 {{different dimensions below 1 in 'remaining_dims'}}
  %t = gml_st.collapse_tile %s, [0, 0] : !gml_st.tile<8> -> !gml_st.tile<8x8>
  return
}

// -----

func.func @f(%s: !gml_st.tile<8>, %a: tensor<4x5xf32>) {
  // expected-error @+1 {{applies a set of rank 1}}
  %t = gml_st.materialize %a[%s] : tensor<4x5xf32>[!gml_st.tile<8>]
  return
}

// -----

func.func @f(%n: index) {
  // expected-error @+1 {{needs 1 step, but has 2}}
  gml_st.for (%i) = (%n) to (%n) step (%n, %n) {
    gml_st.set_yield
  }
  return
}

// -----

func.func @f(%n: index) {
  %r = gml_st.parallel (%i) = (%n) to (%n) step (%n) {
    // expected-error @+1 {{for each result, of which the loop has 1}}
    gml_st.set_yield
  } : tensor<4xf32>
  return
}

// -----

func.func @f(%n: index, %e: f32, %p: !gml_st.point) {
  %r = gml_st.parallel (%i) = (%n) to (%n) step (%n) {
    %v = tensor.empty() : tensor<4xf32>
    // expected-error @+1 {{defined outside the loop}}
    gml_st.set_yield %e into %v[%p] : f32 into tensor<4xf32>[!gml_st.point]
  } : tensor<4xf32>
  return
}
