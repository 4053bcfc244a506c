// The memory that a program's ops read and write, at subscripts that are sums of their coordinates and of the values
// around the program. So the dependence test can compare any two ops, of one program or of two.
//   for %k { sair.map[d0:%below] (%A, %k) { load %A[%k, d0 + 1] } }        reads A[k, d0 + 1], where d0 is in %below
#pragma once

#include "sair/dialects/dialects.h"

// Its variables are the coordinates of ops, the values in their bodies, and the values around their programs. It takes
// no coordinate, and no row of a pipeline, to lie beyond ±FARTHEST_COORDINATE.
extern const Space program_space;
#define FARTHEST_COORDINATE (INT64_C(1) << 62)

Linear coordinate_of(const Op *op, int dim);
// An integer of a body, or from around a program, modulo 2^64.
Linear program_sum(Value *value);

typedef struct {
  const Op *op;       // Of the program.
  const Op *access;   // The op in its body, or else `op`.
  Value *memref;      // From around the program. Null if it is not known, and so may be any memory.
  Linear *subscripts; // Null if they are not known.
  bool writes;
} MemoryUse;

typedef VEC(MemoryUse) MemoryUses;

// Adds those of an op and of all inside it, in text order, but for memory that a body allocates. A `from_memref` reads,
// and a `to_memref` writes, at its own coordinates. Needs `survey_calls`.
void memory_uses_collect(const Context *context, Arena *arena, const Op *op, MemoryUses *uses);

// Whether one of them writes, and their memrefs may overlap.
bool memory_uses_conflict(const MemoryUse *a, const MemoryUse *b);
// The range of `asked` where both use one element, and the `givens` hold; empty if they never do. They run in the same
// iteration of all loops around them; or, if `index` is not null, `to` in any iteration of the loop of that index.
Range memory_uses_distance(const MemoryUse *from, const MemoryUse *to, const Value *index, const Distance *asked,
                           const Distance *givens, int given_count);
// Whether some use of one op and some use of another, or of the same, may be of one element that either writes.
bool memory_uses_meet(MemoryUses a, MemoryUses b);
// Whether that happens only at equal coordinates along these dimensions of the two ops; for -1, never.
bool memory_uses_agree(MemoryUses a, int a_dim, MemoryUses b, int b_dim);
