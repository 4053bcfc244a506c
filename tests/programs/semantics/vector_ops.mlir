// Each vector op once. Lanes that are masked off lie outside the memref.
// run:
// prints: ( 14, 15, -1, -1 )
// prints: ( 15, 10, -1, -1 )
// prints: ( -1, 14, 15 )
// prints: ( 14, 15, 40, -1 )
// prints: ( 15, 11, 12, 13, 10, 14 )
// prints: ( ( 15, 13 ), ( 11, 10 ), ( 12, 14 ), ( 7, 7 ) )
memref.global "private" @numbers : memref<6xi32> = dense<[10, 11, 12, 13, 14, 15]>

func.func @main() {
  %c0 = arith.constant 0 : index
  %c2 = arith.constant 2 : index
  %c4 = arith.constant 4 : index
  %seven = arith.constant 7 : i32
  %minus_one = arith.constant -1 : i32
  %m = memref.get_global @numbers : memref<6xi32>
  %fill = vector.broadcast %minus_one : i32 to vector<4xi32>
  %mask = vector.create_mask %c2 : vector<4xi1>
  %tail = vector.maskedload %m[%c4], %mask, %fill : memref<6xi32>, vector<4xi1>, vector<4xi32> into vector<4xi32>
  vector.print %tail : vector<4xi32>
  %offsets = arith.constant dense<[5, 0, 100, -100]> : vector<4xindex>
  %ends = vector.gather %m[%c0] [%offsets], %mask, %fill
    : memref<6xi32>, vector<4xindex>, vector<4xi1>, vector<4xi32> into vector<4xi32>
  vector.print %ends : vector<4xi32>
  %mixed = vector.shuffle %tail, %ends [3, 0, 4] : vector<4xi32>, vector<4xi32>
  vector.print %mixed : vector<3xi32>
  %sum = vector.reduction <add>, %ends : vector<4xi32> into i32
  %most = vector.reduction <maxsi>, %tail, %seven : vector<4xi32> into i32
  %two = arith.constant 2 : i32
  %partial = arith.addi %sum, %most : i32
  %total = arith.addi %partial, %two : i32
  %changed = vector.insert %total, %tail[2] : i32 into vector<4xi32>
  vector.print %changed : vector<4xi32>
  vector.scatter %m[%c0] [%offsets], %mask, %tail : memref<6xi32>, vector<4xindex>, vector<4xi1>, vector<4xi32>
  %tens = arith.constant dense<10> : vector<4xi32>
  %c1 = arith.constant 1 : index
  %one_lane = vector.create_mask %c1 : vector<4xi1>
  vector.maskedstore %m[%c4], %one_lane, %tens : memref<6xi32>, vector<4xi1>, vector<4xi32>
  %all = vector.load %m[%c0] : memref<6xi32>, vector<6xi32>
  vector.print %all : vector<6xi32>
  %rows = memref.expand_shape %m [[0, 1]] output_shape [2, 3] : memref<6xi32> into memref<2x3xi32>
  %columns = vector.transfer_read %rows[%c0, %c0], %seven {permutation_map = affine_map<(i, j) -> (j, i)>}
    : memref<2x3xi32>, vector<4x2xi32>
  vector.print %columns : vector<4x2xi32>
  func.return
}
