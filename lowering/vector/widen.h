// A tile is vectorised by widening: its body is rebuilt so that it runs all iterations at once, one in each lane.
#pragma once

#include "lowering/vector/access.h"

// What a scalar of the body becomes: `first + step · lane` if `first` is set, and otherwise any `vector`.
// It is uniform if `first` is set and `step` is 0.
typedef struct {
  Value *first;
  int64_t step;
  Value *vector;
} WideValue;

// A larger step becomes a vector, so that sums and products of steps cannot overflow.
enum { MAX_LANE_STEP = 1 << 24 };

typedef struct {
  Builder b;
  Arena *scratch;
  const Machine *machine;
  int count;          // Of lanes.
  const Map *varying; // The set of values that may differ between lanes.
  Map lanes;          // From each value of the body to its WideValue.
  Value *mask;        // The active lanes, or null for all. Code with effects runs only where it would for some lane.
  Value *edge;        // The lanes that the tile has, or null for all.
} Widener;

// lanes.c

// Adds to `varying` every value that may differ between lanes. Returns false if the body holds something that cannot
// run in lanes, such as a call, or a view that varies.
bool find_varying_values(const Op *tile, Map *varying);

static inline bool lanes_are_uniform(WideValue lanes) { return lanes.first && !lanes.step; }
WideValue lanes_of(const Widener *w, Value *value);
void set_lanes(Widener *w, const Value *value, WideValue lanes);
Value *lanes_as_vector(Widener *w, WideValue lanes);
Value *vector_of(Widener *w, Value *value);
// `first + step · lane`, as a vector if the step is large.
WideValue lanes_stepping(Widener *w, Value *first, int64_t step);
// `kind` is OP_ADDI or OP_SUBI.
WideValue lanes_combine(Widener *w, OpKind kind, WideValue left, WideValue right);
// The active lanes in which `condition`, a vector, holds. It may be of any integers, which are 0 in the others.
Value *active_where(Widener *w, Value *condition);

// Widens a load or a store to a transfer. Returns what it loads.
Value *widen_access(Widener *w, const Op *op);

// permutes.c. Each returns null unless the op has its form.

Value *widen_resampling_load(Widener *w, const Op *load);
Value *widen_division(Widener *w, const Op *op);
Value *widen_repeating_load(Widener *w, const Op *load);
Value *widen_patterned_load(Widener *w, const Op *load);

// dots.c

// The sum for an addition with MARK_DOT, or null if it has no such form in these lanes.
Value *widen_dot(Widener *w, const Op *addition);
