// How a linalg op on memrefs can be said in Sair. Dimensions of static size 1 are left out of every Sair value, so
// that an array is the same value with and without them.
//   (i, j) -> (j, 0)  on memref<8x1xf32>      is mapped: the value's one dimension follows loop j
//   (i, j) -> (i + j)                         is indexed: the body computes the index, and loads
#pragma once

#include "lowering/import/views.h"
#include "sair/dialects/dialects.h"

// What a nest does with one memref.
typedef struct {
  Value *memref; // Null for a scalar, and for an input that is never read.
  bool writes, is_mapped;
  int rank, loops[MAX_RANK]; // If it is mapped: the loop of each dimension that is not left out.
} NestAccess;

typedef struct {
  Linalg linalg;
  int64_t extents[MAX_RANK];                 // Those that are static.
  uint32_t unit_loops;                       // Loops of one iteration, which are left out.
  int rank, parallel_rank, domain[MAX_RANK]; // The loop of each Sair dimension.
  bool needs_loops; // Sair's values cannot say it: each point must load and store for itself, in order.
  ValueList captured; // The outer values that the body uses.
  VEC(NestAccess) accesses;     // One for each operand, then one for each memref that is captured.
} Nest;

Nest nest_analyze(Context *context, Arena *arena, Op *op);
// Whether the nest only rearranges or repeats one operand or outer value, and so needs no op of its own.
bool nest_only_moves(const Nest *nest);
