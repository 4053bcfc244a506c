// A vector of any rank is its lanes in row-major order, so each way to rearrange it is one shuffle of the flat vector.
#pragma once

#include "frontend/mlir/expansions/expansions.h"

// A walk over a flat vector: point (i, j, …) is lane `offset + i * strides[0] + j * strides[1] + …`.
typedef struct {
  int rank;
  int64_t offset, sizes[MAX_RANK], strides[MAX_RANK];
} Lanes;

// All lanes of a vector in their order. A scalar has one.
Lanes all_lanes(const Type *type);
int64_t lanes_count(const Lanes *lanes);
// The lane of the point with this number.
int64_t lanes_at(const Lanes *lanes, int64_t point);
void lanes_append(Lanes *lanes, int64_t size, int64_t stride);
// The vector with an element for each point.
const Type *lanes_type(Context *context, const Lanes *lanes, const Type *element);

// A vector of one dimension, from any vector or from a scalar; and back.
Value *build_flattened(Builder *b, Value *value);
Value *build_shaped(Builder *b, Value *flat, const Type *type);
// Chooses among the lanes of `left`, and then those of `right`. The result is flat.
Value *build_chosen_lanes(Builder *b, Value *left, Value *right, const int64_t *choices, int64_t count);
// A `memref.alloca` that holds the lanes of a flat vector.
Value *build_spill(Builder *b, Value *flat);
// The lanes on a walk, as a flat vector.
Value *build_pick(Builder *b, Value *vector, const Lanes *lanes);

// The mask of the `vector.mask` around `op`, or null.
Value *enclosing_mask(const Op *op);
