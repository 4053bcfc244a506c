// A test of convergence reduces what the body has just computed. Moved to the end of the body, it joins those loops.
//   while max|R| > ε { …;  R = … }      →      c = max|R| > ε;  while c { …;  R = …;  c = max|R| > ε }
#include "lowering/raise/rewrites.h"
#include "lowering/rewrite/rewrite.h"

static bool tests_an_array(const Op *loop) {
  bool holds_loop = false;
  FOR_EACH_OP (op, op_body(loop)) {
    if (op_writes(op) || op->kind == OP_WHILE || op_holds(op, OP_WHILE)) return false;
    holds_loop |= op->kind == OP_FOR;
  }
  return holds_loop && op_writes(loop) && !loop->attrs;
}

// The condition, and then the values that it passes on.
static Value **build_test(Rewriter *r, Builder *b, const Block *test, Value *const *carried) {
  Map copies = {.arena = r->arena};
  VEC_EACH (argument, test->arguments) map_put(&copies, *argument, carried[(*argument)->index]);
  return build_block_copy(b, test, &copies);
}

static void rotate(Rewriter *r, Op *loop) {
  Context *context = r->context;
  Block *test = op_body(loop);
  Op *yield = loop->regions[1].first->last;
  int count = test->last->operand_count;
  Builder b = builder_before(context, loop);
  op_set_operands(context, loop, build_test(r, &b, test, op_operand_values(r->arena, loop, 0)), count);
  b = builder_before(context, yield);
  op_set_operands(context, yield, build_test(r, &b, test, op_operand_values(r->arena, yield, 0)), count);

  Location loc = test->last->loc;
  FOR_EACH_OP_REVERSED (op, test) op_erase(op);
  while (test->arguments.count) block_erase_argument(test, test->arguments.count - 1);
  for (int i = 0; i < count; i++) block_add_argument(context, test, op_operand(loop, i)->type);
  b = builder_at_end(context, test, loc);
  build_simple(&b, OP_CONDITION, test->arguments.items, count, NULL);
}

void rotate_tests(Rewriter *r, Op *function) {
  OpList loops = op_collect(r->arena, function, OP_WHILE);
  VEC_EACH (loop, loops)
    if (tests_an_array(*loop)) rotate(r, *loop);
}
