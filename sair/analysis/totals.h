// A total is a sum that a hand-written loop keeps in memory: each trip adds to the same elements, and nothing else in
// the loop looks at their array.
//   for %i { for %j { Y[%j] = Y[%j] + X[%i, %j] } }      Y is a total of the outer loop, and not of the inner
//   for %k { linalg.matvec ins(tiles at %k) outs(%Y) }    and so it is here
#pragma once

#include "sair/analysis/reduction.h"

// An op that only adds floats to elements of a memref: a store, or a linalg op.
typedef struct {
  Op *op;
  Value *memref;
  Op *load; // Of a store: the one that reads what it adds to.
  Reduction sum;
  Use *written; // The op's use of the memref.
} Accumulation;

typedef VEC(Accumulation) AccumulationList;

// The load of the element that `store` writes, if nothing between them writes its array; or null.
Op *load_before_store(const Op *store);
// Those that add to the totals of `loop`, an `scf.for`, `scf.while` or `affine.for`.
AccumulationList loop_totals(Arena *arena, const Op *loop);
// Also those that add to an element which the loop computes, as in a histogram.
AccumulationList loop_totals_and_bins(Arena *arena, const Op *loop);
