// Rebuilds the body of a tile so that it runs all iterations at once, one in each lane.
#pragma once

#include "lowering/rewrite/rewrite.h"
#include "lowering/vector/steps.h"

// What a scalar of the body becomes: `first + step · lane` if `first` is set, and otherwise any `vector`.
// It is uniform if `first` is set and `step` is 0.
typedef struct {
  Value *first;
  int64_t step;
  Value *vector;
} Lanes;

typedef struct {
  Builder b;
  Arena *scratch;
  const Machine *machine;
  int count;          // Of lanes.
  const Map *varying; // See divergence.h.
  Map lanes;          // Of each value of the body.
  Value *mask;        // The active lanes, or null for all. Code with effects runs only where it would for some lane.
  Value *edge;        // The lanes that the tile has, or null for all.
} Widener;

static inline bool lanes_are_uniform(Lanes lanes) { return lanes.first && !lanes.step; }
Lanes lanes_of(const Widener *w, Value *value);
void set_lanes(Widener *w, const Value *value, Lanes lanes);
Value *lanes_as_vector(Widener *w, Lanes lanes);
Value *vector_of(Widener *w, Value *value);
// `kind` is OP_ADDI or OP_SUBI.
Lanes lanes_combine(Widener *w, OpKind kind, Lanes left, Lanes right);
// The active lanes in which `condition`, a vector, holds. It may be of any integers, which are 0 in the others.
Value *active_where(Widener *w, Value *condition);

// A load or a store, as a transfer. Returns what it loads.
Value *widen_access(Widener *w, const Op *op);
// All but the terminator.
void widen_block(Widener *w, const Block *block);
// `scf.for`, `scf.if`, `scf.while` and `cf.assert`.
void widen_control(Widener *w, const Op *op);
