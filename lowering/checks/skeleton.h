// A skeleton is a copy of a loop nest that holds only some of its assertions, and the index arithmetic that they need.
// It faults exactly where they would, and has no other effect, so it can run first and stand for them.
#pragma once

#include "sair/dialects/dialects.h"

typedef struct {
  const Op *root; // What is defined outside it is not copied.
  Map needed;     // Ops and values inside.
} Skeleton;

// Whether `op` only computes an integer from its operands, and so may run once more, and earlier.
bool is_index_arithmetic(const Op *op);

// All operands but those that a loop carries.
static inline int control_operand_count(const Op *op) { return op->kind == OP_FOR ? 3 : op->operand_count; }

// The assertion's condition, and the operands of the loops and branches around it, must be such arithmetic.
void skeleton_add(Skeleton *skeleton, const Op *assertion);
static inline bool skeleton_needs(const Skeleton *skeleton, const void *op_or_value) {
  return map_get(&skeleton->needed, op_or_value);
}

// These copy what is needed of a loop or a branch, and of a block.
void build_skeleton(Builder *b, const Skeleton *skeleton, const Op *op, Map *copies);
void build_block_skeleton(Builder *b, const Skeleton *skeleton, const Block *block, Map *copies);
