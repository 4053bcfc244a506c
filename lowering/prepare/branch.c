#include "lowering/prepare/branch.h"

static Value **results_of(Arena *arena, const Op *op) {
  Value **results = ARENA_NEW(arena, Value *, op->result_count);
  for (int i = 0; i < op->result_count; i++) results[i] = op_result(op, i);
  return results;
}

Op *branch_between(Context *context, Value *condition, Op *special, Op *general) {
  int count = general->result_count;
  const Type **types = ARENA_NEW(context->arena, const Type *, count);
  for (int i = 0; i < count; i++) types[i] = general->results[i].type;
  Builder b = builder_before(context, general);
  Op *branch = build_if_begin(&b, condition, types, count);
  for (int i = 0; i < count; i++) value_replace_uses(op_result(general, i), op_result(branch, i));
  op_move(special, b.block, NULL);
  build_else(&b, branch, results_of(context->arena, special));
  op_move(general, b.block, NULL);
  build_if_end(&b, branch, results_of(context->arena, general));
  return branch;
}
