// Calls the object of passing.mlir, and is called by it.
#include "code.h"

#include <assert.h>
#include <complex.h>
#include <string.h>

void _mlir_ciface_corner(SairC64 *result, const SairUnrankedMemref *array) {
  const SairMemref_2d_c64 *matrix = array->descriptor;
  assert(array->rank == 2);
  *result = matrix->aligned[matrix->offset + (matrix->sizes[0] - 1) * matrix->strides[0] + matrix->sizes[1] - 1];
}

int main(void) {
  SairC64 x[6] = {1, I, 2, 2 * I, 3, 4 + 3 * I}, y[6];
  SairMemref_2d_c64 X = sair_memref_2d_c64(x, 2, 3), Y = sair_memref_2d_c64(y, 2, 3);
  SairResults_scale scaled;
  _mlir_ciface_scale(&scaled, 0, 2, &X, &Y);
  assert(y[5] == -6 + 8 * I && scaled.result0 == 2 && scaled.result1 == -12 + 20 * I);

  SairResults_relay relayed;
  _mlir_ciface_relay(&relayed, &(SairUnrankedMemref){2, &X});
  assert(relayed.result0 == 2 && relayed.result1 == x[5]);

  SairFault fault;
  X.strides[0] = 4;
  assert(_sair_checked_scale(&fault, &scaled, 1, 0, &X, &Y) && strstr(fault.message, "is 4, but its type needs 3"));

  SairC128 z[20];
  SairMemref_1d_c128 odd, thirds = {z, z, 2, {6}, {3}};
  _mlir_ciface_odd_elements(&odd, &thirds);
  assert(odd.aligned + odd.offset == z + 5 && odd.sizes[0] == 3 && odd.strides[0] == 6);
}
