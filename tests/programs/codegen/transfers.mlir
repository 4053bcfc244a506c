// run:
// prints: ( ( 2, 5, -1 ), ( 3, 6, -1 ) )
// prints: ( ( 2, 5, -1 ), ( 3, 6, -1 ), ( 0, 0, 0 ) )
// prints: ( 1, 0 )
// prints: 1.5
memref.global "private" constant @data : memref<2x3xi32> = dense<[[1, 2, 3], [4, 5, 6]]>
memref.global "private" @zeros : memref<3x3xi32> = dense<0>

func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %padding = arith.constant -1 : i32
  %data = memref.get_global @data : memref<2x3xi32>
  %transposed = vector.transfer_read %data[%c0, %c1], %padding {permutation_map = affine_map<(i, j) -> (j, i)>}
      : memref<2x3xi32>, vector<2x3xi32>
  vector.print %transposed : vector<2x3xi32>
  %zeros = memref.get_global @zeros : memref<3x3xi32>
  vector.transfer_write %transposed, %zeros[%c0, %c0] : vector<2x3xi32>, memref<3x3xi32>
  %all = vector.transfer_read %zeros[%c0, %c0], %padding : memref<3x3xi32>, vector<3x3xi32>
  vector.print %all : vector<3x3xi32>
  %flags = arith.constant dense<[true, false]> : vector<2xi1>
  vector.print %flags : vector<2xi1>
  %half = arith.constant 1.5 : bf16
  vector.print %half : bf16
  return
}
