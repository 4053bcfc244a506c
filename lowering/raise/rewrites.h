// The steps of `normalize_loops`. Each rewrites plain loops into loops that compute the same bits.
#pragma once

#include "lowering/raise/accesses.h"
#include "lowering/raise/lengths.h"
#include "lowering/sizes/sizes.h"

typedef struct {
  Context *context;
  Arena *arena;
  KnownLengths lengths;
  const ScheduleOptions *options;
} LoopRewriter;

// promote.c: turns the function's local arrays of one element into SSA values.
void keep_scalars_in_registers(LoopRewriter *r, Op *function);
// If the nest updates the same elements in each trip of some loops, moves those loops inside, and has them carry the
// elements as `iter_args`.
bool promote_totals(LoopRewriter *r, Op *root);

// bounds.c: builds `low + gap <= high`, for a gap of 0 or 1. The result is a constant if it is certain to hold.
Value *build_order(Builder *b, Value *low, int gap, Value *high);
// Moves the comparisons of indices that guard the loop's whole body into its bounds, or out of the loop.
void absorb_branch(LoopRewriter *r, Op *loop);
// Undoes tiling: if `tiles` runs over tiles, replaces it by its body, where the loop over one tile then runs over all.
bool merge_tiles(LoopRewriter *r, Op *tiles);

// split.c: cuts out the one iteration that keeps the others from being independent. `loop` keeps the iterations after
// it. Returns the loop of the iterations before it, or null if there is no such iteration.
Op *split_iteration_off(LoopRewriter *r, Op *loop);

// expand.c: gives each iteration its own copy of the work arrays, if those are all that makes it depend on the others.
void privatize_work_arrays(LoopRewriter *r, Op *loop);
// In a loop of independent iterations, gives the values that statements pass one another an element per iteration.
void expand_locals(LoopRewriter *r, Op *loop);
// If the iterations of the nest only overwrite what earlier ones have read, has it compute into a temporary first.
// This leaves dead code.
bool compute_before_storing(LoopRewriter *r, Op *root);

// distribute.c: the backward slices of the statements in a loop's body. Here a statement is an op that writes, or the
// yield of results. Its slice holds the ops that it computes with, and every check before it.
typedef uint64_t StatementSet;
enum { MAX_BODY_STATEMENTS = 64 };
typedef struct {
  OpList statements;
  Map users; // From an op of the body to the StatementSet whose slices hold it.
} StatementSlices;

// Finds no statements if there are too many.
StatementSlices slices_find(Arena *arena, const Op *loop);
static inline StatementSet slices_users(const StatementSlices *slices, const Op *op) {
  return (StatementSet)map_get_int(&slices->users, op);
}

// Replaces the loop by one loop for each dependence cycle of its statements. Stores that share
// their computation stay together.
void distribute_loop(LoopRewriter *r, Op *loop);
// Has the statements of a loop load what an earlier one has stored, where they would otherwise compute it again.
void reload_stored_values(LoopRewriter *r, Op *loop);

// parallel.c: turns an `scf.parallel` into plain loops, if the dependence test will find them independent again.
void serialize_if_independent(LoopRewriter *r, Op *parallel);
// Whether the trips of a plain loop are many, and independent.
bool loop_may_take_threads(Arena *arena, Op *loop);
// Replaces such a loop by an `scf.parallel`.
void share_among_threads(Context *context, Op *loop, bool is_uneven);

// time_loops.c: reshapes the time loops of a function, whose checks must be explicit. Returns whether it found any.
bool reshape_time_loops(LoopRewriter *r, Op *function);
