// The loops inside the empty one have no constant length, so they are no taps. Unrolling them would take for ever.
// check: X=random:8 n=2
func.func @main(%X: memref<8xf32>, %n: index) -> f32 {
  %zero = arith.constant 0.0 : f32
  %T = memref.alloc() : memref<8xf32>
  memref.copy %X, %T : memref<8xf32> to memref<8xf32>
  %total = affine.for %h = 0 to 0 iter_args(%a = %zero) -> f32 {
    %four = affine.for %i = 0 to %n iter_args(%b = %a) -> f32 {
      %three = affine.for %j = 0 to %n iter_args(%c = %b) -> f32 {
        %two = affine.for %k = 0 to %n iter_args(%d = %c) -> f32 {
          %one = affine.for %l = 0 to %n iter_args(%e = %d) -> f32 {
            %term = affine.load %T[%k + %l] : memref<8xf32>
            %sum = arith.addf %e, %term : f32
            affine.yield %sum : f32
          }
          affine.yield %one : f32
        }
        affine.yield %two : f32
      }
      affine.yield %three : f32
    }
    affine.yield %four : f32
  }
  memref.dealloc %T : memref<8xf32>
  return %total : f32
}
