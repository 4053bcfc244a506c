// A program on views of any stride gets a version for contiguous ones. Both versions run here.
// check: X=random:9x80 Y=zeros step=1
// check: X=random:9x80 Y=zeros step=2
!view = memref<9x37xf32, strided<[80, ?]>>
func.func @open_strides(%X: memref<9x80xf32>, %Y: memref<9x37xf32>, %step: index) {
  %from = memref.subview %X[0, 0] [9, 37] [1, %step] : memref<9x80xf32> to !view
  linalg.negf ins(%from : !view) outs(%Y : memref<9x37xf32>)
  func.return
}
