// The loads and stores of a nest that can depend on one another, and the dependence test on them. Two accesses
// *conflict* if one writes and their memrefs may overlap. They *meet* if they also name the same element.
#pragma once

#include "lowering/raise/nests.h"
#include "sair/index/index.h"

typedef struct {
  Op *op;
  Value *memref;
  const void *origin;       // Null if the memref may overlap any other.
  ArrayReference reference; // Its iteration space is null until a test needs it.
} ArrayAccess;

typedef struct {
  Arena *arena;
  VEC(ArrayAccess) all;        // Of the arrays that the nest may write, in text order.
  int tests_left; // How many more dependence tests may run. After that, all accesses that conflict meet.
} ArrayAccesses;

// Returns false if the accesses are too many to compare.
bool accesses_find(Arena *arena, Op *root, ArrayAccesses *accesses);

static inline bool access_writes(const ArrayAccess *access) { return access->reference.writes; }
bool accesses_conflict(const ArrayAccess *a, const ArrayAccess *b);
// Whether the accesses have one memref, and subscripts that differ by constants. If so, sets `offsets` to those.
bool accesses_are_parallel(const ArrayAccess *from, const ArrayAccess *to, int64_t *offsets);
bool accesses_are_equal(const ArrayAccess *a, const ArrayAccess *b);
// Whether a subscript has the index of `loop` as a term, or something other than an index that `loop` computes.
bool access_moves_with(const ArrayAccess *access, const Op *loop);

// Whether the dependence distances include any but 0.
static inline bool distances_are_carried(Range distances) {
  return !range_is_empty(distances) && (distances.least || distances.greatest);
}

// The following are about accesses inside `loop`, during one run of that loop.
//
// The dependence distances: by how much the loop's index at `to` can exceed that at `from`, where the two meet.
Range accesses_distances(ArrayAccesses *accesses, ArrayAccess *from, ArrayAccess *to, const Op *loop);
bool accesses_meet(ArrayAccesses *accesses, ArrayAccess *a, ArrayAccess *b, const Op *loop);
bool accesses_meet_in_one_trip(ArrayAccesses *accesses, ArrayAccess *a, ArrayAccess *b, const Op *loop);
// Whether any two accesses meet in different trips. If `only_where` is given, only the trips in which it is not
// negative count. An array that the loop allocates is new in each trip.
bool accesses_are_carried(ArrayAccesses *accesses, const Op *loop, const Linear *only_where);
// Whether any two accesses meet, in one run of `outer`, at different indices of `inner`, which holds them all.
bool accesses_cross(ArrayAccesses *accesses, const Op *outer, const Op *inner);
// Whether a load in `op` may meet a store in `inner`, in one trip of the loop whose body holds both.
bool accesses_load_meets_store(ArrayAccesses *accesses, const Op *op, const Op *inner);
