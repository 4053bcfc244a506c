// Literals print in their shortest form that reads back to the same bits.
func.func private @floats() attributes {
  extremes = [3.40282347E+38 : f32, 1.4e-45 : f32, 4.9406564584124654e-324, 65504.0 : f16],
  rounded = [0.1 : f32, 0.1, 0.1 : bf16, 16777217.0 : f32, 1000., -0.0],
  special = [0x7F800000 : f32, 0xFFC00001 : f32, 0x7E00 : f16, 0x3F800000 : f32]
}
func.func private @integers() attributes {
  arrays = [array<i32>, array<i1: true, false>, array<f32: 0.5>],
  scalars = [200 : i8, 0xFF : i16, -9223372036854775808, 18446744073709551615, 1 : i1, 7 : index]
}
func.func private @elements() attributes {
  bits = dense<"0x0501"> : tensor<9xi1>,
  empty = dense<> : tensor<2x0xf32>,
  hex = dense<"0x0100FEFF"> : tensor<2xi16>,
  nested = dense<[[1, 2], [3, 4]]> : vector<2x2xi8>,
  splats = [dense<[1.0, 1.0]> : tensor<2xf32>, dense<"0x07"> : tensor<3xi8>, dense<true> : tensor<i1>]
}
func.func private @others() attributes {
  map = affine_map<(i, j)[n] -> (i - (j - 1), -i * 2, (i + n) floordiv 4 mod 3, i - j * 2)>,
  set = affine_set<(i)[n] : (i <= n, i mod 2 == 0)>,
  "the text" = "a\n\"b\"\\ é"
}
