// Reductions through memory, in which a store folds a value into the element that it overwrites.
#pragma once

#include "sair/analysis/reduction.h"

// A scatter is a store in a body through a computed index, so that any two points may meet. An update also folds its
// value into the element, by the operator of a plain reduction, so that the order of the points does not matter.
//   %old = memref.load %H[%bin];   %new = arith.addi %old, %weight;   memref.store %new, %H[%bin]

// Marks a store in a vectorised loop whose lanes may meet in its array, so that they must access it one after another.
#define MARK_IN_ORDER "sair.in_order"

// Whether `op` is a store in the body of `map`, with a subscript that is no sum of coordinates and of fixed values.
bool op_is_scatter(const Op *map, const Op *op);

typedef struct {
  Op *load; // Null if the store is no update.
  Reduction reduction;
} ScatterUpdate;

ScatterUpdate update_of(Arena *arena, const Op *store);

static inline bool updates_combine_alike(const Reduction *a, const Reduction *b) {
  return a->combine == b->combine && a->by_comparison == b->by_comparison;
}

// A total is a sum that a hand-written loop keeps in memory: each trip adds to the same elements, and nothing else in
// the loop looks at their array.
//   for %i { for %j { Y[%j] = Y[%j] + X[%i, %j] } }      Y is a total of the outer loop, and not of the inner
//   for %k { linalg.matvec ins(tiles at %k) outs(%Y) }    Y is a total here too

// An op that only adds floats to elements of a memref: a store, or a linalg op.
typedef struct {
  Op *op;
  Value *memref;
  Op *load; // For a store: the load of the element that it adds to.
  Reduction sum;
  Use *written; // The op's use of the memref.
} Accumulation;

typedef VEC(Accumulation) AccumulationList;

// The accumulations into the totals of `loop`, which is an `scf.for`, `scf.while` or `affine.for`.
AccumulationList loop_totals(Arena *arena, const Op *loop);
// The same, with those into an element whose index the loop computes, as in a histogram.
AccumulationList loop_totals_and_bins(Arena *arena, const Op *loop);
