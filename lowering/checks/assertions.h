// Builds the run-time checks of structured ops. `name` is that of the op that the user wrote, for the fault's message.
#pragma once

#include "sair/dialects/dialects.h"

// Like "dimension 1 of %A"; with `fallback` for the array, if it has no name.
const char *dimension_phrase(Context *context, const Value *array, int dim, const char *fallback);

// Faults if the product is too large for an `index`: one that wraps round could pass any later check.
Value *build_checked_product(Builder *b, const char *name, Value *count, Value *factor);
// Faults unless the two have the same sizes.
void build_fit_checks(Builder *b, Value *part, Value *place);
// For a reshape: each group of expanded sizes must multiply to its collapsed size.
void build_group_checks(Builder *b, const Op *op, Value *const *expanded, Value *collapsed);
void build_step_checks(Builder *b, const char *name, const LoopNest *nest);

// Indices from `least` to `most` along a dimension of `size` elements, which are touched unless `is_empty`.
typedef struct {
  Value *least, *most, *size, *is_empty;
} IndexReach;
// `what` is a `dimension_phrase`.
void build_reach_check(Builder *b, const char *name, const char *what, IndexReach reach);
void build_slice_check(Builder *b, const char *name, Value *array, const Slice *slice);

void build_index_check(Builder *b, Value *memref, int dim, Value *index);
// On a load from an array whose layout was chosen: the dimension that the user wrote each index for.
#define MARK_DIMENSIONS "sair.dimensions"
int access_source_dim(const Op *access, int dim);
// Of the first `rank` indices of a load or a store.
void build_index_checks(Builder *b, const Op *access, int rank);
// Like "'%A'", for messages.
const char *memref_phrase(Context *context, const Value *memref);
