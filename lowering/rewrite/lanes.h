// Builders for the ops that make, take apart and shuffle vectors of one dimension.
#pragma once

#include "sair/dialects/dialects.h"

static inline int lane_count(const Value *vector) { return (int)vector->type->sizes[0]; }

Value *build_splat(Builder *b, Value *scalar, int lanes);
Value *build_constant_lanes(Builder *b, const Type *vector, const Scalar *lanes);
// The integers 0, step, 2·step, …
Value *build_ramp(Builder *b, const Type *vector, int64_t step);
// True in the first `count` lanes.
Value *build_prefix_mask(Builder *b, Value *count, int lanes);
// The number of true lanes of a mask from `build_prefix_mask`; null for any other mask.
static inline Value *prefix_length(const Value *mask) {
  return value_is(mask, OP_VECTOR_CREATE_MASK) ? create_mask_count(mask->op) : NULL;
}
Value *build_lane(Builder *b, Value *vector, int lane);
Value *build_with_lane(Builder *b, Value *vector, int lane, Value *scalar);
// Lane l is lane `picks[l]` of `first` and `second` laid end to end.
Value *build_shuffle(Builder *b, Value *first, Value *second, const int64_t *picks, int lanes);
// `count` lanes from `first` on, of the two vectors laid end to end.
Value *build_lanes(Builder *b, Value *low, Value *high, int first, int count);
// Concatenates `count` vectors of one type, which lie `stride` apart in `parts`. `count` is a power of two.
Value *build_joined(Builder *b, Value *const *parts, ptrdiff_t stride, int count);
// Reduces the lanes of `vector` to a scalar.
static inline Value *build_across_lanes(Builder *b, OpKind combiner, Value *vector) {
  return build_vector_reduction(b, combiner, vector, NULL);
}
