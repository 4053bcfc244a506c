// Views, memory spaces, atomic updates, and buffers that change their size.
func.func @show(%m: memref<?x?xi32, strided<[?, ?], offset: ?>>) {
  %c0 = arith.constant 0 : index
  %pad = arith.constant -1 : i32
  %all = vector.transfer_read %m[%c0, %c0], %pad : memref<?x?xi32, strided<[?, ?], offset: ?>>, vector<4x4xi32>
  vector.print %all : vector<4x4xi32>
  return
}

func.func @views(%c2: index, %c3: index, %c8: index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %near = memref.alloc() : memref<64xi8, 0>
  %least = arith.constant -50.0 : f64
  %most = arith.constant 5000.0 : f64
  %seed = arith.constant 7 : i32
  %words = memref.view %near[%c8][%c3] : memref<64xi8> to memref<?x4xi32>
  linalg.fill_rng_2d ins(%least, %most, %seed : f64, f64, i32) outs(%words : memref<?x4xi32>)
  %byte = memref.load %near[%c8] : memref<64xi8>
  vector.print %byte : i8
  memref.store %byte, %near[%c8] : memref<64xi8>
  %far = memref.memory_space_cast %words : memref<?x4xi32> to memref<?x4xi32, 3>
  memref.store %seed, %far[%c2, %c1] : memref<?x4xi32, 3>
  %turned = memref.transpose %words (i, j) -> (j, i) : memref<?x4xi32> to memref<4x?xi32, strided<[1, 4]>>
  %any = memref.cast %turned : memref<4x?xi32, strided<[1, 4]>> to memref<?x?xi32, strided<[?, ?], offset: ?>>
  call @show(%any) : (memref<?x?xi32, strided<[?, ?], offset: ?>>) -> ()

  memref.alloca_scope {
    %shape = memref.alloca() : memref<2xindex>
    %c6 = arith.constant 6 : index
    memref.store %c6, %shape[%c0] : memref<2xindex>
    memref.store %c2, %shape[%c1] : memref<2xindex>
    %tall = memref.reshape %words(%shape) : (memref<?x4xi32>, memref<2xindex>) -> memref<?x2xi32>
    %x = memref.load %tall[%c3, %c1] : memref<?x2xi32>
    vector.print %x : i32
  }
  memref.dealloc %near : memref<64xi8>
  return
}

func.func @bump(%counts: memref<?xi32>, %i: index) {
  %c3 = arith.constant 3 : index
  %one = arith.constant 1 : i32
  %bin = arith.remui %i, %c3 : index
  %old = memref.atomic_rmw addi %one, %counts[%bin] : (i32, memref<?xi32>) -> i32
  return
}

func.func @atomics(%n: index, %c3: index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %zero = arith.constant 0 : i32
  %few = memref.alloc() : memref<2xi32>
  linalg.fill ins(%zero : i32) outs(%few : memref<2xi32>)
  %counts = memref.realloc %few(%c3) : memref<2xi32> to memref<?xi32>
  %c2 = arith.constant 2 : index
  memref.store %zero, %counts[%c2] : memref<?xi32>
  scf.parallel (%i) = (%c0) to (%n) step (%c1) {
    func.call @bump(%counts, %i) : (memref<?xi32>, index) -> ()
  }
  scf.forall (%i) in (%n) {
    %old = memref.generic_atomic_rmw %counts[%c1] : memref<?xi32> {
    ^bb0(%x: i32):
      %two = arith.constant 2 : i32
      %y = arith.addi %x, %two : i32
      memref.atomic_yield %y : i32
    }
  }
  %minus = arith.constant -5 : i32
  %a = memref.atomic_rmw maxu %minus, %counts[%c0] : (i32, memref<?xi32>) -> i32
  %b = memref.atomic_rmw assign %a, %counts[%c2] : (i32, memref<?xi32>) -> i32
  vector.print %b : i32
  %last = memref.generic_atomic_rmw %counts[%c2] : memref<?xi32> {
  ^bb0(%x: i32):
    %y = arith.addi %x, %x : i32
    memref.atomic_yield %y : i32
  }
  vector.print %last : i32
  %all = vector.load %counts[%c0] : memref<?xi32>, vector<3xi32>
  vector.print %all : vector<3xi32>
  memref.dealloc %counts : memref<?xi32>
  return
}

func.func @main() {
  %c2 = arith.constant 2 : index
  %c3 = arith.constant 3 : index
  %c8 = arith.constant 8 : index
  %n = arith.constant 100000 : index
  call @views(%c2, %c3, %c8) : (index, index, index) -> ()
  call @atomics(%n, %c3) : (index, index) -> ()
  return
}
