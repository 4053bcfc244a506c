// What the rewrites of recurrences ask about a nest of plain loops: what it reads and writes, how far apart, and how
// far its subscripts reach. A list of the rewrites follows.
#pragma once

#include "lowering/rewrite/rewrite.h"

// A load or a store, with its subscripts as sums.
typedef struct {
  Op *op;
  Value *memref;
  int rank;
  Linear *at;
  bool writes;
} PlainAccess;

typedef VEC(PlainAccess) PlainAccesses;

// Appends the loads and stores in `nest`, in text order. Returns false unless it is a plain loop without a `while`, and
// they are few enough to compare in pairs.
bool nest_accesses(Arena *arena, const Op *nest, PlainAccesses *accesses);
// Whether one of the two writes, and their memrefs may overlap.
bool may_conflict(const PlainAccess *a, const PlainAccess *b);
// The range of the distance `asked`, over the pairs of iterations of `loop` in which the two accesses use one element,
// and the `givens` hold. It is empty if there is no such pair.
Range distance_between(const PlainAccess *from, const PlainAccess *to, const Op *loop, Distance asked,
                       const Distance *givens, int given_count);
// The given that the index of `loop` grows by an amount within `range`.
Distance distance_along(const Op *loop, Range range);

// An `scf.for` over an `index`, in steps of 1.
bool is_counted_loop(const Op *op);
// The counted loop that holds nothing but `loop`, and arithmetic before it; or null.
Op *perfect_parent(const Op *loop);
// Whether no term is defined inside `nest`.
bool sum_is_invariant(const Op *nest, const Linear *sum);
bool bounds_are_invariant(const Op *nest, const Op *loop);
// Whether the bounds of `loop` are invariant in `outer`, but for multiples of its index.
bool bounds_follow_index(const Op *loop, const Op *outer);
bool loops_have_equal_bounds(const Op *a, const Op *b);
// The cycles that a trip of an innermost loop must wait for the trip before; 0 if it needs nothing from that.
int recurrence_latency(Arena *arena, const Op *loop, PlainAccesses accesses);

// From `first` to before `end`.
typedef struct {
  Value *first, *end;
} Interval;

// Whether each term of `sum` is invariant in `nest`, or the index of a counted loop whose bounds are.
bool sum_has_hull(const Op *nest, const Linear *sum);
// The values that such a sum takes in `nest`, unless a loop is empty.
Interval build_hull(Builder *b, const Op *nest, const Linear *sum);
// The bounds of `loop`, which follow the index of `outer`, where that index is `index`.
Interval build_bounds_at(Builder *b, const Op *loop, const Op *outer, Value *index);
// The hull of two intervals. `x` may be all null.
Interval build_union(Builder *b, Interval x, Interval y);
// Rebuilds `value` from its terms, so that it exists even where the ops that compute it are out of scope.
Value *build_sum_of(Builder *b, Value *value);
Op *build_loop_begin(Builder *b, Interval interval, const char *name);
// Marks a short loop, so that it is not raised.
void keep_as_written(Context *context, Op *loop);
// min(end - index, most), where `index` is less than `end`.
Value *build_trips_left(Builder *b, Value *index, Value *end, int64_t most);
// Copies the ops before `loop` in its block.
void build_preamble(Builder *b, const Op *loop, Map *copies);

// The guards that hold everywhere but near the ends of a loop, as those of `X[k - 1] else 0` and `X[k + 2] else 0` do.
typedef struct {
  int64_t before, after; // So many of the first and of the last trips may fail the guards.
  ValueList conditions;
} Margins;

// The margins of the branches in a counted loop. If `outer` is not null, it is a counted loop around, which keeps the
// same margins.
Margins find_margins(Arena *arena, const Op *loop, const Op *outer);
// Makes the copies of those conditions true inside `root`.
void drop_guards(Context *context, const Margins *margins, const Map *copies, Op *root);

typedef struct {
  Context *context;
  Arena *arena;
  const Machine *machine;
} Restructuring;

// The rewrites. Each is tried on every innermost loop, and may rewrite the loops around that.

// columns.c: `loop` reduces down the columns of a matrix at each step of a factorisation.
void transpose_matrices(const Restructuring *pass, Op *loop);
// The rest return the op that holds their result, or null if they do not apply.
// blocks.c: `loop` reduces the earlier results of a loop around it.
Op *block_recurrence(const Restructuring *pass, Op *loop);
// updates.c: `loop` updates elements that the steps around it will not read for a while.
Op *delay_updates(const Restructuring *pass, Op *loop);
// pivots.c: `loop` updates a row from the pivot row of a step.
Op *block_pivots(const Restructuring *pass, Op *loop);
// wavefronts.c: `loop` sweeps along a row, and the rows depend on each other too.
Op *form_wavefront(const Restructuring *pass, Op *loop);
// strips.c: `loop` sweeps along a row, and the rows are independent.
Op *transpose_sweeps(const Restructuring *pass, Op *loop);
// scans.c: `loop` is a recurrence, and so is the loop after it.
Op *fuse_scans(const Restructuring *pass, Op *loop);
// mirrors.c: `loop` fills a temporary from the mirror image of what the next loop updates.
Op *fold_mirror(const Restructuring *pass, Op *loop);
