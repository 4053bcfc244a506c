// check: A=random:9 flags=random:9 n=3
// check: A=random:9 flags=random:9 n=-1 --check-bounds
// run: A=random:5 flags=random:9 n=4 --check-bounds
// fails: 5
func.func @main(%A: memref<?xf32>, %flags: memref<?xi1>, %n: index) -> (f32, f32, i1, f32) {
  %c0 = arith.constant 0 : index
  %c2 = arith.constant 2 : index
  %two = arith.constant 2.0 : f32
  %twos = vector.broadcast %two : f32 to vector<6xf32>
  %mask = vector.create_mask %n : vector<6xi1>
  %head = vector.maskedload %A[%c2], %mask, %twos : memref<?xf32>, vector<6xi1>, vector<6xf32> into vector<6xf32>
  %chosen = vector.load %flags[%c2] : memref<?xi1>, vector<6xi1>
  %offsets = arith.constant dense<[6, -2, 0, 3, 1, -1]> : vector<6xindex>
  %gathered = vector.gather %A[%c2][%offsets], %chosen, %head
      : memref<?xf32>, vector<6xindex>, vector<6xi1>, vector<6xf32> into vector<6xf32>
  %pair = arith.constant dense<[7.0, 8.0]> : vector<2xf32>
  %mixed = vector.shuffle %pair, %gathered [7, 1, 2, 0, 4, 4] : vector<2xf32>, vector<6xf32>
  %changed = vector.insert %two, %mixed[%c2] : f32 into vector<6xf32>
  vector.scatter %A[%c2][%offsets], %mask, %changed : memref<?xf32>, vector<6xindex>, vector<6xi1>, vector<6xf32>
  vector.maskedstore %flags[%c0], %mask, %chosen : memref<?xi1>, vector<6xi1>, vector<6xi1>
  %sum = vector.reduction <add>, %changed, %two : vector<6xf32> into f32
  %least = vector.reduction <minimumf>, %gathered : vector<6xf32> into f32
  %any = vector.reduction <or>, %mask : vector<6xi1> into i1
  %lane = vector.extract %gathered[4] : f32 from vector<6xf32>
  return %sum, %least, %any, %lane : f32, f32, i1, f32
}
