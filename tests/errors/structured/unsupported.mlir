// opt: --convert-linalg-to-sair
// What verifies but cannot be compiled is named.
func.func @f(%t: tensor<*xf32>) {
  // expected-error @+1 {{'bufferization.to_memref' needs the rank of its operands}}
  %r = bufferization.to_memref %t : memref<*xf32>
  return
}

// -----

func.func @f(%v: tensor<4xf32>) {
  sair.program {
    // expected-error @+1 {{'sair.from_scalar' is not supported on tensors}}
    %s = sair.from_scalar %v : !sair.value<(), tensor<4xf32>>
    sair.exit
  }
  return
}

// -----

func.func @f(%m: memref<9xf32>, %s: !gml_st.tile<8>) {
  %t = gml_st.materialize %m[%s] : memref<9xf32>[!gml_st.tile<8>]
  // expected-error @+1 {{'memref.dealloc' cannot take a tile of a memref}}
  memref.dealloc %t : memref<8xf32>
  return
}
