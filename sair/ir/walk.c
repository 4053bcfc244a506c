// Walks over nested ops. They follow the IR's own links, so they need neither a stack nor a callback.
#include "sair/ir/op.h"

// The first op of `parent` in `block` or a later block, where `block` belongs to region number `region`.
static Op *first_op_from(const Op *parent, int region, const Block *block) {
  for (;;) {
    for (; block; block = block->next)
      if (block->first) return block->first;
    if (++region >= parent->region_count) return NULL;
    block = parent->regions[region].first;
  }
}

Op *walk_skip(const Op *root, const Op *op) {
  for (; op != root; op = op_parent(op)) {
    if (op->next) return op->next;
    const Op *parent = op_parent(op);
    Op *cousin = first_op_from(parent, (int)(op->block->region - parent->regions), op->block->next);
    if (cousin) return cousin;
  }
  return NULL;
}

Op *walk_next(const Op *root, const Op *op) {
  Op *child = op->region_count ? first_op_from(op, 0, op_body(op)) : NULL;
  return child ? child : walk_skip(root, op);
}

bool op_holds(const Op *root, OpKind kind) {
  WALK_OPS (op, root)
    if (op->kind == kind) return true;
  return false;
}

OpList op_collect(Arena *arena, const Op *root, OpKind kind) {
  OpList ops = {0};
  WALK_OPS (op, root)
    if (op->kind == kind) VEC_PUSH(arena, &ops, op);
  return ops;
}

static void number_op(Op *op, IdCounts *counts) {
  op->id = counts->ops++;
  for (int i = 0; i < op->result_count; i++) op->results[i].id = counts->values++;
  FOR_EACH_CHILD_BLOCK (block, op) {
    block->id = counts->blocks++;
    VEC_EACH (argument, block->arguments) (*argument)->id = counts->values++;
    FOR_EACH_OP (inner, block) number_op(inner, counts);
  }
}

IdCounts op_number(Op *root) {
  IdCounts counts = {0};
  number_op(root, &counts);
  return counts;
}
