#include "lowering/prepare/prepare.h"

// One address for all ops that differ only in their location.
static const void *op_key(Context *context, Arena *arena, const Op *op) {
  VEC(const void *) parts = {0};
  VEC_PUSH(arena, &parts, op->name);
  VEC_PUSH(arena, &parts, op->attrs);
  VEC_PUSH(arena, &parts, op->results[0].type);
  for (int i = 0; i < op->operand_count; i++) VEC_PUSH(arena, &parts, op_operand(op, i));
  return INTERN_ARRAY(context, parts.items, parts.count);
}

static void merge_kind(Context *context, Arena *arena, Op *program, OpKind kind) {
  Map firsts = {.arena = arena};
  FOR_EACH_OP (op, op_body(program)) {
    if (op->kind != kind) continue;
    const void *key = op_key(context, arena, op);
    Value *first = map_get(&firsts, key);
    if (first)
      op_replace(op, &first);
    else
      map_put(&firsts, key, op_result(op, 0));
  }
}

void merge_equal_sources(Context *context, Op *program) {
  Arena *scratch = arena_child(context->arena);
  merge_kind(context, scratch, program, OP_FROM_SCALAR);
  merge_kind(context, scratch, program, OP_STATIC_RANGE);
  merge_kind(context, scratch, program, OP_DYN_RANGE);
  arena_destroy(scratch);
}
