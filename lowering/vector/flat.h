// Views the memref of an access as one run of elements, for lanes that do not simply follow its last dimension.
#pragma once

#include "lowering/vector/access.h"
#include "sair/support/limits.h"

// Up to this many elements apart, lanes are best moved by whole vectors and shuffles.
enum { MAX_SHUFFLED_DISTANCE = 4 };

typedef struct {
  Value *memref, *size; // Of one dimension, with stride 1.
  Value *strides[MAX_RANK];
  Value *start; // The sum of the scalar indices times their strides.
} Flat;

Flat build_flat(Builder *b, const MemoryAccess *access);
// How many elements lie from one lane to the next, or DYNAMIC.
int64_t lane_distance(const MemoryAccess *access);
