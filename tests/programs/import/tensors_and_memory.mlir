// A tensor keeps its value when the memref or global that it came from changes.
// check: m=random
ml_program.global private mutable @state(dense<[1, 2, 3, 4]> : tensor<4xi64>) : tensor<4xi64>
func.func @main(%m: memref<4xi64>) -> (tensor<4xi64>, tensor<4xi64>, tensor<4xi64>, i64) {
  %c1 = arith.constant 1 : index
  %nine = arith.constant 9 : i64
  %before = bufferization.to_tensor %m restrict : memref<4xi64> to tensor<4xi64>
  linalg.fill ins(%nine : i64) outs(%m : memref<4xi64>)
  %old = ml_program.global_load @state : tensor<4xi64>
  %sum = arith.addi %old, %before : tensor<4xi64>
  ml_program.global_store @state = %sum : tensor<4xi64>
  %new = ml_program.global_load @state : tensor<4xi64>
  %copy = bufferization.alloc_tensor() copy(%new) : tensor<4xi64>
  %pair = vector.transfer_read %before[%c1], %nine : tensor<4xi64>, vector<2xi64>
  %patched = vector.transfer_write %pair, %copy[%c1] : vector<2xi64>, tensor<4xi64>
  bufferization.dealloc_tensor %copy : tensor<4xi64>
  %buffer = bufferization.to_buffer %sum : tensor<4xi64> to memref<4xi64, strided<[?], offset: ?>>
  %element = memref.load %buffer[%c1] : memref<4xi64, strided<[?], offset: ?>>
  return %old, %new, %patched, %element : tensor<4xi64>, tensor<4xi64>, tensor<4xi64>, i64
}
