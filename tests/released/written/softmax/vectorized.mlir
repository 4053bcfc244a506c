module {
  func.func @softmax(%X: memref<?x?xf32>, %Y: memref<?x?xf32>) {
    %0 = arith.constant 0 : index
    %m = memref.dim %X, %0 : memref<?x?xf32>
    %1 = arith.constant 1 : index
    %n = memref.dim %X, %1 : memref<?x?xf32>
    %2 = memref.dim %Y, %0 : memref<?x?xf32>
    %3 = arith.cmpi eq, %2, %m : index
    cf.assert %3, "Y has {0} rows, but m is {1}, from X"
    %4 = memref.dim %Y, %1 : memref<?x?xf32>
    %5 = arith.cmpi eq, %4, %n : index
    cf.assert %5, "Y has {0} columns, but n is {1}, from X"
    %6 = arith.constant 0xFF800000 : f32
    %7 = arith.constant 0.0 : f32
    %8 = arith.cmpi ne, %m, %0 : index
    %9 = arith.cmpi ne, %n, %0 : index
    %10 = arith.andi %8, %9 : i1
    scf.if %10 {
      %37 = arith.cmpi sle, %m, %2 : index
      cf.assert %37, "argument 'Y' is too small: dimension 0 has size {1}, but the program needs {0}"
      %38 = arith.cmpi sle, %n, %4 : index
      cf.assert %38, "argument 'Y' is too small: dimension 1 has size {1}, but the program needs {0}"
    }
    %11 = arith.constant 32 : index
    %12 = arith.constant 8 : index
    %13 = arith.constant dense<0xFF800000> : vector<32xf32>
    %14 = arith.constant dense<-0.0> : vector<32xf32>
    %15 = arith.constant dense<0.0> : vector<32xf32>
    %16 = arith.constant dense<90.10913> : vector<32xf32>
    %17 = arith.constant dense<-105.35837> : vector<32xf32>
    %18 = arith.constant dense<12583166.0> : vector<32xf32>
    %19 = arith.constant dense<1.442695> : vector<32xf32>
    %20 = arith.constant dense<-12583166.0> : vector<32xf32>
    %21 = arith.constant dense<-0.69314575> : vector<32xf32>
    %22 = arith.constant dense<-1.4286068e-06> : vector<32xf32>
    %23 = arith.constant dense<0.008290284> : vector<32xf32>
    %24 = arith.constant dense<0.041898098> : vector<32xf32>
    %25 = arith.constant dense<0.16667637> : vector<32xf32>
    %26 = arith.constant dense<0.49999148> : vector<32xf32>
    %27 = arith.constant dense<0.9999997> : vector<32xf32>
    %28 = arith.constant dense<1.0> : vector<32xf32>
    %29 = arith.constant dense<1> : vector<32xi32>
    %30 = arith.constant dense<23> : vector<32xi32>
    %31 = arith.constant 7.888609e-31 : f32
    %32 = arith.constant 1.2676506e+30 : f32
    %33 = arith.constant 4.2949673e+09 : f32
    %34 = arith.constant 2.3283064e-10 : f32
    %35 = arith.constant 1.0 : f32
    %36 = arith.constant dense<0.0> : vector<8xf32>
    scf.if %9 {
      scf.parallel (%arg0) = (%0) to (%m) step (%1) {
        %37 = memref.alloc(%n) {alignment = 64} : memref<?xf32>
        %38 = memref.alloca() {alignment = 64} : memref<32xf32>
        %39 = arith.divui %n, %11 : index
        %40 = arith.muli %39, %11 : index
        %41 = scf.for %arg1 = %0 to %40 step %11 iter_args(%arg2 = %13) -> (vector<32xf32>) {
          %63 = vector.load %X[%arg0, %arg1] : memref<?x?xf32>, vector<32xf32>
          %64 = arith.maximumf %arg2, %63 : vector<32xf32>
          scf.yield %64 : vector<32xf32>
        }
        vector.store %41, %38[%0] : memref<32xf32>, vector<32xf32>
        %42 = arith.cmpi slt, %40, %n : index
        %43 = arith.subi %n, %40 : index
        %44 = arith.minsi %43, %11 : index
        scf.if %42 {
          %63 = vector.create_mask %44 : vector<32xi1>
          %64 = vector.load %38[%0] : memref<32xf32>, vector<32xf32>
          %65 = vector.maskedload %X[%arg0, %40], %63, %15 : memref<?x?xf32>, vector<32xi1>, vector<32xf32> into vector<32xf32>
          %66 = arith.maximumf %64, %65 : vector<32xf32>
          %67 = vector.load %38[%0] : memref<32xf32>, vector<32xf32>
          %68 = arith.select %63, %66, %67 : vector<32xi1>, vector<32xf32>
          vector.store %68, %38[%0] : memref<32xf32>, vector<32xf32>
        }
        %45 = vector.load %38[%0] : memref<32xf32>, vector<32xf32>
        %46 = vector.reduction <maximumf>, %45, %6 : vector<32xf32> into f32
        %47 = memref.alloca() {alignment = 64} : memref<32xf32>
        %48 = vector.broadcast %46 : f32 to vector<32xf32>
        %49 = scf.for %arg1 = %0 to %40 step %11 iter_args(%arg2 = %14) -> (vector<32xf32>) {
          %63 = vector.load %X[%arg0, %arg1] : memref<?x?xf32>, vector<32xf32>
          %64 = arith.subf %63, %48 : vector<32xf32>
          %65 = arith.cmpf olt, %16, %64 : vector<32xf32>
          %66 = arith.select %65, %16, %64 : vector<32xi1>, vector<32xf32>
          %67 = arith.cmpf ogt, %17, %66 : vector<32xf32>
          %68 = arith.select %67, %17, %66 : vector<32xi1>, vector<32xf32>
          %69 = math.fma %68, %19, %18 : vector<32xf32>
          %70 = arith.addf %69, %20 : vector<32xf32>
          %71 = math.fma %70, %21, %68 : vector<32xf32>
          %72 = math.fma %70, %22, %71 : vector<32xf32>
          %73 = arith.bitcast %69 : vector<32xf32> to vector<32xi32>
          %74 = math.fma %23, %72, %24 : vector<32xf32>
          %75 = math.fma %74, %72, %25 : vector<32xf32>
          %76 = math.fma %75, %72, %26 : vector<32xf32>
          %77 = math.fma %76, %72, %27 : vector<32xf32>
          %78 = math.fma %77, %72, %28 : vector<32xf32>
          %79 = arith.shrui %73, %29 : vector<32xi32>
          %80 = arith.shli %79, %30 : vector<32xi32>
          %81 = arith.bitcast %80 : vector<32xi32> to vector<32xf32>
          %82 = arith.mulf %78, %81 : vector<32xf32>
          %83 = arith.subi %73, %79 : vector<32xi32>
          %84 = arith.shli %83, %30 : vector<32xi32>
          %85 = arith.bitcast %84 : vector<32xi32> to vector<32xf32>
          %86 = arith.mulf %82, %85 : vector<32xf32>
          vector.store %86, %37[%arg1] : memref<?xf32>, vector<32xf32>
          %87 = arith.addf %arg2, %86 : vector<32xf32>
          scf.yield %87 : vector<32xf32>
        }
        vector.store %49, %47[%0] : memref<32xf32>, vector<32xf32>
        scf.if %42 {
          %63 = vector.create_mask %44 : vector<32xi1>
          %64 = vector.maskedload %X[%arg0, %40], %63, %15 : memref<?x?xf32>, vector<32xi1>, vector<32xf32> into vector<32xf32>
          %65 = arith.subf %64, %48 : vector<32xf32>
          %66 = arith.cmpf olt, %16, %65 : vector<32xf32>
          %67 = arith.select %66, %16, %65 : vector<32xi1>, vector<32xf32>
          %68 = arith.cmpf ogt, %17, %67 : vector<32xf32>
          %69 = arith.select %68, %17, %67 : vector<32xi1>, vector<32xf32>
          %70 = math.fma %69, %19, %18 : vector<32xf32>
          %71 = arith.addf %70, %20 : vector<32xf32>
          %72 = math.fma %71, %21, %69 : vector<32xf32>
          %73 = math.fma %71, %22, %72 : vector<32xf32>
          %74 = arith.bitcast %70 : vector<32xf32> to vector<32xi32>
          %75 = math.fma %23, %73, %24 : vector<32xf32>
          %76 = math.fma %75, %73, %25 : vector<32xf32>
          %77 = math.fma %76, %73, %26 : vector<32xf32>
          %78 = math.fma %77, %73, %27 : vector<32xf32>
          %79 = math.fma %78, %73, %28 : vector<32xf32>
          %80 = arith.shrui %74, %29 : vector<32xi32>
          %81 = arith.shli %80, %30 : vector<32xi32>
          %82 = arith.bitcast %81 : vector<32xi32> to vector<32xf32>
          %83 = arith.mulf %79, %82 : vector<32xf32>
          %84 = arith.subi %74, %80 : vector<32xi32>
          %85 = arith.shli %84, %30 : vector<32xi32>
          %86 = arith.bitcast %85 : vector<32xi32> to vector<32xf32>
          %87 = arith.mulf %83, %86 : vector<32xf32>
          vector.maskedstore %37[%40], %63, %87 : memref<?xf32>, vector<32xi1>, vector<32xf32>
          %88 = vector.load %47[%0] : memref<32xf32>, vector<32xf32>
          %89 = arith.addf %88, %87 : vector<32xf32>
          %90 = vector.load %47[%0] : memref<32xf32>, vector<32xf32>
          %91 = arith.select %63, %89, %90 : vector<32xi1>, vector<32xf32>
          vector.store %91, %47[%0] : memref<32xf32>, vector<32xf32>
        }
        %50 = vector.load %47[%0] : memref<32xf32>, vector<32xf32>
        %51 = vector.reduction <add>, %50, %7 : vector<32xf32> into f32
        %52 = math.absf %51 : f32
        %53 = arith.cmpf olt, %52, %31 : f32
        %54 = arith.cmpf ogt, %52, %32 : f32
        %55 = arith.select %54, %34, %35 : f32
        %56 = arith.select %53, %33, %55 : f32
        %57 = arith.mulf %51, %56 : f32
        %58 = arith.divf %35, %57 : f32
        %59 = vector.broadcast %56 : f32 to vector<32xf32>
        %60 = vector.broadcast %58 : f32 to vector<32xf32>
        scf.for %arg1 = %0 to %40 step %11 {
          %63 = vector.load %37[%arg1] : memref<?xf32>, vector<32xf32>
          %64 = arith.mulf %63, %59 : vector<32xf32>
          %65 = arith.mulf %64, %60 : vector<32xf32>
          vector.store %65, %Y[%arg0, %arg1] : memref<?x?xf32>, vector<32xf32>
        }
        %61 = vector.broadcast %56 : f32 to vector<8xf32>
        %62 = vector.broadcast %58 : f32 to vector<8xf32>
        scf.if %42 {
          scf.for %arg1 = %0 to %44 step %12 {
            %63 = arith.subi %44, %arg1 : index
            %64 = arith.minsi %63, %12 : index
            %65 = vector.create_mask %64 : vector<8xi1>
            %66 = arith.addi %40, %arg1 : index
            %67 = vector.maskedload %37[%66], %65, %36 : memref<?xf32>, vector<8xi1>, vector<8xf32> into vector<8xf32>
            %68 = arith.mulf %67, %61 : vector<8xf32>
            %69 = arith.mulf %68, %62 : vector<8xf32>
            vector.maskedstore %Y[%arg0, %66], %65, %69 : memref<?x?xf32>, vector<8xi1>, vector<8xf32>
          }
        }
        memref.dealloc %37 : memref<?xf32>
      }
    }
    func.return
  }
}
