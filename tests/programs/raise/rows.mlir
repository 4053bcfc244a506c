// Imperfect nests whose statements pass each other scalars and rows.
// check: --entry softmax X=random:9x37
// check: --entry both_ways A=random:13x21 x=random:21 y=random:13 p=zeros:13 q=random:21
// check: --entry running X=random:11x19 Y=zeros:11x19
// check: --entry peaks X=random:23x17 Top=random:17
// check: --entry relax X=random:40 Y=zeros:40
// check: --entry closure D=random:21x21:-3..9
func.func @softmax(%X: memref<9x37xf32>) {
  %zero = arith.constant 0.0 : f32
  %least = arith.constant 0xFF800000 : f32
  affine.for %i = 0 to 9 {
    %top = affine.for %j = 0 to 37 iter_args(%best = %least) -> f32 {
      %x = affine.load %X[%i, %j] : memref<9x37xf32>
      %next = arith.maximumf %best, %x : f32
      affine.yield %next : f32
    }
    %row = memref.alloc() : memref<37xf32>
    %total = affine.for %j = 0 to 37 iter_args(%sum = %zero) -> f32 {
      %x = affine.load %X[%i, %j] : memref<9x37xf32>
      %below = arith.subf %x, %top : f32
      %weight = math.exp %below : f32
      affine.store %weight, %row[%j] : memref<37xf32>
      %next = arith.addf %sum, %weight : f32
      affine.yield %next : f32
    }
    affine.for %j = 0 to 37 {
      %weight = affine.load %row[%j] : memref<37xf32>
      %share = arith.divf %weight, %total : f32
      affine.store %share, %X[%i, %j] : memref<9x37xf32>
    }
    memref.dealloc %row : memref<37xf32>
  }
  return
}

func.func @both_ways(%A: memref<13x21xf32>, %x: memref<21xf32>, %y: memref<13xf32>, %p: memref<13xf32>,
                     %q: memref<21xf32>) {
  affine.for %i = 0 to 13 {
    affine.for %j = 0 to 21 {
      %a = affine.load %A[%i, %j] : memref<13x21xf32>
      %xj = affine.load %x[%j] : memref<21xf32>
      %yi = affine.load %y[%i] : memref<13xf32>
      %pi = affine.load %p[%i] : memref<13xf32>
      %qj = affine.load %q[%j] : memref<21xf32>
      %along = math.fma %a, %xj, %pi : f32
      %down = math.fma %a, %yi, %qj : f32
      affine.store %along, %p[%i] : memref<13xf32>
      affine.store %down, %q[%j] : memref<21xf32>
    }
  }
  return
}

func.func @running(%X: memref<11x19xi32>, %Y: memref<11x19xi32>) {
  affine.for %i = 0 to 11 {
    %first = affine.load %X[%i, 0] : memref<11x19xi32>
    %last = affine.for %j = 0 to 19 iter_args(%sum = %first) -> i32 {
      %x = affine.load %X[%i, %j] : memref<11x19xi32>
      %next = arith.addi %sum, %x : i32
      affine.store %next, %Y[%i, %j] : memref<11x19xi32>
      affine.yield %next : i32
    }
  }
  return
}

func.func @peaks(%X: memref<23x17xf32>, %Top: memref<17xf32>) {
  affine.for %i = 0 to 23 {
    affine.for %j = 0 to 17 {
      %x = affine.load %X[%i, %j] : memref<23x17xf32>
      %top = affine.load %Top[%j] : memref<17xf32>
      %is_higher = arith.cmpf ogt, %x, %top : f32
      scf.if %is_higher {
        affine.store %x, %Top[%j] : memref<17xf32>
      }
    }
  }
  return
}

// The change of a sweep, and then differences in place.
func.func @relax(%X: memref<40xf32>, %Y: memref<40xf32>) -> f32 {
  %zero = arith.constant 0.0 : f32
  %change = affine.for %i = 1 to 39 iter_args(%most = %zero) -> f32 {
    %left = affine.load %X[%i - 1] : memref<40xf32>
    %right = affine.load %X[%i + 1] : memref<40xf32>
    %old = affine.load %Y[%i] : memref<40xf32>
    %new = arith.addf %left, %right : f32
    affine.store %new, %Y[%i] : memref<40xf32>
    %step = arith.subf %new, %old : f32
    %next = arith.maximumf %most, %step : f32
    affine.yield %next : f32
  }
  affine.for %i = 0 to 39 {
    %here = affine.load %X[%i] : memref<40xf32>
    %ahead = affine.load %X[%i + 1] : memref<40xf32>
    %difference = arith.subf %ahead, %here : f32
    affine.store %difference, %X[%i] : memref<40xf32>
  }
  return %change : f32
}

// Negative cycles make the pivots change.
func.func @closure(%D: memref<21x21xi32>) {
  affine.for %k = 0 to 21 {
    affine.for %i = 0 to 21 {
      affine.for %j = 0 to 21 {
        %there = affine.load %D[%i, %k] : memref<21x21xi32>
        %onward = affine.load %D[%k, %j] : memref<21x21xi32>
        %direct = affine.load %D[%i, %j] : memref<21x21xi32>
        %detour = arith.addi %there, %onward : i32
        %best = arith.minsi %direct, %detour : i32
        affine.store %best, %D[%i, %j] : memref<21x21xi32>
      }
    }
  }
  return
}
