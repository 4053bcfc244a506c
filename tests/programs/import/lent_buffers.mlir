// The buffer of a tensor is freed exactly once, whoever borrows it or takes it over.
// check: --entry cases n=4 flag=true
func.func private @first(%m: memref<?xi64>) -> i64 {
  %c0 = arith.constant 0 : index
  %x = memref.load %m[%c0] : memref<?xi64>
  return %x : i64
}
func.func private @same(%m: memref<?xi64>) -> memref<?xi64> { return %m : memref<?xi64> }
func.func private @consume(%m: memref<?xi64>) {
  memref.dealloc %m : memref<?xi64>
  return
}
func.func private @give(%t: tensor<?xi64>) -> memref<?xi64> {
  %m = bufferization.to_memref %t : memref<?xi64>
  %result = call @same(%m) : (memref<?xi64>) -> memref<?xi64>
  return %result : memref<?xi64>
}
func.func @cases(%n: index, %flag: i1) -> (i64, i64, i64, i64) {
  %seven = arith.constant 7 : i64
  %t = tensor.splat %seven[%n] : tensor<?xi64>

  %lent = bufferization.to_memref %t : memref<?xi64>
  %a = call @first(%lent) : (memref<?xi64>) -> i64

  %passed = bufferization.to_memref %t : memref<?xi64>
  %back = call @same(%passed) : (memref<?xi64>) -> memref<?xi64>
  %chosen = scf.if %flag -> memref<?xi64> {
    scf.yield %lent : memref<?xi64>
  } else {
    scf.yield %back : memref<?xi64>
  }
  %b = call @first(%chosen) : (memref<?xi64>) -> i64

  %taken = bufferization.to_memref %t : memref<?xi64>
  %c = call @first(%taken) : (memref<?xi64>) -> i64
  call @consume(%taken) : (memref<?xi64>) -> ()

  %given = call @give(%t) : (tensor<?xi64>) -> memref<?xi64>
  %d = call @first(%given) : (memref<?xi64>) -> i64
  memref.dealloc %given : memref<?xi64>
  return %a, %b, %c, %d : i64, i64, i64, i64
}
