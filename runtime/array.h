// Arrays in any layout: their elements, extents and copies.
#pragma once

#include "include/sair.h"
#include "sair/ir/ir.h"

// A type with this element's bits. It belongs to no context, so `==` does not compare it.
const Type *element_type(SairElement element);
SairElement element_of_type(const Type *scalar);
static inline int element_bytes(SairElement element) {
  static const int8_t bytes[] = {
      [SAIR_ABSENT] = 1, [SAIR_BOOL] = 1, [SAIR_I8] = 1,  [SAIR_I16] = 2, [SAIR_I32] = 4, [SAIR_I64] = 8,
      [SAIR_F16] = 2,    [SAIR_BF16] = 2, [SAIR_F32] = 4, [SAIR_F64] = 8, [SAIR_C64] = 8, [SAIR_C128] = 16};
  return bytes[element];
}
static inline bool element_is_complex(SairElement element) { return element == SAIR_C64 || element == SAIR_C128; }
// Any element but a complex one is its own part.
static inline SairElement element_of_part(SairElement element) {
  return element == SAIR_C64 ? SAIR_F32 : element == SAIR_C128 ? SAIR_F64 : element;
}
// Whether the array has this element, or stands for it as a file's `uint16` does for `bf16`.
static inline bool array_holds(const SairArray *array, SairElement element) {
  return array->element == element || (element == SAIR_BF16 && array->element == SAIR_I16 && array->may_be_bf16);
}

// Whether it has an element, a rank and sizes that an array can have. Clients fill these in, so they may be anything.
bool array_is_valid(const SairArray *array);
bool array_check(const SairArray *array, SairError **error);
// The room that the elements take side by side, or -1 if a size is negative or that overflows.
int64_t array_bytes(const SairArray *array);
bool array_is_empty(const SairArray *array);
void array_set_row_major(SairArray *array);
bool array_is_row_major(const SairArray *array);
// A complex array as a real one with a last dimension of 2. Absent for any other, or if the rank allows no more.
SairArray array_of_parts(const SairArray *array);
// Gives zeroed memory to an array whose strides are set too.
bool array_allocate_strided(SairArray *array, SairError **error);
// The two have the same sizes and element size, and do not overlap.
void array_copy(const SairArray *to, const SairArray *from);

// The bytes that an array reaches, as offsets from its data. It is too long to exist if they overflow.
typedef struct {
  int64_t begin, end;
} ByteSpan;
ByteSpan array_span(const SairArray *array);

char *array_at(const SairArray *array, const int64_t *index);
// An integer as the array's signedness reads it, or a float's bits. Not for a complex number.
Scalar element_load(const SairArray *array, const void *address);
// Exact, since 64-bit integers fit a `long double`. Of a complex number, the magnitude.
long double element_value(const SairArray *array, const void *address);
// The real part (0) or the imaginary part (1) of any element.
long double element_part(const SairArray *array, const void *address, int part);

// Steps the first `rank` entries of `index` to the next position in row-major order; false after the last.
bool index_advance(int64_t *index, const int64_t *sizes, int rank);
#define FOR_EACH_INDEX(index, array)                                                            \
  for (int64_t index[SAIR_MAX_RANK] = {0}, index##_more = !array_is_empty(array); index##_more; \
       index##_more = index_advance(index, (array)->sizes, (array)->rank))
