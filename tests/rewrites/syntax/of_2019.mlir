// The standard ops under their first names.
func @f(%m: memref<?xi32>, %t: tensor<?xi32>, %v: vector<2 x i32>, %a: i32) -> i32 {
  %seven = constant splat<vector<2xi32>, 7> : vector<2xi32>
  %list = "std.constant"() {value: dense<tensor<2xf32>, [1.0, 2.0]>} : () -> tensor<2xf32>
  %less = cmpi "slt", %v, %seven : vector<2xi32>
  %least = select %less, %v, %seven : vector<2xi32>
  %i = dim %m, 0 : memref<?xi32>
  %j = dim %t, 0 : tensor<?xi32>
  %x = load %m[%i] : memref<?xi32>
  %y = extract_element %t[%j] : tensor<?xi32>
  %z = extract_element %least[%j] : vector<2xi32>
  %q = std.divis %x, %y : i32
  %r = "std.xor"(%q, %z) : (i32, i32) -> i32
  br ^end(%r : i32)
^end(%result: i32):
  return %result : i32
}
