// Complex numbers in views, globals, tensors, branches and calls.
func.func private @printMemrefC32(memref<*xcomplex<f32>>)
memref.global "private" constant @table : memref<2x3xcomplex<f32>> =
    dense<[[(1.0, 2.0), (3.0, 4.0), (5.0, 6.0)], [(7.0, 8.0), (9.0, 10.0), (11.0, 12.0)]]>
memref.global "private" @repeated : memref<3xcomplex<f32>> = dense<(0.5, -1.0)>

// run: --entry views
// prints: rank = 1 offset = 1 sizes = [3] strides = [2]
// prints: [(3,4),  (7,8),  (11,12)]
// prints: result0: c64 = 9+10j
// prints: result1: c64 = 0.5-1j
// prints: result2: i64 = 3
func.func @views() -> (complex<f32>, complex<f32>, index) {
  %c1 = arith.constant 1 : index
  %table = memref.get_global @table : memref<2x3xcomplex<f32>>
  %flat = memref.collapse_shape %table [[0, 1]] : memref<2x3xcomplex<f32>> into memref<6xcomplex<f32>>
  %odd = memref.subview %flat[1] [3] [2] : memref<6xcomplex<f32>> to memref<3xcomplex<f32>, strided<[2], offset: 1>>
  %any = memref.cast %odd : memref<3xcomplex<f32>, strided<[2], offset: 1>> to memref<*xcomplex<f32>>
  call @printMemrefC32(%any) : (memref<*xcomplex<f32>>) -> ()
  %base, %offset, %sizes:2, %strides:2 = memref.extract_strided_metadata %table
      : memref<2x3xcomplex<f32>> -> memref<complex<f32>>, index, index, index, index, index
  %column = memref.reinterpret_cast %base to offset: [%c1], sizes: [2], strides: [%strides#0]
      : memref<complex<f32>> to memref<2xcomplex<f32>, strided<[?], offset: ?>>
  %z = memref.load %column[%c1] : memref<2xcomplex<f32>, strided<[?], offset: ?>>
  %repeated = memref.get_global @repeated : memref<3xcomplex<f32>>
  %w = memref.load %repeated[%c1] : memref<3xcomplex<f32>>
  return %z, %w, %strides#0 : complex<f32>, complex<f32>, index
}

// check: --entry product A=random:37x45 B=random:45x19
func.func @product(%A: tensor<?x?xcomplex<f64>>, %B: tensor<?x19xcomplex<f64>>) -> tensor<?x19xcomplex<f64>> {
  %c0 = arith.constant 0 : index
  %zero = complex.constant [0.0, 0.0] : complex<f64>
  %rows = tensor.dim %A, %c0 : tensor<?x?xcomplex<f64>>
  %empty = tensor.empty(%rows) : tensor<?x19xcomplex<f64>>
  %zeros = linalg.fill ins(%zero : complex<f64>) outs(%empty : tensor<?x19xcomplex<f64>>) -> tensor<?x19xcomplex<f64>>
  %C = linalg.matmul ins(%A, %B : tensor<?x?xcomplex<f64>>, tensor<?x19xcomplex<f64>>)
      outs(%zeros : tensor<?x19xcomplex<f64>>) -> tensor<?x19xcomplex<f64>>
  return %C : tensor<?x19xcomplex<f64>>
}

// run: --entry pieces z=2-3j
// prints: result0: 6xc64 = [2-3j, 1+2j, 3+4j, 2-3j, 0.5+0.25j, 0.5+0.25j]
func.func @pieces(%z: complex<f32>) -> tensor<6xcomplex<f32>> {
  %pair = arith.constant dense<[(1.0, 2.0), (3.0, 4.0)]> : tensor<2xcomplex<f32>>
  %same = arith.constant dense<(0.5, 0.25)> : tensor<2xcomplex<f32>>
  %padded = tensor.pad %pair low[1] high[1] {
  ^bb0(%i: index):
    tensor.yield %z : complex<f32>
  } : tensor<2xcomplex<f32>> to tensor<4xcomplex<f32>>
  %all = tensor.concat dim(0) %padded, %same : (tensor<4xcomplex<f32>>, tensor<2xcomplex<f32>>) -> tensor<6xcomplex<f32>>
  return %all : tensor<6xcomplex<f32>>
}

func.func private @turn(%z: complex<f32>, %count: i32) -> (i32, complex<f32>) {
  %one = arith.constant 1 : i32
  %step = complex.constant [1.0 : f32, 1.0 : f32] : complex<f32>
  %turned = complex.mul %z, %step : complex<f32>
  %more = arith.addi %count, %one : i32
  return %more, %turned : i32, complex<f32>
}

// The blocks are out of order on purpose.
// run: --entry spiral z=1
// prints: result0: i32 = 7
// prints: result1: c64 = 8+8j
func.func @spiral(%z: complex<f32>) -> (i32, complex<f32>) {
  %none = arith.constant 0 : i32
  %limit = arith.constant 10.0 : f32
  cf.br ^loop(%z, %none : complex<f32>, i32)
^done(%steps: i32):
  %bits = complex.bitcast %mirrored : complex<f32> to i64
  %same = complex.bitcast %bits : i64 to complex<f32>
  return %steps, %same : i32, complex<f32>
^loop(%w: complex<f32>, %count: i32):
  %more, %next = call @turn(%w, %count) : (complex<f32>, i32) -> (i32, complex<f32>)
  %mirrored = complex.conj %next : complex<f32>
  %radius = complex.abs %next : complex<f32>
  %is_inside = arith.cmpf olt, %radius, %limit : f32
  cf.cond_br %is_inside, ^loop(%next, %more : complex<f32>, i32), ^done(%more : i32)
}

// run: --entry outside i=3
// fails: out of bounds
func.func @outside(%i: index) -> complex<f64> {
  %local = memref.alloca() : memref<3xcomplex<f64>>
  %z = memref.load %local[%i] : memref<3xcomplex<f64>>
  return %z : complex<f64>
}
