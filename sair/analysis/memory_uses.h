// The memory that the ops of programs read and write, at subscripts that are sums of their coordinates and of the
// values around the program. The dependence test can so compare any two ops, of one program or of two, without a plan.
//   for %k { sair.map[d0:%below] (%A, %k) { load %A[%k, d0 + 1] } }        reads A[k, d0 + 1], where d0 is in %below
#pragma once

#include "sair/dialects/dialects.h"

// The space whose variables are the coordinates of ops, the values in their bodies, and the values around their
// programs. It assumes that no coordinate, and no row of a pipeline, lies beyond ±FARTHEST_COORDINATE.
extern const IndexSpace program_space;
#define FARTHEST_COORDINATE (INT64_C(1) << 62)

Linear coordinate_of(const Op *op, int dim);
// An integer of a body, or from around a program, as a sum in that space. It is equal modulo 2^64.
Linear program_sum(Value *value);

typedef struct {
  const Op *op;       // Of the program.
  const Op *access;   // The op in its body, or else `op`.
  Value *memref;      // From around the program. Null if it is not known, and so may be any memory.
  Linear *subscripts; // Null if they are not known.
  bool writes;
} MemoryUse;

typedef VEC(MemoryUse) MemoryUses;

// Adds the uses of an op and of all inside it, in text order, except those of memory that a body allocates. A
// `from_memref` reads, and a `to_memref` writes, at its own coordinates. Needs `survey_calls`.
void memory_uses_collect(const Context *context, Arena *arena, const Op *op, MemoryUses *uses);

// Whether either use writes, and their memrefs may overlap.
bool memory_uses_conflict(const MemoryUse *a, const MemoryUse *b);
// The range of the distance `asked`, where both uses reach one element and the `givens` hold; empty if they never do.
// The uses run in the same iteration of all loops around them; but if `index` is not null, `to` runs in any iteration
// of the loop of that index.
Range memory_uses_distance(const MemoryUse *from, const MemoryUse *to, const Value *index, const Distance *asked,
                           const Distance *givens, int given_count);
// Whether a use in `a` and a use in `b` may reach one element that either writes. The two lists may be the same.
bool memory_uses_meet(MemoryUses a, MemoryUses b);
// Whether such uses meet only where the two ops have equal coordinates along these dimensions. With -1, whether they
// never meet.
bool memory_uses_agree(MemoryUses a, int a_dim, MemoryUses b, int b_dim);
