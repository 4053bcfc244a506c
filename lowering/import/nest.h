// One linalg op on memrefs, seen as a nest of loops: how Sair can express it, the checks of its sizes, and the plain
// loops that define it.
//
// An operand is *mapped* if a Sair mapping can describe its subscripts. The body loads from any other operand.
// Dimensions of static size 1 are left out of every Sair value, so that an array is the same value with and without
// them.
//   (i, j) -> (j, 0)  on memref<8x1xf32>      is mapped: the value's one dimension follows loop j
//   (i, j) -> (i + j)                         is not: the body computes the subscript, and loads
#pragma once

#include "sair/dialects/dialects.h"

// A dimension of static size 1 has no place in the Sair value of its array.
static inline bool dim_is_left_out(const Value *memref, int dim) { return memref->type->sizes[dim] == 1; }
// Whether two views have the same elements at the same indices, apart from dimensions of size 1.
bool views_equal(Value *a, Value *b);

// What a nest does with one memref.
typedef struct {
  Value *memref; // Null for a scalar, and for an input that is never read.
  bool writes, is_mapped;
  int rank, loops[MAX_RANK]; // If it is mapped: the loop of each dimension that is not left out.
} LinalgAccess;

typedef struct {
  Linalg linalg;
  int64_t extents[MAX_RANK];                 // Of each loop, or DYNAMIC.
  uint32_t unit_loops;                       // Loops of one iteration, which are left out.
  int rank, parallel_rank, domain[MAX_RANK]; // The loop of each Sair dimension.
  bool needs_loops; // Sair cannot express it: each point must load and store for itself, in order.
  ValueList captured; // The outer values that the body uses.
  VEC(LinalgAccess) accesses;     // One for each operand, then one for each memref that is captured.
} LinalgNest;

LinalgNest nest_analyze(Context *context, Arena *arena, Op *op);
// Whether the nest only rearranges or repeats one operand or outer value, and so needs no op of its own.
bool nest_only_moves(const LinalgNest *nest);

// A node of a union-find forest of sizes. A nest's checks make some sizes equal, and equal sizes share one Sair range.
typedef struct SizeClass {
  struct SizeClass *equal; // The parent, or null for the leader of the class.
  Value *value;
  Value *range; // Of a leader, once it has been built.
} SizeClass;

typedef struct {
  Context *context;
  Arena *arena;
  Map known;
} SizeClasses;

// The size that stands for all that are known to equal this one. It is a constant if any of them is.
SizeClass *size_leader(SizeClass *size);
SizeClass *size_of(SizeClasses *sizes, Builder *b, Value *memref, int dim);
void sizes_unite(SizeClass *a, SizeClass *b);
// Builds the checks that sizes agree and that subscripts stay inside their arrays, and finds the extent of each loop.
void build_shape_checks(SizeClasses *sizes, Builder *b, const LinalgNest *nest, SizeClass **extents);

// Replaces the op by its loops, and adds those to `made`, outermost first.
void replace_by_plain_loops(Context *context, Arena *scratch, const LinalgNest *nest, OpList *made);

// The element of an operand that the body sees at the point `loops`. `source` is the operand, or a copy of it.
Value *build_operand_element(Builder *b, const Linalg *linalg, int operand, Value *source, Value *const *loops);
// Moves the body of `op` to the builder's position, and returns what it yields.
Value **inline_linalg_body(Builder *b, Arena *scratch, const Op *op, Value *const *loops, Value *const *elements);
