// Indices must stay inside their arrays, unless the nest is empty. `mod` needs only the indices that occur.
// check: x=random:9 table=random:4 y=zeros:5
// check: x=random:5 table=random:3 y=zeros:3
// check: x=random:0 table=random:0 y=zeros:0
// run: x=random:8 table=random:4 y=zeros:5
// fails: 8
// run: x=random:9 table=random:3 y=zeros:5
// fails: 3
func.func @main(%x: memref<?xf32>, %table: memref<?xf32>, %y: memref<?xf32>) {
  linalg.generic {indexing_maps = [affine_map<(i) -> (8 - 2 * (4 - i))>, affine_map<(i) -> (i mod 4)>, affine_map<(i) -> (i)>],
                  iterator_types = ["parallel"]}
      ins(%x, %table : memref<?xf32>, memref<?xf32>) outs(%y : memref<?xf32>) {
  ^bb0(%a: f32, %b: f32, %unused: f32):
    %product = arith.mulf %a, %b : f32
    linalg.yield %product : f32
  }
  return
}
