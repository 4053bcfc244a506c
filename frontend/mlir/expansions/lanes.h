// A vector of any rank is its lanes in row-major order, so each way to rearrange it is one shuffle of the flat vector.
#pragma once

#include "frontend/mlir/expansions/building.h"

// A strided view of a flat vector: point (i, j, …) is lane `offset + i * strides[0] + j * strides[1] + …`.
typedef struct {
  int rank;
  int64_t offset, sizes[MAX_RANK], strides[MAX_RANK];
} LaneView;

// The view of all lanes of a vector, in their order. A scalar has one lane.
LaneView all_lanes(const Type *type);
int64_t lanes_count(const LaneView *lanes);
// The lane of the point that has this number in row-major order.
int64_t lanes_at(const LaneView *lanes, int64_t point);
void lanes_append(LaneView *lanes, int64_t size, int64_t stride);
// The type of a vector with the sizes of the view.
const Type *lanes_type(Context *context, const LaneView *lanes, const Type *element);

// Both convert between a *flat* vector, which has one dimension, and any other vector or a scalar.
Value *build_flattened(Builder *b, Value *value);
Value *build_shaped(Builder *b, Value *flat, const Type *type);
// A flat shuffle. `choices` numbers the lanes of `left` first, and then those of `right`.
Value *build_chosen_lanes(Builder *b, Value *left, Value *right, const int64_t *choices, int64_t count);
// A `memref.alloca` that holds the lanes of a flat vector.
Value *build_spill(Builder *b, Value *flat);
// The lanes of a view, as a flat vector.
Value *build_pick(Builder *b, Value *vector, const LaneView *lanes);

// The mask of the `vector.mask` around `op`, or null.
Value *enclosing_mask(const Op *op);
