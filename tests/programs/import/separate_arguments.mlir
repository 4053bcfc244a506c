// The callee's output overlaps neither input, though these are one global and the output comes from a call.
// check: x=3
memref.global "private" @input : memref<24x24xi32> = dense<2>
func.func private @filled(%x: i32) -> memref<24x24xi32> {
  %array = memref.alloc() : memref<24x24xi32>
  linalg.fill ins(%x : i32) outs(%array : memref<24x24xi32>)
  return %array : memref<24x24xi32>
}
func.func private @multiply(%A: memref<24x24xi32>, %B: memref<24x24xi32>, %C: memref<24x24xi32>) {
  linalg.matmul ins(%A, %B : memref<24x24xi32>, memref<24x24xi32>) outs(%C : memref<24x24xi32>)
  return
}
func.func @main(%x: i32) -> memref<24x24xi32> {
  %A = memref.get_global @input : memref<24x24xi32>
  %C = call @filled(%x) : (i32) -> memref<24x24xi32>
  call @multiply(%A, %A, %C) : (memref<24x24xi32>, memref<24x24xi32>, memref<24x24xi32>) -> ()
  return %C : memref<24x24xi32>
}
