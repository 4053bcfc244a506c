// The loads and stores of a nest that can depend on one another, and the dependence test on them.
#pragma once

#include "lowering/raise/nests.h"
#include "sair/index/index.h"

typedef struct {
  Op *op;
  Value *memref;
  const void *origin;
  ArrayReference reference; // It has no space until a question needs one.
} ArrayAccess;

typedef struct {
  Arena *arena;
  VEC(ArrayAccess) all;       // Of the arrays that the nest may write, in text order.
  int questions; // So many more are put to the dependence test. After that, everything meets.
} Accesses;

// False if they are too many to compare.
bool accesses_find(Arena *arena, Op *root, Accesses *accesses);

static inline bool access_writes(const ArrayAccess *access) { return access->reference.writes; }
// Whether one of them writes, and their memrefs may overlap.
bool accesses_conflict(const ArrayAccess *a, const ArrayAccess *b);
// Whether they have one memref, and subscripts that differ by constants. If so, sets those.
bool accesses_are_parallel(const ArrayAccess *from, const ArrayAccess *to, int64_t *offsets);
bool accesses_are_equal(const ArrayAccess *a, const ArrayAccess *b);
// Whether a subscript has the index of `loop` as a term, or something other than an index that `loop` computes.
bool access_moves_with(const ArrayAccess *access, const Op *loop);

static inline bool distances_are_carried(Range distances) {
  return !range_is_empty(distances) && (distances.least || distances.greatest);
}

// Each of these is about accesses inside `loop`, during one run of it, and finds nothing unless they conflict.
// By how much the index at `to` can exceed that at `from`, where the two meet.
Range accesses_distances(Accesses *accesses, ArrayAccess *from, ArrayAccess *to, const Op *loop);
bool accesses_meet(Accesses *accesses, ArrayAccess *a, ArrayAccess *b, const Op *loop);
bool accesses_meet_in_one_trip(Accesses *accesses, ArrayAccess *a, ArrayAccess *b, const Op *loop);
// Whether any two meet in different trips, of those in which `only_where`, if given, is not negative. An array that
// the loop allocates is new in each.
bool accesses_are_carried(Accesses *accesses, const Op *loop, const Linear *only_where);
// Whether any two meet, in one run of `outer`, at different indices of `inner`, which holds them all.
bool accesses_cross(Accesses *accesses, const Op *outer, const Op *inner);
// Whether a load of `op` may meet a store inside `inner` in one trip of the loop whose body holds both.
bool accesses_tie(Accesses *accesses, const Op *op, const Op *inner);
