#include "lowering/loops/sweep.h"

Sweep sweep_create(Emitter *e, const Node *node, int loop_count) {
  Sweep sweep = {.node = node};
  for (int depth = 0; depth < loop_count; depth++) sweep_append(e, &sweep, &node->loops[depth]->span);
  return sweep;
}

void sweep_append(Emitter *e, Sweep *sweep, const Span *span) {
  VEC_PUSH(e->arena, &sweep->levels, (Level){.span = span});
}

static void need_expr(Sweep *sweep, const Expr *expr) {
  if (expr->kind == EXPR_DIM) sweep_need_level(sweep, expr->dim);
  for (int i = 0; i < expr->operand_count; i++) need_expr(sweep, expr->operands[i]);
}

void sweep_need_level(Sweep *sweep, int depth) {
  Level *level = &sweep->levels.items[depth];
  if (level->is_swept) return;
  level->is_swept = true;
  sweep_need_span(sweep, level->span);
}

void sweep_need_mapping(Sweep *sweep, const Mapping *over_loops) {
  for (int i = 0; i < over_loops->count; i++) need_expr(sweep, over_loops->exprs[i]);
}

void sweep_need_span(Sweep *sweep, const Span *span) {
  if (!span->range) {
    need_expr(sweep, span->tile);
    return;
  }
  sweep_need_mapping(sweep, span->point);
  for (int i = 0; i < span->range->input_count; i++) sweep_need_result(sweep, span->range->inputs[i].result);
}

void sweep_need_result(Sweep *sweep, const Result *result) {
  const Node *producer = result->node;
  int shared = common_loop_count(sweep->node, producer);
  if (shared > sweep->depth) sweep->depth = shared;
  sweep->is_late |= producer->sequence >= 0 || (producer->kind != OP_FROM_SCALAR && producer->kind != OP_FROM_MEMREF);
}

Op *build_counted_loop(Builder *b, Value *count, int64_t step, Value *const *inits, int init_count) {
  Value *zero = build_index(b, 0);
  return build_for_begin(b, zero, count, build_index(b, step), inits, init_count);
}

void mark_loop(Context *context, Op *loop, int64_t unroll, int64_t vectorize) {
  if (unroll > 1) op_set_attr(context, loop, MARK_UNROLL, attr_i64(context, unroll));
  if (vectorize > 1) op_set_attr(context, loop, MARK_VECTORIZE, attr_i64(context, vectorize));
}

Value *sweep_begin(Emitter *e, Sweep *sweep, Value *carried) {
  for (int depth = e->depth; depth < sweep->levels.count; depth++) {
    Level *level = &sweep->levels.items[depth];
    if (!level->is_swept) continue;
    Axis axis = span_axis(e, level->span);
    level->loop = build_counted_loop(&e->b, axis_count(&e->b, &axis), 1, &carried, carried != NULL);
    mark_loop(e->context, level->loop, level->unroll, level->vectorize);
    e->axes[depth] = axis_at(&e->b, axis, for_index(level->loop));
    if (carried) carried = for_carried(level->loop, 0);
  }
  return carried;
}

Value *sweep_end(Emitter *e, Sweep *sweep, Value *carried) {
  for (int depth = sweep->levels.count - 1; depth >= e->depth; depth--) {
    const Level *level = &sweep->levels.items[depth];
    if (!level->is_swept) continue;
    build_for_end(&e->b, level->loop, &carried);
    if (carried) carried = op_result(level->loop, 0);
  }
  return carried;
}
