// Each custom form of the standard dialects, in text that stock MLIR also reads.
func.func private @declared(f32) -> f32
memref.global "private" constant @g : memref<2xf32> = dense<[1.0, 2.0]> {alignment = 64}
memref.global @h : memref<2xf32> = uninitialized
func.func @f(%m: memref<?x8xf32> {a.b}, %i: index, %v: vector<8xf32>, %k: vector<8xi1>, %x: vector<8xi32>, %s: f32, %c : i1) -> (f32 {a.c}) {
  %0 = vector.maskedload %m[%i, %i], %k, %v : memref<?x8xf32>, vector<8xi1>, vector<8xf32> into vector<8xf32>
  vector.maskedstore %m[%i, %i], %k, %v : memref<?x8xf32>, vector<8xi1>, vector<8xf32>
  %1 = vector.gather %m[%i, %i][%x], %k, %v : memref<?x8xf32>, vector<8xi32>, vector<8xi1>, vector<8xf32> into vector<8xf32>
  vector.scatter %m[%i, %i][%x], %k, %v : memref<?x8xf32>, vector<8xi32>, vector<8xi1>, vector<8xf32>
  %2 = vector.transfer_read %m[%i, %i], %s, %k : memref<?x8xf32>, vector<8xf32>
  vector.transfer_write %v, %m[%i, %i] {in_bounds=[true]} : vector<8xf32>, memref<?x8xf32>
  %3 = vector.extract %v[%i] : f32 from vector<8xf32>
  %4 = vector.insert %s, %v[3] : f32 into vector<8xf32>
  %5 = vector.shuffle %v, %v [0, 9] : vector<8xf32>, vector<8xf32>
  %6 = vector.reduction <add>, %v, %s fastmath<fast> : vector<8xf32> into f32
  %7 = vector.create_mask %i : vector<8xi1>
  vector.print %s : f32
  vector.print str "hi"
  vector.print %s : f32 punctuation <comma>
  vector.print punctuation <open>
  %8 = vector.load %m[%i, %i] : memref<?x8xf32>, vector<8xf32>
  memref.prefetch %m[%i, %i], read, locality<3>, data : memref<?x8xf32>
  %9 = memref.reinterpret_cast %m to offset: [0], sizes: [%i], strides: [1] : memref<?x8xf32> to memref<?xf32>
  %10:6 = memref.extract_strided_metadata %m : memref<?x8xf32> -> memref<f32>, index, index, index, index, index
  %11 = memref.extract_aligned_pointer_as_index %m : memref<?x8xf32> -> index
  %12 = memref.expand_shape %m [[0], [1, 2]] output_shape [%i, 2, 4] : memref<?x8xf32> into memref<?x2x4xf32>
  %13 = memref.get_global @g : memref<2xf32>
  %14 = memref.alloc(%i) {alignment=64} : memref<?xf32>
  %15 = arith.addi %i, %i overflow<nsw> : index
  %16 = arith.truncf %s : f32 to f16
  %17 = math.fpowi %v, %x : vector<8xf32>, vector<8xi32>
  scf.parallel (%a) = (%i) to (%i) step (%i) { }
  %18 = memref.subview %m[%i, 1] [1, 3] [1, 2] : memref<?x8xf32> to memref<3xf32, strided<[2], offset: ?>>
  %19 = memref.collapse_shape %m [[0, 1]] : memref<?x8xf32> into memref<?xf32>
  %20 = memref.cast %m : memref<?x8xf32> to memref<*xf32>
  %21 = memref.dim %m, %i : memref<?x8xf32>
  %22 = memref.alloca() : memref<f32>
  %23 = memref.load %22[] : memref<f32>
  memref.store %23, %m[%i, %i] {nontemporal = true} : memref<?x8xf32>
  memref.copy %19, %14 : memref<?xf32> to memref<?xf32>
  memref.dealloc %14 : memref<?xf32>
  vector.store %v, %m[%i, %i] : memref<?x8xf32>, vector<8xf32>
  %24 = vector.broadcast %s : f32 to vector<8xf32>
  %25 = arith.cmpf ult, %v, %24 fastmath<nnan> : vector<8xf32>
  %26 = arith.select %25, %v, %24 : vector<8xi1>, vector<8xf32>
  %27 = math.fma %s, %s, %s {note.kept = "yes"} : f32
  %28 = arith.constant 3 : i32
  %29 = scf.for %j = %28 to %28 step %28 iter_args(%so_far = %s) -> (f32) : i32 {
    %30 = scf.if %c -> (f32) {
      scf.yield %so_far : f32
    } else {
      %31 = func.call @declared(%so_far) : (f32) -> f32
      scf.yield %31 : f32
    }
    scf.yield %30 : f32
  } {sair.unroll = 2}
  %32 = scf.while (%w = %s) : (f32) -> i32 {
    scf.condition(%c) %28 : i32
  } do {
  ^bb0(%n: i32):
    scf.yield %s : f32
  }
  cf.assert %c, "x"
  cf.cond_br %c, ^a(%s: f32), ^a(%s: f32)
^a(%z: f32):
  cf.br ^b
^b:
  return %z : f32
}
