// Arrays in any layout: their elements, extents and copies.
#pragma once

#include "include/sair.h"
#include "sair/ir/attr.h"

// A scalar type with this element's bits. It belongs to no context, so `==` does not compare it.
const Type *element_type(SairElement element);
SairElement element_of_type(const Type *scalar);
static inline int element_bytes(SairElement element) { return type_bytes(element_type(element)); }
// Whether the array has this element, or stands for it as NumPy's `uint16` does for `bf16`.
static inline bool array_holds(const SairArray *array, SairElement element) {
  return array->element == element || (element == SAIR_BF16 && array->element == SAIR_I16 && array->is_unsigned);
}

// Short texts for messages, such as `64x32xf32`, `[3, 0]` and `0.25`.
typedef struct {
  char chars[24 * SAIR_MAX_RANK];
} Label;
Label array_type_label(const SairArray *array);
Label index_label(const int64_t *index, int rank);
Label element_label(const SairArray *array, const void *address);

// Whether it has an element, a rank and sizes that an array can have. Clients fill these in, so they may be anything.
bool array_is_valid(const SairArray *array);
bool array_check(const SairArray *array, SairError **error);
// The room that the elements take side by side, or -1 if a size is negative or that overflows.
int64_t array_bytes(const SairArray *array);
bool array_is_empty(const SairArray *array);
void array_set_row_major(SairArray *array);
bool array_is_row_major(const SairArray *array);
// Gives zeroed memory to an array whose strides are set too.
bool array_allocate_strided(SairArray *array, SairError **error);
// The two have the same sizes and element size, and do not overlap.
void array_copy(const SairArray *to, const SairArray *from);

// Whether the bytes from the first element to the last of one array meet those of the other.
bool array_spans_meet(const SairArray *a, const SairArray *b);
// Whether the two share a byte, which interleaved arrays do not. Says yes if it lacks the memory to tell.
bool arrays_overlap(const SairArray *a, const SairArray *b);
// The same of two elements of one array.
bool array_overlaps_itself(const SairArray *array);

char *array_at(const SairArray *array, const int64_t *index);
// An integer as the array's signedness reads it, or a float's bits.
Scalar element_load(const SairArray *array, const void *address);
double element_to_double(const SairArray *array, const void *address);

// Steps the first `rank` entries of `index` to the next position in row-major order; false after the last.
bool index_advance(int64_t *index, const int64_t *sizes, int rank);
#define FOR_EACH_INDEX(index, array)                                                            \
  for (int64_t index[SAIR_MAX_RANK] = {0}, index##_more = !array_is_empty(array); index##_more; \
       index##_more = index_advance(index, (array)->sizes, (array)->rank))
