// Misuses of memory are faults in compiled code too, and only where they are reached.
memref.global "private" constant @primes : memref<2xi32> = dense<[2, 3]>

func.func private @clear(%m: memref<2xi32>) {
  %zero = arith.constant 0 : i32
  linalg.fill ins(%zero : i32) outs(%m : memref<2xi32>)
  return
}

// run: --entry write wrong=1
// fails: cannot write to a constant
// run: --entry write wrong=0
// prints: = 0
func.func @write(%wrong: i1) -> i32 {
  %constant = memref.get_global @primes : memref<2xi32>
  %own = memref.alloca() : memref<2xi32>
  %m = arith.select %wrong, %constant, %own : memref<2xi32>
  call @clear(%m) : (memref<2xi32>) -> ()
  %x = affine.load %m[1] : memref<2xi32>
  return %x : i32
}

// run: --entry release which=0
// fails: the memref is freed twice
// run: --entry release which=1
// fails: the memref is used after it was freed
// run: --entry release which=2
// fails: did not allocate on the heap
// run: --entry release which=3
// fails: did not allocate on the heap
// run: --entry release which=4
// prints: = 4
func.func @release(%which: index) -> index {
  %heap = memref.alloc() : memref<8xindex>
  %stack = memref.alloca() : memref<8xindex>
  linalg.fill ins(%which : index) outs(%heap : memref<8xindex>)
  memref.copy %heap, %stack : memref<8xindex> to memref<8xindex>
  %result = memref.load %stack[%which] : memref<8xindex>
  memref.dealloc %heap : memref<8xindex>
  scf.index_switch %which
  case 0 {
    memref.dealloc %heap : memref<8xindex>
    scf.yield
  }
  case 1 {
    affine.store %which, %heap[0] : memref<8xindex>
    scf.yield
  }
  case 2 {
    memref.dealloc %stack : memref<8xindex>
    scf.yield
  }
  case 3 {
    %global = memref.get_global @primes : memref<2xi32>
    memref.dealloc %global : memref<2xi32>
    scf.yield
  }
  default {
  }
  return %result : index
}

// run: --entry size m=zeros:3x4 dim=2
// fails: an array of rank 2 has no dimension 2
// run: --entry size m=zeros:3x4 dim=1
// prints: = 4
func.func @size(%m: memref<?x?xf32>, %dim: index) -> index {
  %size = memref.dim %m, %dim : memref<?x?xf32>
  return %size : index
}
