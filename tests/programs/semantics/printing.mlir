// The runner functions print as MLIR's do, space for space.
// run:
// prints: rank = 3 offset = 1 sizes = [2, 1, 2] strides = [3, 3, 1] data =
// prints: [[[2,    3]],
// prints: [[5,    -6]]]
// prints: rank = 0 offset = 0 sizes = [] strides = [] data =
// prints: [1e+10]
// prints: ( -1, 18446744073709551615, 0.333333 )
// prints: ( 1, 0 )
// prints: 0.761594
func.func private @printMemrefI32(memref<*xi32>)
func.func private @printMemrefF64(tensor<*xf64>) attributes {llvm.emit_c_interface}
func.func private @printI64(i64)
func.func private @printU64(i64)
func.func private @printF32(f32)
func.func private @printOpen()
func.func private @printComma()
func.func private @printClose()
func.func private @printNewline()
func.func private @tanhf(f32) -> f32

memref.global "private" constant @numbers : memref<2x1x3xi32> = dense<[[[1, 2, 3]], [[4, 5, -6]]]>

func.func @main() {
  %all = memref.get_global @numbers : memref<2x1x3xi32>
  %part = memref.subview %all[0, 0, 1] [2, 1, 2] [1, 1, 1]
    : memref<2x1x3xi32> to memref<2x1x2xi32, strided<[3, 3, 1], offset: 1>>
  %memref = memref.cast %part : memref<2x1x2xi32, strided<[3, 3, 1], offset: 1>> to memref<*xi32>
  func.call @printMemrefI32(%memref) : (memref<*xi32>) -> ()
  %scalar = arith.constant dense<1.0e10> : tensor<f64>
  %tensor = tensor.cast %scalar : tensor<f64> to tensor<*xf64>
  func.call @printMemrefF64(%tensor) : (tensor<*xf64>) -> ()

  %ones = arith.constant -1 : i64
  %third = arith.constant 0.33333334 : f32
  func.call @printOpen() : () -> ()
  func.call @printI64(%ones) : (i64) -> ()
  func.call @printComma() : () -> ()
  func.call @printU64(%ones) : (i64) -> ()
  func.call @printComma() : () -> ()
  func.call @printF32(%third) : (f32) -> ()
  func.call @printClose() : () -> ()
  func.call @printNewline() : () -> ()

  %flags = arith.constant dense<[true, false]> : vector<2xi1>
  vector.print %flags : vector<2xi1>
  %one = arith.constant 1.0 : f32
  %tanh = func.call @tanhf(%one) : (f32) -> f32
  vector.print %tanh : f32
  func.return
}
