// Calls each entry of conventions.mlir, and defines the functions that it calls.
#include "code.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

float c_scale(const float *allocated, const float *aligned, int64_t offset, int64_t size, int64_t stride, float factor,
              int8_t term) {
  assert(allocated == aligned);
  return aligned[offset + (size - 1) * stride] * factor + (float)term;
}

void _mlir_ciface_c_transposed(SairMemref_2d_f32 *result, const SairMemref_2d_f32 *a) {
  *result = (SairMemref_2d_f32){a->allocated, a->aligned, 0, {a->sizes[1], a->sizes[0]}, {1, a->strides[0]}};
}

int64_t c_last_size(int64_t rank, const SairMemref_2d_f32 *a) { return a->sizes[rank - 1]; }

static void check_scalars(void) {
  assert(is_less(-2, -1.5) && !_mlir_ciface_is_less(2, 1.5));
  SairHalf two;
  memcpy(&two, &(uint16_t){0x4000}, sizeof two);
  assert(halves((SairHalf)1.5, two) == 3.5 && _mlir_ciface_halves((SairHalf)-1, two) == 1);
}

static void check_results(void) {
  SairResults_several results;
  _mlir_ciface_several(&results, true, 5);
  assert(results.result0 && results.result1 == 0.5 && results.result2.sizes[0] == 5 && results.result3 == 7);
  assert((uintptr_t)results.result2.aligned % 64 == 0);
  _mlir_ciface_dispose(&results.result2);
  SairMemref_1d_i16 own = sair_memref_1d_i16(malloc(2), 1);
  _mlir_ciface_dispose(&own);
}

static void check_arrays(void) {
  const float data[] = {1, 2, 3, 4, 5, 6};
  assert(element(data, data, 1, 2, 2, 1, 3, 1, 1) == 6);
  SairMemref_1d_f32 row = sair_memref_1d_f32(data, 4);
  SairMemref_2d_f32 matrix = sair_memref_2d_f32(data, 2, 3);
  SairResults_through_c results;
  assert(_sair_checked_through_c(&(SairFault){0}, &results, &row, &matrix) == 0);
  assert(results.result0 == 5 && results.result1 == 4 && results.result2 == 3);

  SairUnrankedMemref returned;
  _mlir_ciface_same(&returned, &(SairUnrankedMemref){2, &matrix});
  assert(returned.rank == 2 && memcmp(returned.descriptor, &matrix, sizeof matrix) == 0);
  free(returned.descriptor);
}

int main(void) {
  check_scalars();
  check_results();
  check_arrays();
}
