// Columns of a matrix make one run of elements only if they are all of it, or lie in one row or one column.
// run: A=zeros:3x4 rows=3 columns=4
// prints: = 12
// run: A=zeros:3x4 rows=1 columns=2
// prints: = 2
// run: A=zeros:3x4 rows=3 columns=1
// prints: = 3
// run: A=zeros:3x4 rows=3 columns=0
// prints: = 0
// run: A=zeros:3x4 rows=3 columns=2
// fails: cannot be merged
// check: A=random:3x4 rows=3 columns=1
func.func @main(%A: memref<?x?xf32>, %rows: index, %columns: index) -> (index, memref<?xf32, strided<[?]>>) {
  %part = memref.reinterpret_cast %A to offset: [0], sizes: [%rows, %columns], strides: [4, 1]
      : memref<?x?xf32> to memref<?x?xf32, strided<[4, 1]>>
  %any = memref.cast %part : memref<?x?xf32, strided<[4, 1]>> to memref<?x?xf32, strided<[?, ?]>>
  %flat = memref.collapse_shape %any [[0, 1]] : memref<?x?xf32, strided<[?, ?]>> into memref<?xf32, strided<[?]>>
  %first = arith.constant 0 : index
  %count = memref.dim %flat, %first : memref<?xf32, strided<[?]>>
  return %count, %flat : index, memref<?xf32, strided<[?]>>
}
