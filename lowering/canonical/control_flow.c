#include "lowering/canonical/control_flow.h"

Linear for_extent(const Op *loop) {
  Linear extent = linear_of(for_upper(loop)), lower = linear_of(for_lower(loop));
  if (linear_add(&extent, &lower, -1)) return extent;
  return (Linear){.count = 2, .terms = {{for_upper(loop), 1}, {for_lower(loop), -1}}};
}

void op_inline_block(Context *context, Op *op, Block *block, Value *const *arguments) {
  for (int i = 0; i < block->arguments.count; i++) value_replace_uses(block_argument(block, i), arguments[i]);
  while (block->first != block->last) op_move(block->first, op->block, op);
  op_replace(op, op_operand_values(context->arena, block->last, 0));
}

Value **build_block_copy(Builder *b, const Block *block, Map *copies) {
  for (const Op *op = block->first; op != block->last; op = op->next) build_clone(b, op, copies);
  Value **yielded = op_operand_values(copies->arena, block->last, 0);
  for (int i = 0; i < block->last->operand_count; i++) yielded[i] = value_copy(copies, yielded[i]);
  return yielded;
}

Op *op_rebuild(Context *context, Op *op, ValueList operands, const Type *const *result_types, int result_count) {
  Builder b = builder_before(context, op);
  Op *rebuilt = build_op(&b, (OpState){.kind = op->kind,
                                       .operands = operands.items,
                                       .operand_count = operands.count,
                                       .result_types = result_types,
                                       .result_count = result_count,
                                       .region_count = op->region_count,
                                       .attrs = op->attrs});
  for (int i = 0; i < op->region_count; i++) region_take(&rebuilt->regions[i], &op->regions[i]);
  return rebuilt;
}
