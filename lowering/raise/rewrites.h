// The steps of `normalize_loops`. Each takes plain loops, and leaves plain loops that do the same.
#pragma once

#include "lowering/raise/accesses.h"
#include "lowering/raise/lengths.h"
#include "lowering/sizes/sizes.h"

typedef struct {
  Context *context;
  Arena *arena;
  Lengths lengths;
  const ScheduleOptions *options;
} Rewriter;

// registers.c: an element that only these accesses touch becomes an SSA value, from the op `first` up to `end`. It
// starts as `initial`, and its last value is returned. Only `scf.for` and `scf.if` may lie around its stores.
Value *keep_in_register(Rewriter *r, OpList accesses, Op *first, const Op *end, Value *initial);
// Does that for the function's local arrays of one element.
void keep_scalars_in_registers(Rewriter *r, Op *function);

// bounds.c: `low + gap <= high`, for a gap of 0 or 1, as a constant if that is certain.
Value *build_order(Builder *b, Value *low, int gap, Value *high);
// Moves into the loop's bounds, or out of the loop, the comparisons of indices that guard all of its body.
void absorb_branch(Rewriter *r, Op *loop);
// If the loop runs over tiles, has the loop over their points run over them all, and replaces it by its body.
bool merge_tiles(Rewriter *r, Op *tiles);
// Turns an `scf.parallel` into plain loops, if the dependence test will find them independent again.
void serialize_if_independent(Rewriter *r, Op *parallel);

// rotate.c: moves the test of a `while` to the end of its body, if that test has loops.
void rotate_tests(Rewriter *r, Op *function);

// split.c: cuts out the one iteration that keeps the others from being independent. `loop` keeps those after it.
// Returns the loop of those before it, or null if there is no such iteration.
Op *split_iteration_off(Rewriter *r, Op *loop);

// private.c: gives each iteration its own copy of the work arrays that are all that ties it to the others.
void privatize_work_arrays(Rewriter *r, Op *loop);

// expand.c: gives what the statements of an independent loop pass to one another an element for each iteration.
void expand_locals(Rewriter *r, Op *loop);
// If the iterations of the nest only overwrite what earlier ones have read, has it compute into a temporary first.
bool compute_before_storing(Rewriter *r, Op *root);

// distribute.c: replaces the loop by one for each cycle of its statements. With `keeps_bodies`, stores that share their
// computation stay together.
void distribute_loop(Rewriter *r, Op *loop, bool keeps_bodies);
// Has the statements of a loop read what an earlier one has stored, where they would compute it again.
void reload_stored_values(Rewriter *r, Op *loop);

// folds.c: if the nest updates the same elements in each trip of some loops, moves those loops inside, and has them
// carry the elements.
bool fold_totals(Rewriter *r, Op *root);

// raise.c: whether the trips of a plain loop are many, and independent; and such a loop as an `scf.parallel`.
bool loop_may_take_threads(Arena *arena, Op *loop);
void share_among_threads(Context *context, Op *loop, bool is_uneven);
