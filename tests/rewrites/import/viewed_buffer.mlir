// opt: --convert-linalg-to-sair
// The copy that `to_memref` makes is freed, though it is read through a view.
func.func @main(%x: tensor<4xf32>, %i: index) -> f32 {
  %buffer = bufferization.to_memref %x : memref<4xf32>
  %view = memref.cast %buffer : memref<4xf32> to memref<?xf32>
  %element = memref.load %view[%i] : memref<?xf32>
  return %element : f32
}
