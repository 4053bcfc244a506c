// Edits of `scf.for` and `scf.if`: inlining, copying, unrolling, strip-mining, and changing their results.
#pragma once

#include "sair/analysis/analysis.h"
#include "sair/dialects/dialects.h"

// Replaces `op` by the ops of `block`, one of its own blocks, with `arguments` for the block's arguments.
void op_inline_block(Context *context, Op *op, Block *block, Value *const *arguments);
// Copies the ops of `block` but for its terminator, and returns the copies of what that yields.
Value **build_block_copy(Builder *b, const Block *block, Map *copies);
// Builds one trip of an `scf.for`, and returns what it yields.
Value **build_loop_trip(Builder *b, const Op *loop, Value *index, Value *const *carried, Map *copies);
// Replaces a loop with a step of 1 by all its trips.
void loop_unroll(Context *context, Arena *scratch, Op *loop, int64_t trips);
// Replaces a loop or a branch by one that has only the kept results. The other results must be unused, and so must
// their carried values, except by the op's terminators.
void op_keep_results(Context *context, Arena *scratch, Op *op, const bool *is_kept);
// Inserts before `op` an op of the same kind with other operands and results, which takes over its regions. The caller
// erases `op`.
Op *op_rebuild(Context *context, Op *op, ValueList operands, const Type *const *result_types, int result_count);
// Replaces a loop or a branch by one with a further result, and returns that op. The caller adds what it yields.
Op *op_append_result(Context *context, Arena *scratch, Op *op, const Type *type);
void op_append_operand(Context *context, Arena *scratch, Op *op, Value *operand);
// Strip-mines `loop`. Returns the outer loop, which the caller ends, and leaves the builder after the inner one.
//   for %k = %a to %b { … }  →  for %o = %a to %b step `stride` { for %k = %o to min(%o + stride, %b) { … } }
Op *loop_begin_blocks(Builder *b, Arena *scratch, Op *loop, Value *stride);

// Builds, before a loop, what a value inside it can be at least and at most.
//   for %i = 0 to %n { %w = min(8, %n - %i) }      the greatest %w is min(8, %n - 0)
typedef struct {
  const Op *loop;
  Builder b; // Before the loop.
  Map copies;
} Hulls;

// Each returns null if it cannot tell. `hull_exact` copies a value that is invariant. The bounds are those of an
// `index`, and hold unless its arithmetic wraps round.
Value *hull_exact(Hulls *hulls, Value *value);
Value *hull_least(Hulls *hulls, Value *value);
Value *hull_greatest(Hulls *hulls, Value *value);
