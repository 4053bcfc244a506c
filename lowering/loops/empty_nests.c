// A nest over 2^40 x 0 points costs one test, outside all its loops. It is skipped if all that would outlast it lies
// inside loops that are empty:
//   scf.if (%n != 0) { for i < %m { %top = …;  for j < %n { Y[i, j] = … } } }
#include "lowering/loops/emitter.h"

static bool leaves_trace(const Node *node) {
  for (int i = 0; i < node->result_count; i++)
    if (node->results[i].buffer && node->results[i].buffer->scope->depth < 0) return true;
  return op_effects(node->op) & ~READS;
}

// Whether `loop` advances a register that outlasts the nest.
static bool advances_result(const Loop *loop) {
  VEC_EACH (node, loop->carried)
    if ((*node)->outer_count == 0 && (*node)->loop_count == loop->depth + 1) return true;
  return false;
}

// Whether the range of `loop` is known before the nest, and may be empty when that of `outermost` is not.
static bool is_worth_testing(const Loop *loop, const Loop *outermost) {
  const Node *range = loop->span.range;
  return range && range != outermost->span.range && range->kind == OP_DYN_RANGE && !range->rank && range->sequence < 0;
}

static Value *build_has_work(Emitter *e, const Loop *loop, const Loop *outermost) {
  Builder *b = &e->b;
  Value *any = build_bool(b, advances_result(loop));
  VEC_EACH (statement, loop->body) {
    if (value_equals(any, -1)) break;
    Value *has_work =
        statement->loop ? build_has_work(e, statement->loop, outermost) : build_bool(b, leaves_trace(statement->node));
    any = build_binary(b, OP_ORI, any, has_work);
  }
  if (!is_worth_testing(loop, outermost)) return any;
  Axis axis = span_axis(e, &loop->span);
  return build_binary(b, OP_ANDI, any, build_compare(b, CMPI_NE, axis.length, axis.offset));
}

Value *build_nest_has_work(Emitter *e, const Loop *outermost) { return build_has_work(e, outermost, outermost); }
