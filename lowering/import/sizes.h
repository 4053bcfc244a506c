// Which sizes are equal. A nest's checks make its sizes so, and all sizes that are equal then share one Sair range.
#pragma once

#include "lowering/import/nest.h"
#include "sair/dialects/dialects.h"

typedef struct Size {
  struct Size *equal; // Null for the one that stands for all.
  Value *value;
  Value *range; // Once it has been built.
} Size;

typedef struct {
  Context *context;
  Arena *arena;
  Map known;
} Sizes;

// The size that stands for all that are known to equal this one. It is a constant, if any of them is.
Size *size_leader(Size *size);
Size *size_of(Sizes *sizes, Builder *b, Value *memref, int dim);
void sizes_unite(Size *a, Size *b);
Value *build_any_is_zero(Builder *b, Size *const *sizes, int count);
// Builds faults for sizes that disagree and for indices that leave their arrays, and finds the extent of each loop.
void build_shape_checks(Sizes *sizes, Builder *b, const Nest *nest, Size **extents);
