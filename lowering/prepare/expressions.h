// The operands of a reduction: the largest expressions of its body that some parallel dimension does not change.
//   acc + f32(A[i, k]) * (X[k + j - 1] else 0)      over (i, j, k) has two, over (i, k) and over (j, k)
#pragma once

#include "sair/dialects/dialects.h"

// `op`, and then each op inside it.
#define FOR_EACH_PART(part, op) for (const Op *part = (op); part; part = walk_next(op, part))

// A bit for each dimension of the reduction.
typedef uint32_t DimSet;

typedef struct {
  Value *root;
  DimSet dims;
  OpList ops;       // Of the body, in order: those that compute it, and the assertions that guard those.
  Map is_used;      // Those ops, and the arguments of the body that they read.
  bool has_effects; // It loads, or may fault.
} Expression;

typedef VEC(Expression) ExpressionList;

// Only those that read memory, and nothing that the program computes. None depends on all of the `apart` dimensions, if
// there are any.
ExpressionList reduction_operands(Arena *arena, const Op *reduction, DimSet apart);
// The same of a map or a reduction, but only those that take as long as a division, and cannot fault. Those of a
// reduction depend on none of its parallel dimensions.
ExpressionList broadcast_functions(Arena *arena, const Op *op);
// Copies the ops to the end of `map`'s body, and returns the root from there. `copies` has the arguments that they
// read.
void build_expression_body(Context *context, Op *map, const Expression *expression, Map *copies);
// Makes the reduction use `replacement` for the root, and drops what it then no longer needs.
void expression_replace(Context *context, Op *reduction, const Expression *expression, Value *replacement);
