// What bufferization, and the lowering of quantised models, leave behind.
// run: --entry clone n=3
// prints: = 5
// run: --entry wide_products a=-3 b=2000000000
// prints: result0: i32 = -1705032704
// prints: result1: i32 = -2
// prints: result2: i32 = 1999999998
// run: --entry unranked
// prints: [1,  2]
func.func @clone(%n: index) -> i32 {
  %one = arith.constant 1 : index
  %five = arith.constant 5 : i32
  %any = ub.poison : i32
  %m = memref.alloc(%n) : memref<2x?xi32>
  memref.assume_alignment %m, 16 : memref<2x?xi32>
  linalg.fill ins(%five : i32) outs(%m : memref<2x?xi32>)
  %copy = bufferization.clone %m : memref<2x?xi32> to memref<?x?xi32>
  memref.store %any, %m[%one, %one] : memref<2x?xi32>
  memref.dealloc %m : memref<2x?xi32>
  %x = memref.load %copy[%one, %one] : memref<?x?xi32>
  memref.dealloc %copy : memref<?x?xi32>
  return %x : i32
}

func.func @wide_products(%a: i32, %b: i32) -> (i32, i32, i32) {
  %low, %high = arith.mulsi_extended %a, %b : i32
  %unsigned:2 = arith.mului_extended %a, %b : i32
  return %low, %high, %unsigned#1 : i32, i32, i32
}

memref.global "private" constant @pair : memref<2xi32> = dense<[1, 2]>
func.func private @printMemrefI32(tensor<*xi32>)

func.func @unranked() {
  %pair = memref.get_global @pair : memref<2xi32>
  %hidden = memref.cast %pair : memref<2xi32> to memref<*xi32>
  %t = bufferization.to_tensor %hidden : memref<*xi32>
  call @printMemrefI32(%t) : (tensor<*xi32>) -> ()
  return
}
