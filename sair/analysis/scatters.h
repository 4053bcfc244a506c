// A scatter is a store in a body through a computed index, so that any two points may meet. An update also folds its
// value into the element, by the operator of a plain reduction, so that their order does not matter.
//   %old = memref.load %H[%bin];   %new = arith.addi %old, %weight;   memref.store %new, %H[%bin]
#pragma once

#include "sair/analysis/reduction.h"

// On a store in a vectorised loop: iterations may meet in its array, so they touch that one after another.
#define MARK_IN_ORDER "sair.in_order"

// Whether `op` is a store in the body of `map`, with a subscript that is no sum of coordinates and of fixed values.
bool op_is_scatter(const Op *map, const Op *op);

typedef struct {
  Op *load; // Null if the store is no update.
  Reduction reduction;
} Update;

Update update_of(Arena *arena, const Op *store);

static inline bool updates_combine_alike(const Reduction *a, const Reduction *b) {
  return a->combine == b->combine && a->by_comparison == b->by_comparison;
}
