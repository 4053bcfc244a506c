// Surgery on `scf.for` and `scf.if`, which the import, the clean-up and the loop passes share.
#pragma once

#include "sair/analysis/analysis.h"

// Replaces `op` by the ops of `block`, which is one of its own, with `arguments` for the block's.
void op_inline_block(Context *context, Op *op, Block *block, Value *const *arguments);
// Copies the ops of `block` but for its terminator, and returns the copies of what that yields.
Value **build_block_copy(Builder *b, const Block *block, Map *copies);
// Builds one trip of an `scf.for`, and returns what it yields.
Value **build_loop_trip(Builder *b, const Op *loop, Value *index, Value *const *carried, Map *copies);
// Replaces a loop with a step of 1 by all its trips.
void loop_unroll(Context *context, Arena *scratch, Op *loop, int64_t trips);
// Replaces a loop or a branch by one without its other results, for which nothing but its terminators may have a use.
void op_keep_results(Context *context, Arena *scratch, Op *op, const bool *is_kept);
// Puts before `op` one like it with other operands and results, which takes its regions. The caller erases `op`.
Op *op_rebuild(Context *context, Op *op, ValueList operands, const Type *const *result_types, int result_count);
// for %k = %a to %b { … }  →  for %o = %a to %b step `stride` { for %k = %o to min(%o + stride, %b) { … } }
// Returns the outer loop, with the builder after the inner one. The caller ends it.
Op *loop_begin_blocks(Builder *b, Arena *scratch, Op *loop, Value *stride);
