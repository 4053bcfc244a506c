// check: A=random:6x8 B=zeros:3x4 row=2
// run: A=random:6x9 B=zeros:3x4 row=2
// fails: 9
// run: A=random:6x8 B=zeros:3x4 row=6 --check-bounds
// fails: 6
memref.global "private" @counter : memref<2xf32> = dense<1.5>

func.func @main(%A: memref<?x?xf32>, %B: memref<?x?xf32>, %row: index) -> (f32, f32, f32, index, memref<48xf32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %unranked = memref.cast %A : memref<?x?xf32> to memref<*xf32>
  %fixed = memref.cast %unranked : memref<*xf32> to memref<6x8xf32>
  %even = memref.subview %fixed[1, 0] [3, 4] [2, 2] : memref<6x8xf32> to memref<3x4xf32, strided<[16, 2], offset: 8>>
  memref.copy %even, %B : memref<3x4xf32, strided<[16, 2], offset: 8>> to memref<?x?xf32>

  %line = memref.subview %A[%row, 2] [1, 5] [1, 1] : memref<?x?xf32> to memref<5xf32, strided<[1], offset: ?>>
  %base, %offset, %size, %stride = memref.extract_strided_metadata %line
      : memref<5xf32, strided<[1], offset: ?>> -> memref<f32>, index, index, index
  %column = memref.reinterpret_cast %base to offset: [2], sizes: [%size], strides: [8]
      : memref<f32> to memref<?xf32, strided<[8], offset: 2>>
  %x = memref.load %line[%c1] : memref<5xf32, strided<[1], offset: ?>>
  %y = memref.load %column[%c1] : memref<?xf32, strided<[8], offset: 2>>

  %flat = memref.collapse_shape %fixed [[0, 1]] : memref<6x8xf32> into memref<48xf32>
  %cube = memref.expand_shape %flat [[0, 1, 2]] output_shape [2, 3, 8] : memref<48xf32> into memref<2x3x8xf32>
  %copy = memref.alloc() : memref<48xf32>
  memref.copy %flat, %copy : memref<48xf32> to memref<48xf32>

  %counter = memref.get_global @counter : memref<2xf32>
  %table = memref.alloca() : memref<2xmemref<2xf32>>
  memref.store %counter, %table[%c1] : memref<2xmemref<2xf32>>
  %again = memref.load %table[%c1] : memref<2xmemref<2xf32>>
  %z = memref.load %cube[%c1, %c1, %c0] : memref<2x3x8xf32>
  memref.store %z, %again[%c1] : memref<2xf32>
  %w = memref.load %counter[%c1] : memref<2xf32>
  %start = memref.load %counter[%c0] : memref<2xf32>
  %sum = arith.addf %w, %start : f32
  return %x, %y, %sum, %offset, %copy : f32, f32, f32, index, memref<48xf32>
}
