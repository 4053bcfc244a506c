#include "lowering/rewrite/control_flow.h"

void op_inline_block(Context *context, Op *op, Block *block, Value *const *arguments) {
  Builder b = builder_before(context, op);
  op_replace(op, op_operand_values(context->arena, inline_block(&b, block, arguments), 0));
}

Value **build_block_copy(Builder *b, const Block *block, Map *copies) {
  for (const Op *op = block->first; op != block->last; op = op->next) build_clone(b, op, copies);
  Value **yielded = op_operand_values(copies->arena, block->last, 0);
  for (int i = 0; i < block->last->operand_count; i++) yielded[i] = value_copy(copies, yielded[i]);
  return yielded;
}

Value **build_loop_trip(Builder *b, const Op *loop, Value *index, Value *const *carried, Map *copies) {
  map_put(copies, for_index(loop), index);
  for (int i = 0; i < loop->result_count; i++) map_put(copies, for_carried(loop, i), carried[i]);
  return build_block_copy(b, op_body(loop), copies);
}

void loop_unroll(Context *context, Arena *scratch, Op *loop, int64_t trips) {
  Builder b = builder_before(context, loop);
  Map copies = {.arena = scratch};
  Value **carried = op_operand_values(scratch, loop, 3);
  for (int64_t trip = 0; trip < trips; trip++)
    carried = build_loop_trip(&b, loop, build_binary_int(&b, OP_ADDI, for_lower(loop), trip), carried, &copies);
  op_replace(loop, carried);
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

// The first `fixed` operands of `user`, and those of the rest that are kept.
static ValueList kept_operands(Arena *scratch, const Op *user, int fixed, const bool *is_kept) {
  ValueList kept = {0};
  for (int i = 0; i < user->operand_count; i++)
    if (i < fixed || is_kept[i - fixed]) VEC_PUSH(scratch, &kept, op_operand(user, i));
  return kept;
}

static void keep_carried_arguments(Op *loop, const bool *is_kept) {
  Block *body = op_body(loop);
  body->arguments.count = 1;
  for (int i = 0; i < loop->result_count; i++) {
    if (!is_kept[i]) continue;
    Value *argument = body->arguments.items[1 + i];
    argument->index = body->arguments.count++;
    body->arguments.items[argument->index] = argument;
  }
}

void op_keep_results(Context *context, Arena *scratch, Op *op, const bool *is_kept) {
  ValueList results = {0};
  for (int i = 0; i < op->result_count; i++)
    if (is_kept[i]) VEC_PUSH(scratch, &results, op_result(op, i));
  if (results.count == op->result_count) return;
  FOR_EACH_CHILD_BLOCK (block, op) {
    ValueList yielded = kept_operands(scratch, block->last, 0, is_kept);
    op_set_operands(context, block->last, yielded.items, yielded.count);
  }
  if (op->kind == OP_FOR) keep_carried_arguments(op, is_kept);
  ValueList operands = kept_operands(scratch, op, op->kind == OP_FOR ? 3 : 1, is_kept);
  Op *rebuilt = op_rebuild(context, op, operands, value_types(scratch, results.items, results.count), results.count);
  for (int i = 0; i < results.count; i++) value_replace_uses(results.items[i], op_result(rebuilt, i));
  op_erase(op);
}

Op *loop_begin_blocks(Builder *b, Arena *scratch, Op *loop, Value *stride) {
  Value *upper = for_upper(loop);
  Op *blocks =
      build_for_begin(b, for_lower(loop), upper, stride, op_operand_values(scratch, loop, 3), loop->result_count);
  // The first minimum keeps the sum from wrapping round, and the second shows the prover the old bound.
  Value *length = build_binary(b, OP_MINUI, build_binary(b, OP_SUBI, upper, for_index(blocks)), stride);
  use_set(&loop->operands[0], for_index(blocks));
  use_set(&loop->operands[1], build_binary(b, OP_MINSI, build_binary(b, OP_ADDI, for_index(blocks), length), upper));
  for (int i = 0; i < loop->result_count; i++) {
    use_set(&loop->operands[3 + i], for_carried(blocks, i));
    value_replace_uses(op_result(loop, i), op_result(blocks, i));
  }
  op_move(loop, b->block, b->before);
  return blocks;
}
