#include "lowering/checks/skeleton.h"

bool is_index_arithmetic(const Op *op) {
  if (op->kind == OP_DIM || op->kind == OP_RANK) return true;
  if (!op_has(op, ELEMENTWISE) && op->kind != OP_CONSTANT) return false;
  return type_is_integer(op->results->type) &&
         (!op->operand_count || type_is_integer(op_operand(op, op->operand_count - 1)->type));
}

static int loop_rank(const Op *op) { return op->kind == OP_FOR ? 1 : op->kind == OP_PARALLEL ? parallel_rank(op) : 0; }

void skeleton_add(Skeleton *skeleton, const Op *assertion) {
  VEC(const Op *) pending = {0};
  for (const Op *op = assertion; op != skeleton->root; op = op_parent(op))
    VEC_PUSH(skeleton->needed.arena, &pending, op);
  while (pending.count) {
    const Op *op = VEC_POP(&pending);
    if (skeleton_needs(skeleton, op)) continue;
    map_put(&skeleton->needed, op, op);
    for (int i = 0; i < control_operand_count(op); i++) {
      const Value *value = op_operand(op, i);
      if (!op_defines_inside(skeleton->root, value)) continue;
      map_put(&skeleton->needed, value, value);
      if (value->op) VEC_PUSH(skeleton->needed.arena, &pending, value->op);
    }
  }
}

// A loop whose index is not needed matters only if it is empty.
static void build_loop_skeleton(Builder *b, const Skeleton *skeleton, const Op *loop, int dim, Map *copies) {
  int rank = loop_rank(loop);
  if (dim == rank) {
    build_block_skeleton(b, skeleton, op_body(loop), copies);
    return;
  }
  Value *lower = value_copy(copies, op_operand(loop, dim)), *upper = value_copy(copies, op_operand(loop, rank + dim));
  const Value *index = block_argument(op_body(loop), dim);
  if (!skeleton_needs(skeleton, index)) {
    Op *branch = build_if_begin(b, build_compare(b, CMPI_SLT, lower, upper), NULL, 0);
    build_loop_skeleton(b, skeleton, loop, dim + 1, copies);
    build_if_end(b, branch, NULL);
    return;
  }
  Op *copy = build_for_begin(b, lower, upper, value_copy(copies, op_operand(loop, 2 * rank + dim)), NULL, 0);
  map_put(copies, index, for_index(copy));
  build_loop_skeleton(b, skeleton, loop, dim + 1, copies);
  build_for_end(b, copy, NULL);
}

void build_skeleton(Builder *b, const Skeleton *skeleton, const Op *op, Map *copies) {
  b->loc = op->loc;
  if (op->kind != OP_IF) {
    build_loop_skeleton(b, skeleton, op, 0, copies);
    return;
  }
  Op *branch = build_if_begin(b, value_copy(copies, op_operand(op, 0)), NULL, 0);
  build_block_skeleton(b, skeleton, if_then(op), copies);
  if (if_else(op)) {
    build_else(b, branch, NULL);
    build_block_skeleton(b, skeleton, if_else(op), copies);
  }
  build_if_end(b, branch, NULL);
}

void build_block_skeleton(Builder *b, const Skeleton *skeleton, const Block *block, Map *copies) {
  FOR_EACH_OP (op, block) {
    if (!skeleton_needs(skeleton, op)) continue;
    if (op->region_count)
      build_skeleton(b, skeleton, op, copies);
    else
      build_clone(b, op, copies);
  }
}
