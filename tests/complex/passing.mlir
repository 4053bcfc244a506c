// Y = by * X. Returns the number of rows, and the sum of Y.
func.func @scale(%by: complex<f32>, %X: memref<?x?xcomplex<f32>>, %Y: memref<?x?xcomplex<f32>>) -> (i32, complex<f64>) {
  linalg.map ins(%X : memref<?x?xcomplex<f32>>) outs(%Y : memref<?x?xcomplex<f32>>) (%x: complex<f32>) {
    %y = complex.mul %by, %x : complex<f32>
    linalg.yield %y : complex<f32>
  }
  %zero = arith.constant dense<(0.0, 0.0)> : tensor<complex<f64>>
  %terms = bufferization.to_tensor %Y : memref<?x?xcomplex<f32>>
  %sum = linalg.reduce ins(%terms : tensor<?x?xcomplex<f32>>) outs(%zero : tensor<complex<f64>>) dimensions = [0, 1]
      (%y: complex<f32>, %so_far: complex<f64>) {
    %re = complex.re %y : complex<f32>
    %im = complex.im %y : complex<f32>
    %wide_re = arith.extf %re : f32 to f64
    %wide_im = arith.extf %im : f32 to f64
    %wide = complex.create %wide_re, %wide_im : complex<f64>
    %next = complex.add %so_far, %wide : complex<f64>
    linalg.yield %next : complex<f64>
  }
  %total = tensor.extract %sum[] : tensor<complex<f64>>
  %c0 = arith.constant 0 : index
  %rows = memref.dim %X, %c0 : memref<?x?xcomplex<f32>>
  %count = arith.index_cast %rows : index to i32
  return %count, %total : i32, complex<f64>
}

func.func @odd_elements(%X: memref<6xcomplex<f64>, strided<[?], offset: ?>>) -> memref<3xcomplex<f64>, strided<[?], offset: ?>> {
  %odd = memref.subview %X[1] [3] [2]
      : memref<6xcomplex<f64>, strided<[?], offset: ?>> to memref<3xcomplex<f64>, strided<[?], offset: ?>>
  return %odd : memref<3xcomplex<f64>, strided<[?], offset: ?>>
}

func.func private @corner(memref<*xcomplex<f32>>) -> complex<f32> attributes {llvm.emit_c_interface}

func.func @relay(%X: memref<*xcomplex<f32>>) -> (index, complex<f32>) {
  %rank = memref.rank %X : memref<*xcomplex<f32>>
  %z = call @corner(%X) : (memref<*xcomplex<f32>>) -> complex<f32>
  return %rank, %z : index, complex<f32>
}
