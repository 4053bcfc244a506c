// A sequential loop whose every trip, or *round*, goes over whole arrays at subscripts that no pipeline can follow:
// the passes of a Fourier transform, or the steps of a periodic stencil. Stencils on volumes may gain as well.
//   while span < n { Y[r, 2 * span * p + q] = … X[r, span * p + q] …;  span *= 2 }
#pragma once

#include "lowering/raise/rewrites.h"

typedef struct {
  Op *loop;  // An `scf.for` or an `scf.while`.
  Op *work;  // The first op of its body that is not *control*: arithmetic on what the loop carries.
  Op *batch; // The `scf.for` around it, if threads may share that.
} Rounds;

static inline Block *rounds_body(const Rounds *rounds) {
  return rounds->loop->regions[rounds->loop->region_count - 1].first;
}
// Whether `value` exists before the work of a round starts.
bool is_control(const Rounds *rounds, const Value *value);
static inline bool varies_by_round(const Rounds *rounds, const Value *value) {
  return op_defines_inside(rounds->loop, value);
}
// The factor by which a subscript multiplies the index of a loop inside the round, if that is no constant; else null.
Value *run_time_stride(const Rounds *rounds, Value *subscript);

// Whether they are typically enough to repay a few copies of an array.
bool has_many_rounds(const Rewriter *r, const Rounds *rounds);

// The steps of `reshape_rounds`, in their order. Each leaves `rounds` up to date.
// batches.c: moves an axis outside the loop, if every statement starts with it and keeps to its own part.
void hoist_batch(Rewriter *r, Rounds *rounds);
// alternate.c: gives an array that each round rewrites from itself two buffers, which change places.
void alternate_buffers(Rewriter *r, Rounds *rounds);
// short_rows.c: gives the rounds whose innermost loops are too short for lanes code of their own.
void specialize_short_rows(Rewriter *r, const Rounds *rounds);

// Does all that to the loops of a function, once their checks are explicit. Returns whether there were any.
bool reshape_rounds(Rewriter *r, Op *function);
