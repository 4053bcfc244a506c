// A tile passes through a Sair program, like any other value.
// run:
// prints: = 4
func.func @main() -> index {
  %zero = arith.constant 0 : index
  %space = gml_st.space [8] : !gml_st.tile<8>
  %tile = gml_st.tile %space [2] [4] [1] : !gml_st.tile<8> to !gml_st.tile<4>
  %same = sair.program {
    %value = sair.from_scalar %tile : !sair.value<(), !gml_st.tile<4>>
    %i = sair.static_range : !sair.static_range<3>
    %copies = sair.copy[d0:%i] %value : !sair.value<d0:static_range<3>, !gml_st.tile<4>>
    %last = sair.proj_last of[d0:%i] %copies(d0) : #sair.shape<d0:static_range<3>>, !gml_st.tile<4>
    sair.exit %last : !gml_st.tile<4>
  } : !gml_st.tile<4>
  %size = gml_st.size %same[%zero] : !gml_st.tile<4>
  func.return %size : index
}
