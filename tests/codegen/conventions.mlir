func.func private @c_scale(memref<?xf32>, f32, i8) -> f32
func.func private @c_transposed(memref<?x?xf32>) -> memref<?x?xf32, strided<[?, ?]>> attributes {llvm.emit_c_interface}
func.func private @c_last_size(memref<*xf32>) -> index

func.func @is_less(%a: i8, %b: f64) -> i1 {
  %wide = arith.sitofp %a : i8 to f64
  %less = arith.cmpf olt, %wide, %b : f64
  return %less : i1
}

func.func @halves(%a: f16, %b: bf16) -> f16 {
  %wide = arith.extf %b : bf16 to f32
  %narrow = arith.truncf %wide : f32 to f16
  %sum = arith.addf %a, %narrow : f16
  return %sum : f16
}

func.func @several(%flag: i1, %n: index) -> (i1, f32, memref<?xi16>, i8) {
  %array = memref.alloc(%n) : memref<?xi16>
  %half = arith.constant 0.5 : f32
  %seven = arith.constant 7 : i8
  return %flag, %half, %array, %seven : i1, f32, memref<?xi16>, i8
}

func.func @element(%A: memref<?x?xf32, strided<[?, ?], offset: ?>>, %i: index, %j: index) -> f32 {
  %x = memref.load %A[%i, %j] : memref<?x?xf32, strided<[?, ?], offset: ?>>
  return %x : f32
}

func.func @through_c(%row: memref<?xf32>, %A: memref<?x?xf32>) -> (f32, f32, index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %two = arith.constant 2.0 : f32
  %minus_three = arith.constant -3 : i8
  %scaled = call @c_scale(%row, %two, %minus_three) : (memref<?xf32>, f32, i8) -> f32
  %T = call @c_transposed(%A) : (memref<?x?xf32>) -> memref<?x?xf32, strided<[?, ?]>>
  %x = memref.load %T[%c0, %c1] : memref<?x?xf32, strided<[?, ?]>>
  %unranked = memref.cast %A : memref<?x?xf32> to memref<*xf32>
  %size = call @c_last_size(%unranked) : (memref<*xf32>) -> index
  return %scaled, %x, %size : f32, f32, index
}

func.func @same(%A: memref<*xf32>) -> memref<*xf32> {
  return %A : memref<*xf32>
}

func.func @dispose(%A: memref<?xi16>) {
  memref.dealloc %A : memref<?xi16>
  return
}
