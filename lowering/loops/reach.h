// How far the unconditional affine loads and stores of a body reach, over a box of coordinates.
//   memref.load %X[%i * %stride + %k - 1]      reaches from  first(i)·stride + first(k) - 1  to  last(i)·stride + …
#pragma once

#include "sair/analysis/indices.h"
#include "sair/analysis/plan.h"

// The indices into one dimension of one memref that differ only by a constant. Values are those of the body.
typedef struct {
  Value *memref;
  int dim;
  int term_count;
  const LinearTerm *terms;
  int64_t least, greatest; // Of the constants.
  Location loc;
} Reach;

typedef struct {
  const Node *map;
  Map invariant; // The values of the body that are the same at every point.
  OpList invariant_ops; // Those that compute them, in order.
  VEC(Reach) items;
} Reaches;

typedef struct {
  Value *least, *greatest;
} Interval;

// Whether the checks may read this input of a map.
static inline bool input_is_invariant(const Read *input) {
  return !input->mapping->count && !type_is_float(input->result->value->type->element);
}

Reaches reaches_find(Context *context, Arena *arena, const Node *map);
// `copies` has each invariant value, and `box` the coordinates of each dimension.
Interval build_reach(Builder *b, const Reaches *reaches, const Reach *reach, const Map *copies, const Interval *box);
