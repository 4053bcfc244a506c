// Questions about ops, and edits to them, that several steps of the import share.
#pragma once

#include "sair/analysis/analysis.h"

// The ops inside `root` that satisfy `wanted`, in pre-order.
OpList ops_where(Arena *arena, const Op *root, bool (*wanted)(const Op *));
// Whether an operand, a result, a block argument or the signature of `op` has a type that satisfies `wanted`.
bool op_mentions(const Op *op, bool (*wanted)(const Type *));
bool op_mentions_tensor(const Op *op);
// Applies `convert` to the inputs and results of a function's type.
void convert_signature(Context *context, Op *func, const Type *(*convert)(Context *, const Type *));
// Turns `op` into an op of another kind, which has the same parts.
void op_set_kind(Op *op, OpKind kind);
// `op`, or the op around it, that lies directly in `block`. Null if there is none.
Op *ancestor_in(const Block *block, Op *op);
static inline bool op_is_indexed_loop(const Op *op) {
  return op->kind == OP_FOR && for_index(op)->type->kind == TYPE_INDEX;
}
// Whether `op` only asks an array for a size or its rank.
bool op_asks_shape(const Op *op);
// Whether the user of a memref can do no more with it than to look at it or write it, there and then.
bool keeps_no_reference(const Use *use);

// On an op that adds a term to a sum, until `fuse_products` removes it.
#define MARK_ACCUMULATES "sair.accumulates"
void mark_accumulations(Context *context, const Reduction *sum);
