// Questions about a nest of plain loops: what it reads and writes, how far apart, and how far its subscripts reach.
#pragma once

#include "lowering/recurrences/recurrences.h"
#include "lowering/rewrite/rewrite.h"
#include "sair/index/index.h"

typedef struct {
  Op *op;
  Value *memref;
  int rank;
  Linear *at;
  bool writes;
} NestAccess;

typedef VEC(NestAccess) NestAccesses;

// Adds the loads and stores in `nest`, in text order. False unless it is a plain loop without a `while`, and they are
// few enough to compare in pairs.
bool nest_accesses(Arena *arena, const Op *nest, NestAccesses *accesses);
// Whether one of them writes, and their memrefs may overlap.
bool may_conflict(const NestAccess *a, const NestAccess *b);
// The range of `asked` where both use one element and the `givens` hold, each in an iteration of its own of `loop`.
Range distance_between(const NestAccess *from, const NestAccess *to, const Op *loop, Distance asked,
                       const Distance *givens, int given_count);
// By how much the index of `loop` has grown, which is given to be within `range`.
Distance distance_along(const Op *loop, Range range);

// An `scf.for` over an `index`, in steps of 1.
bool is_counted_loop(const Op *op);
// The counted loop that holds nothing but `loop`, and arithmetic before it; or null.
Op *perfect_parent(const Op *loop);
// Whether no term is defined inside `nest`.
bool sum_is_invariant(const Op *nest, const Linear *sum);
bool bounds_are_invariant(const Op *nest, const Op *loop);
// Whether they are, but for multiples of the index of `outer`.
bool bounds_follow_index(const Op *loop, const Op *outer);
bool loops_have_equal_bounds(const Op *a, const Op *b);
// The cycles from what one trip of an innermost loop leaves to what the next one leaves; 0 if it needs none of that.
int recurrence_latency(Arena *arena, const Op *loop, NestAccesses accesses);

// From `first` to before `end`.
typedef struct {
  Value *first, *end;
} Interval;

// Whether each term of `sum` is invariant in `nest`, or the index of a counted loop whose bounds are.
bool sum_has_hull(const Op *nest, const Linear *sum);
// The values that it then takes, unless a loop is empty.
Interval build_hull(Builder *b, const Op *nest, const Linear *sum);
// Those bounds of `loop` where the index of `outer` is `index`.
Interval build_bounds_at(Builder *b, const Op *loop, const Op *outer, Value *index);
Interval build_union(Builder *b, Interval x, Interval y);
// `value` as the sum that it is, which may be built where the ops that make it are out of reach.
Value *build_sum_of(Builder *b, Value *value);
Op *build_loop_begin(Builder *b, Interval interval, const char *name);
// Marks a short loop, so that it is not raised.
void keep_as_written(Context *context, Op *loop);
// The steps that `index` has left before `end`, which is greater; but no more than `most`.
Value *build_trips_left(Builder *b, Value *index, Value *end, int64_t most);
// Copies the ops before `loop` in its block.
void build_preamble(Builder *b, const Op *loop, Map *copies);
