// Each row fills a work array and reads it back. With a stride of 0 that array has one element, unlike a private copy.
// check: X=random:40x50 Y=zeros:40x50 B=zeros:50 stride=0
!work = memref<50xf32, strided<[?]>>
func.func @main(%X: memref<40x50xf32>, %Y: memref<40x50xf32>, %B: memref<50xf32>, %stride: index) {
  %S = memref.reinterpret_cast %B to offset: [0], sizes: [50], strides: [%stride] : memref<50xf32> to !work
  affine.for %i = 0 to 40 {
    affine.for %j = 0 to 50 {
      %x = affine.load %X[%i, %j] : memref<40x50xf32>
      affine.store %x, %S[%j] : !work
    }
    affine.for %j = 0 to 50 {
      %s = affine.load %S[%j] : !work
      affine.store %s, %Y[%i, %j] : memref<40x50xf32>
    }
  }
  return
}
