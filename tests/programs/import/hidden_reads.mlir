// A body that finds a global by itself sees what was written there before.
// check: x=random:4 y=zeros:4
memref.global "private" @g : memref<4xi32> = dense<[1, 2, 3, 4]>

func.func @main(%x: memref<4xi32>, %y: memref<4xi32>) {
  %g = memref.get_global @g : memref<4xi32>
  linalg.copy ins(%x : memref<4xi32>) outs(%g : memref<4xi32>)
  linalg.generic {indexing_maps = [affine_map<(i) -> (i)>], iterator_types = ["parallel"]} outs(%y : memref<4xi32>) {
  ^bb0(%old: i32):
    %again = memref.get_global @g : memref<4xi32>
    %c3 = arith.constant 3 : index
    %last = memref.load %again[%c3] : memref<4xi32>
    linalg.yield %last : i32
  }
  return
}
