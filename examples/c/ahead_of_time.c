// Calls the object that `sair compile` makes of matmul.ix, through its generated header.
#include "matmul.h"

#include <stdio.h>

int main(void) {
  float a[] = {1, 2, 3, 4}, b[] = {5, 6, 7, 8}, c[4];
  SairMemref_2d_f32 A = sair_memref_2d_f32(a, 2, 2), B = sair_memref_2d_f32(b, 2, 2), C = sair_memref_2d_f32(c, 2, 2);
  _mlir_ciface_matmul(&A, &B, &C);
  printf("%g %g\n%g %g\n", c[0], c[1], c[2], c[3]);
  return 0;
}
