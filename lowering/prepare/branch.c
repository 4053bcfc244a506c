#include "lowering/prepare/branch.h"

Op *branch_between(Context *context, Value *condition, Op *special, Op *general) {
  Arena *arena = context->arena;
  int count = general->result_count;
  Value **results = op_result_values(arena, general);
  Builder b = builder_before(context, general);
  Op *branch = build_if_begin(&b, condition, value_types(arena, results, count), count);
  for (int i = 0; i < count; i++) value_replace_uses(results[i], op_result(branch, i));
  op_move(special, b.block, NULL);
  build_else(&b, branch, op_result_values(arena, special));
  op_move(general, b.block, NULL);
  build_if_end(&b, branch, results);
  return branch;
}
