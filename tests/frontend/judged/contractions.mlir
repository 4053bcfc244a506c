// Ops that combine lanes, and masks on them.
func.func @combine(%a: vector<2x3xf32>, %b: vector<3x2xf32>, %c: vector<2x2xf32>, %n: index) {
  %product = vector.contract {
      indexing_maps = [affine_map<(i, j, k) -> (i, k)>, affine_map<(i, j, k) -> (k, j)>, affine_map<(i, j, k) -> (j, i)>],
      iterator_types = ["parallel", "parallel", "reduction"]} %a, %b, %c : vector<2x3xf32>, vector<3x2xf32> into vector<2x2xf32>
  vector.print %product : vector<2x2xf32>
  %one = arith.constant 1.0 : f32
  %dot = vector.contract {
      indexing_maps = [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (j, i)>, affine_map<(i, j) -> ()>],
      iterator_types = ["reduction", "reduction"]} %a, %b, %one : vector<2x3xf32>, vector<3x2xf32> into f32
  vector.print %dot : f32
  %row = vector.extract %a[1] : vector<3xf32> from vector<2x3xf32>
  %short = vector.extract %b[2] : vector<2xf32> from vector<3x2xf32>
  %outer = vector.outerproduct %short, %row : vector<2xf32>, vector<3xf32>
  vector.print %outer : vector<2x3xf32>
  %greatest = vector.outerproduct %short, %row, %a {kind = #vector.kind<maximumf>} : vector<2xf32>, vector<3xf32>
  vector.print %greatest : vector<2x3xf32>
  %scaled = vector.outerproduct %row, %dot, %row : vector<3xf32>, f32
  vector.print %scaled : vector<3xf32>
  %fused = vector.fma %a, %outer, %greatest : vector<2x3xf32>
  vector.print %fused : vector<2x3xf32>
  %columns = vector.multi_reduction <mul>, %a, %row [0] : vector<2x3xf32> to vector<3xf32>
  vector.print %columns : vector<3xf32>
  %least = vector.multi_reduction <minimumf>, %a, %one [0, 1] : vector<2x3xf32> to f32
  vector.print %least : f32
  %mask = vector.create_mask %n, %n : vector<2x3xi1>
  %some = vector.mask %mask { vector.multi_reduction <add>, %a, %short [1] : vector<2x3xf32> to vector<2xf32> } : vector<2x3xi1> -> vector<2xf32>
  vector.print %some : vector<2xf32>
  %first = vector.create_mask %n : vector<3xi1>
  %sum = vector.mask %first { vector.reduction <mul>, %row : vector<3xf32> into f32 } : vector<3xi1> -> f32
  vector.print %sum : f32
  return
}

func.func @main() {
  %a = arith.constant dense<[[1.0, -2.0, 3.0], [4.0, 5.0, -6.0]]> : vector<2x3xf32>
  %b = arith.constant dense<[[7.0, 8.0], [-9.0, 1.0], [2.0, -3.0]]> : vector<3x2xf32>
  %c = arith.constant dense<[[100.0, 200.0], [300.0, 400.0]]> : vector<2x2xf32>
  %n = arith.constant 2 : index
  call @combine(%a, %b, %c, %n) : (vector<2x3xf32>, vector<3x2xf32>, vector<2x2xf32>, index) -> ()
  return
}
