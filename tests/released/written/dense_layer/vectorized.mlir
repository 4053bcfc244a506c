module {
  func.func @dense_layer(%X: memref<?x12xf32> {sair.tensor}, %W: memref<12x10xf32> {sair.tensor}, %bias: memref<10xf32> {sair.tensor}) -> (memref<?x10xf32> {sair.tensor}) {
    %0 = arith.constant 0 : index
    %1 = memref.dim %X, %0 : memref<?x12xf32>
    %empty = memref.alloc(%1) {alignment = 64} : memref<?x10xf32>
    %2 = arith.constant 1 : index
    %3 = arith.constant 12 : index
    %4 = arith.constant 6 : index
    %5 = arith.ceildivsi %1, %4 : index
    %6 = arith.constant 8 : index
    %7 = arith.constant 2 : index
    %8 = arith.constant 3 : index
    %9 = arith.constant 4 : index
    %10 = arith.constant 5 : index
    %11 = arith.constant dense<0.0> : vector<8xf32>
    %12 = arith.constant dense<0.0> : vector<2xf32>
    %13 = arith.constant -1 : index
    scf.parallel (%arg0) = (%0) to (%5) step (%2) {
      %14 = memref.alloca() {alignment = 64} : memref<6x10xf32>
      %15 = arith.muli %arg0, %4 : index
      %16 = arith.subi %1, %15 : index
      %17 = arith.minsi %16, %4 : index
      %18 = arith.cmpi eq, %17, %4 : index
      %19 = arith.addi %15, %2 : index
      %20 = arith.addi %15, %7 : index
      %21 = arith.addi %15, %8 : index
      %22 = arith.addi %15, %9 : index
      %23 = arith.addi %15, %10 : index
      %24 = arith.addi %17, %13 : index
      %25 = arith.minsi %24, %2 : index
      %26 = arith.minsi %24, %7 : index
      %27 = arith.minsi %24, %8 : index
      %28 = arith.minsi %24, %9 : index
      %29 = arith.minsi %24, %10 : index
      %30 = arith.addi %15, %25 : index
      %31 = arith.addi %15, %26 : index
      %32 = arith.addi %15, %27 : index
      %33 = arith.addi %15, %28 : index
      %34 = arith.addi %15, %29 : index
      scf.if %18 {
        %35 = vector.load %bias[%0] : memref<10xf32>, vector<8xf32>
        %36 = vector.load %bias[%6] : memref<10xf32>, vector<2xf32>
        %37:12 = scf.for %arg1 = %0 to %3 step %2 iter_args(%arg2 = %35, %arg3 = %36, %arg4 = %35, %arg5 = %36, %arg6 = %35, %arg7 = %36, %arg8 = %35, %arg9 = %36, %arg10 = %35, %arg11 = %36, %arg12 = %35, %arg13 = %36) -> (vector<8xf32>, vector<2xf32>, vector<8xf32>, vector<2xf32>, vector<8xf32>, vector<2xf32>, vector<8xf32>, vector<2xf32>, vector<8xf32>, vector<2xf32>, vector<8xf32>, vector<2xf32>) {
          %50 = memref.load %X[%15, %arg1] : memref<?x12xf32>
          %51 = vector.load %W[%arg1, %0] : memref<12x10xf32>, vector<8xf32>
          %52 = vector.broadcast %50 : f32 to vector<8xf32>
          %53 = arith.mulf %52, %51 : vector<8xf32>
          %54 = arith.addf %arg2, %53 : vector<8xf32>
          %55 = vector.load %W[%arg1, %6] : memref<12x10xf32>, vector<2xf32>
          %56 = vector.broadcast %50 : f32 to vector<2xf32>
          %57 = arith.mulf %56, %55 : vector<2xf32>
          %58 = arith.addf %arg3, %57 : vector<2xf32>
          %59 = memref.load %X[%19, %arg1] : memref<?x12xf32>
          %60 = vector.broadcast %59 : f32 to vector<8xf32>
          %61 = arith.mulf %60, %51 : vector<8xf32>
          %62 = arith.addf %arg4, %61 : vector<8xf32>
          %63 = vector.broadcast %59 : f32 to vector<2xf32>
          %64 = arith.mulf %63, %55 : vector<2xf32>
          %65 = arith.addf %arg5, %64 : vector<2xf32>
          %66 = memref.load %X[%20, %arg1] : memref<?x12xf32>
          %67 = vector.broadcast %66 : f32 to vector<8xf32>
          %68 = arith.mulf %67, %51 : vector<8xf32>
          %69 = arith.addf %arg6, %68 : vector<8xf32>
          %70 = vector.broadcast %66 : f32 to vector<2xf32>
          %71 = arith.mulf %70, %55 : vector<2xf32>
          %72 = arith.addf %arg7, %71 : vector<2xf32>
          %73 = memref.load %X[%21, %arg1] : memref<?x12xf32>
          %74 = vector.broadcast %73 : f32 to vector<8xf32>
          %75 = arith.mulf %74, %51 : vector<8xf32>
          %76 = arith.addf %arg8, %75 : vector<8xf32>
          %77 = vector.broadcast %73 : f32 to vector<2xf32>
          %78 = arith.mulf %77, %55 : vector<2xf32>
          %79 = arith.addf %arg9, %78 : vector<2xf32>
          %80 = memref.load %X[%22, %arg1] : memref<?x12xf32>
          %81 = vector.broadcast %80 : f32 to vector<8xf32>
          %82 = arith.mulf %81, %51 : vector<8xf32>
          %83 = arith.addf %arg10, %82 : vector<8xf32>
          %84 = vector.broadcast %80 : f32 to vector<2xf32>
          %85 = arith.mulf %84, %55 : vector<2xf32>
          %86 = arith.addf %arg11, %85 : vector<2xf32>
          %87 = memref.load %X[%23, %arg1] : memref<?x12xf32>
          %88 = vector.broadcast %87 : f32 to vector<8xf32>
          %89 = arith.mulf %88, %51 : vector<8xf32>
          %90 = arith.addf %arg12, %89 : vector<8xf32>
          %91 = vector.broadcast %87 : f32 to vector<2xf32>
          %92 = arith.mulf %91, %55 : vector<2xf32>
          %93 = arith.addf %arg13, %92 : vector<2xf32>
          scf.yield %54, %58, %62, %65, %69, %72, %76, %79, %83, %86, %90, %93 : vector<8xf32>, vector<2xf32>, vector<8xf32>, vector<2xf32>, vector<8xf32>, vector<2xf32>, vector<8xf32>, vector<2xf32>, vector<8xf32>, vector<2xf32>, vector<8xf32>, vector<2xf32>
        }
        %38 = arith.maximumf %37#0, %11 : vector<8xf32>
        vector.store %38, %empty[%15, %0] : memref<?x10xf32>, vector<8xf32>
        %39 = arith.maximumf %37#1, %12 : vector<2xf32>
        vector.store %39, %empty[%15, %6] : memref<?x10xf32>, vector<2xf32>
        %40 = arith.maximumf %37#2, %11 : vector<8xf32>
        vector.store %40, %empty[%19, %0] : memref<?x10xf32>, vector<8xf32>
        %41 = arith.maximumf %37#3, %12 : vector<2xf32>
        vector.store %41, %empty[%19, %6] : memref<?x10xf32>, vector<2xf32>
        %42 = arith.maximumf %37#4, %11 : vector<8xf32>
        vector.store %42, %empty[%20, %0] : memref<?x10xf32>, vector<8xf32>
        %43 = arith.maximumf %37#5, %12 : vector<2xf32>
        vector.store %43, %empty[%20, %6] : memref<?x10xf32>, vector<2xf32>
        %44 = arith.maximumf %37#6, %11 : vector<8xf32>
        vector.store %44, %empty[%21, %0] : memref<?x10xf32>, vector<8xf32>
        %45 = arith.maximumf %37#7, %12 : vector<2xf32>
        vector.store %45, %empty[%21, %6] : memref<?x10xf32>, vector<2xf32>
        %46 = arith.maximumf %37#8, %11 : vector<8xf32>
        vector.store %46, %empty[%22, %0] : memref<?x10xf32>, vector<8xf32>
        %47 = arith.maximumf %37#9, %12 : vector<2xf32>
        vector.store %47, %empty[%22, %6] : memref<?x10xf32>, vector<2xf32>
        %48 = arith.maximumf %37#10, %11 : vector<8xf32>
        vector.store %48, %empty[%23, %0] : memref<?x10xf32>, vector<8xf32>
        %49 = arith.maximumf %37#11, %12 : vector<2xf32>
        vector.store %49, %empty[%23, %6] : memref<?x10xf32>, vector<2xf32>
      } else {
        %35 = vector.load %bias[%0] : memref<10xf32>, vector<8xf32>
        %36 = vector.load %bias[%6] : memref<10xf32>, vector<2xf32>
        %37:12 = scf.for %arg1 = %0 to %3 step %2 iter_args(%arg2 = %35, %arg3 = %36, %arg4 = %35, %arg5 = %36, %arg6 = %35, %arg7 = %36, %arg8 = %35, %arg9 = %36, %arg10 = %35, %arg11 = %36, %arg12 = %35, %arg13 = %36) -> (vector<8xf32>, vector<2xf32>, vector<8xf32>, vector<2xf32>, vector<8xf32>, vector<2xf32>, vector<8xf32>, vector<2xf32>, vector<8xf32>, vector<2xf32>, vector<8xf32>, vector<2xf32>) {
          %38 = memref.load %X[%15, %arg1] : memref<?x12xf32>
          %39 = vector.load %W[%arg1, %0] : memref<12x10xf32>, vector<8xf32>
          %40 = vector.broadcast %38 : f32 to vector<8xf32>
          %41 = arith.mulf %40, %39 : vector<8xf32>
          %42 = arith.addf %arg2, %41 : vector<8xf32>
          %43 = vector.load %W[%arg1, %6] : memref<12x10xf32>, vector<2xf32>
          %44 = vector.broadcast %38 : f32 to vector<2xf32>
          %45 = arith.mulf %44, %43 : vector<2xf32>
          %46 = arith.addf %arg3, %45 : vector<2xf32>
          %47 = memref.load %X[%30, %arg1] : memref<?x12xf32>
          %48 = vector.broadcast %47 : f32 to vector<8xf32>
          %49 = arith.mulf %48, %39 : vector<8xf32>
          %50 = arith.addf %arg4, %49 : vector<8xf32>
          %51 = vector.broadcast %47 : f32 to vector<2xf32>
          %52 = arith.mulf %51, %43 : vector<2xf32>
          %53 = arith.addf %arg5, %52 : vector<2xf32>
          %54 = memref.load %X[%31, %arg1] : memref<?x12xf32>
          %55 = vector.broadcast %54 : f32 to vector<8xf32>
          %56 = arith.mulf %55, %39 : vector<8xf32>
          %57 = arith.addf %arg6, %56 : vector<8xf32>
          %58 = vector.broadcast %54 : f32 to vector<2xf32>
          %59 = arith.mulf %58, %43 : vector<2xf32>
          %60 = arith.addf %arg7, %59 : vector<2xf32>
          %61 = memref.load %X[%32, %arg1] : memref<?x12xf32>
          %62 = vector.broadcast %61 : f32 to vector<8xf32>
          %63 = arith.mulf %62, %39 : vector<8xf32>
          %64 = arith.addf %arg8, %63 : vector<8xf32>
          %65 = vector.broadcast %61 : f32 to vector<2xf32>
          %66 = arith.mulf %65, %43 : vector<2xf32>
          %67 = arith.addf %arg9, %66 : vector<2xf32>
          %68 = memref.load %X[%33, %arg1] : memref<?x12xf32>
          %69 = vector.broadcast %68 : f32 to vector<8xf32>
          %70 = arith.mulf %69, %39 : vector<8xf32>
          %71 = arith.addf %arg10, %70 : vector<8xf32>
          %72 = vector.broadcast %68 : f32 to vector<2xf32>
          %73 = arith.mulf %72, %43 : vector<2xf32>
          %74 = arith.addf %arg11, %73 : vector<2xf32>
          %75 = memref.load %X[%34, %arg1] : memref<?x12xf32>
          %76 = vector.broadcast %75 : f32 to vector<8xf32>
          %77 = arith.mulf %76, %39 : vector<8xf32>
          %78 = arith.addf %arg12, %77 : vector<8xf32>
          %79 = vector.broadcast %75 : f32 to vector<2xf32>
          %80 = arith.mulf %79, %43 : vector<2xf32>
          %81 = arith.addf %arg13, %80 : vector<2xf32>
          scf.yield %42, %46, %50, %53, %57, %60, %64, %67, %71, %74, %78, %81 : vector<8xf32>, vector<2xf32>, vector<8xf32>, vector<2xf32>, vector<8xf32>, vector<2xf32>, vector<8xf32>, vector<2xf32>, vector<8xf32>, vector<2xf32>, vector<8xf32>, vector<2xf32>
        }
        vector.store %37#0, %14[%0, %0] : memref<6x10xf32>, vector<8xf32>
        vector.store %37#1, %14[%0, %6] : memref<6x10xf32>, vector<2xf32>
        vector.store %37#2, %14[%2, %0] : memref<6x10xf32>, vector<8xf32>
        vector.store %37#3, %14[%2, %6] : memref<6x10xf32>, vector<2xf32>
        vector.store %37#4, %14[%7, %0] : memref<6x10xf32>, vector<8xf32>
        vector.store %37#5, %14[%7, %6] : memref<6x10xf32>, vector<2xf32>
        vector.store %37#6, %14[%8, %0] : memref<6x10xf32>, vector<8xf32>
        vector.store %37#7, %14[%8, %6] : memref<6x10xf32>, vector<2xf32>
        vector.store %37#8, %14[%9, %0] : memref<6x10xf32>, vector<8xf32>
        vector.store %37#9, %14[%9, %6] : memref<6x10xf32>, vector<2xf32>
        vector.store %37#10, %14[%10, %0] : memref<6x10xf32>, vector<8xf32>
        vector.store %37#11, %14[%10, %6] : memref<6x10xf32>, vector<2xf32>
        scf.for %arg1 = %0 to %17 step %2 {
          %38 = arith.addi %15, %arg1 : index
          %39 = vector.load %14[%arg1, %0] : memref<6x10xf32>, vector<8xf32>
          %40 = arith.maximumf %39, %11 : vector<8xf32>
          vector.store %40, %empty[%38, %0] : memref<?x10xf32>, vector<8xf32>
          %41 = vector.load %14[%arg1, %6] : memref<6x10xf32>, vector<2xf32>
          %42 = arith.maximumf %41, %12 : vector<2xf32>
          vector.store %42, %empty[%38, %6] : memref<?x10xf32>, vector<2xf32>
        }
      }
    }
    func.return %empty : memref<?x10xf32>
  }
}
