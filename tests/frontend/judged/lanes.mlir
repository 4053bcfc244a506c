// Ops that move lanes about.
func.func @rearrange(%v: vector<2x3x2xi32>, %i: index, %narrow: i32) {
  %t = vector.transpose %v, [2, 0, 1] : vector<2x3x2xi32> to vector<2x2x3xi32>
  vector.print %t : vector<2x2x3xi32>
  %m = vector.shape_cast %t : vector<2x2x3xi32> to vector<4x3xi32>
  %flat = vector.shape_cast %m : vector<4x3xi32> to vector<12xi32>
  %part = vector.extract_strided_slice %m {offsets = [1, 1], sizes = [3, 1], strides = [1, 1]} : vector<4x3xi32> to vector<3x1xi32>
  %wide = vector.broadcast %part : vector<3x1xi32> to vector<2x3x4xi32>
  vector.print %wide : vector<2x3x4xi32>
  %rows = vector.extract_strided_slice %m {offsets = [2], sizes = [2], strides = [1]} : vector<4x3xi32> to vector<2x3xi32>
  %put = vector.insert_strided_slice %rows, %wide {offsets = [1, 1, 1], strides = [1, 1]} : vector<2x3xi32> into vector<2x3x4xi32>
  vector.print %put : vector<2x3x4xi32>
  %chosen = vector.shuffle %m, %rows [5, 0, 3] : vector<4x3xi32>, vector<2x3xi32>
  vector.print %chosen : vector<3x3xi32>
  %square = vector.extract %v[1] : vector<3x2xi32> from vector<2x3x2xi32>
  %other = arith.muli %square, %square : vector<3x2xi32>
  %zipped = vector.interleave %square, %other : vector<3x2xi32> -> vector<3x4xi32>
  vector.print %zipped : vector<3x4xi32>
  %eight = vector.extract_strided_slice %flat {offsets = [3], sizes = [8], strides = [1]} : vector<12xi32> to vector<8xi32>
  %halved:2 = vector.deinterleave %eight : vector<8xi32> -> vector<4xi32>
  vector.print %halved#0 : vector<4xi32>
  vector.print %halved#1 : vector<4xi32>
  %even = vector.shape_cast %other : vector<3x2xi32> to vector<6xi32>

  %x = vector.extractelement %flat[%narrow : i32] : vector<12xi32>
  %with = vector.insertelement %x, %even[%i : index] : vector<6xi32>
  vector.print %with : vector<6xi32>
  %point = vector.broadcast %x : i32 to vector<i32>
  %again = vector.insertelement %narrow, %point[] : vector<i32>
  %y = vector.extractelement %again[] : vector<i32>
  %pair = vector.shuffle %point, %again [1, 0] : vector<i32>, vector<i32>
  vector.print %pair : vector<2xi32>
  %listed = vector.from_elements %x, %y, %y, %x : vector<4xi32>
  vector.print %listed : vector<4xi32>

  %bytes = vector.bitcast %listed : vector<4xi32> to vector<16xi8>
  vector.print %bytes : vector<16xi8>
  %words = vector.bitcast %zipped : vector<3x4xi32> to vector<3x2xi64>
  vector.print %words : vector<3x2xi64>
  %floats = arith.sitofp %listed : vector<4xi32> to vector<4xf32>
  %halves = vector.bitcast %floats : vector<4xf32> to vector<8xi16>
  vector.print %halves : vector<8xi16>
  %steps = vector.step : vector<5xindex>
  vector.print %steps : vector<5xindex>
  %mask = vector.constant_mask [1, 2] : vector<2x3xi1>
  vector.print %mask : vector<2x3xi1>
  %made = vector.create_mask %i, %i : vector<3x4xi1>
  vector.print %made : vector<3x4xi1>
  return
}

func.func @main() {
  %v = arith.constant dense<[[[1, -2], [3, 400], [5, 6]], [[-7, 8], [9, 100000], [11, 12]]]> : vector<2x3x2xi32>
  %i = arith.constant 2 : index
  %narrow = arith.constant 3 : i32
  call @rearrange(%v, %i, %narrow) : (vector<2x3x2xi32>, index, i32) -> ()
  return
}
