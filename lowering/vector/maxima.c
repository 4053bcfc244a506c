// Where an exact maximum is a minimum between negations, a loop that carries one carries its negation instead.
//   %r = for iter_args(%m = %a) { yield max(%m, %x) }   →   %r = -(for iter_args(%m = -%a) { yield min(%m, -%x) })
#include "lowering/vector/steps.h"

static bool carries_maximum(const Op *loop, int result) {
  const Value *value = for_carried(loop, result);
  for (const Op *op; (op = value_only_user(value)) && op->kind == OP_MAXIMUMF && op->block == op_body(loop);)
    value = op->results;
  return value->op && value_only_user(value) && value == op_operand(for_yield(loop), result);
}

static void negate_carried(Context *context, Op *loop, int result) {
  Builder b = builder_before(context, loop);
  use_set(&loop->operands[3 + result], build_unary(&b, OP_NEGF, op_operand(loop, 3 + result)));
  for (Value *held = for_carried(loop, result); value_only_user(held)->kind == OP_MAXIMUMF;) {
    Op *link = value_only_user(held);
    b = builder_before(context, link);
    held = build_binary(&b, OP_MINIMUMF, held, build_unary(&b, OP_NEGF, op_operand(link, op_operand(link, 0) == held)));
    op_replace(link, &held);
  }
  b = builder_after(context, loop);
  Value *maximum = build_unary(&b, OP_NEGF, op_result(loop, result));
  value_replace_uses(op_result(loop, result), maximum);
  use_set(maximum->op->operands, op_result(loop, result));
}

void negate_maxima(const LoopPass *pass) {
  if (!pass->machine->prefers_minimum) return;
  OpList loops = op_collect(pass->scratch, pass->function, OP_FOR);
  VEC_EACH (loop, loops)
    for (int i = 0; i < (*loop)->result_count; i++)
      if (type_element(op_result(*loop, i)->type)->bits >= 32 && carries_maximum(*loop, i))
        negate_carried(pass->context, *loop, i);
}
