// Queries and small edits that apply to ops of any dialect.
#pragma once

#include "sair/analysis/analysis.h"

// The ops inside `root` that satisfy `wanted`, in pre-order.
OpList ops_where(Arena *arena, const Op *root, bool (*wanted)(const Op *));
// Whether an operand, a result, a block argument or the signature of `op` has a type that satisfies `wanted`.
bool op_mentions(const Op *op, bool (*wanted)(const Type *));
bool op_mentions_tensor(const Op *op);
// Applies `convert` to the inputs and results of a function's type.
void convert_signature(Context *context, Op *func, const Type *(*convert)(Context *, const Type *));
// Turns `op` into an op of another kind that has the same operands, results and regions.
void op_set_kind(Op *op, OpKind kind);
// Gives `op` the attributes of `old` that it lacks, except for Sair's decisions.
void op_inherit_attrs(Context *context, Op *op, const Op *old);
// `op`, or the op around it, that lies directly in `block`. Null if there is none.
Op *ancestor_in(const Block *block, Op *op);
static inline bool op_is_indexed_loop(const Op *op) {
  return op->kind == OP_FOR && for_index(op)->type->kind == TYPE_INDEX;
}
// Whether `op` only asks an array for a size or its rank.
bool op_asks_shape(const Op *op);
// Whether the user of a memref only reads it, writes it or asks for its shape, so that the memref does not escape.
bool keeps_no_reference(const Use *use);

// On an op that adds a term to a sum, until `fuse_products` removes it.
#define MARK_ACCUMULATES "sair.accumulates"
// Gives that mark to each addition of `sum`.
void mark_accumulations(Context *context, const Reduction *sum);

// Makes a `memref.load` or a `memref.store` access another element, which has an index for each dimension of `memref`.
void access_redirect(Context *context, Op *access, Value *memref, Value *const *indices);
