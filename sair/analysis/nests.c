// Checks and completes loop nests, and finds the range of each loop. Steps are always static, so the range of any
// stripe or unstripe flattens to a span, which is a pair of bounds and one step:
//   stripe(d0, [8])       the bounds of d0, step 8
//   stripe(d0, [8, 2])    the bounds of the tile stripe(d0, [8]), step 2
// Two loops, or two extents, then have the same range exactly if their spans are equal.
#include "sair/analysis/nests.h"

#include <inttypes.h>

const Mapping *nest_of_loops(Context *context, int rank, const LoopDecision *loops, int count) {
  const Expr **iters = ARENA_NEW(context->arena, const Expr *, count);
  for (int i = 0; i < count; i++) iters[i] = expr_simplify(context, loops[i].iter);
  return mapping_make(context, rank, iters, count);
}

const Mapping *nest_prefix(Context *context, const Mapping *nest, int count) {
  return mapping_make(context, nest->domain_rank, nest->exprs, count);
}

const Mapping *nest_append(Context *context, const Mapping *outer, const Mapping *inner) {
  int count = outer->count + inner->count;
  const Expr **iters = ARENA_NEW(context->arena, const Expr *, count);
  for (int i = 0; i < count; i++) iters[i] = i < outer->count ? outer->exprs[i] : inner->exprs[i - outer->count];
  return mapping_make(context, outer->domain_rank, iters, count);
}

const char *nest_problem(Context *context, const Shape *shape, const Mapping *nest) {
  if (!mapping_invert(context, nest)) return "a dimension is used twice, or tiled in two ways";
  const Expr **iters = ARENA_NEW(context->arena, const Expr *, nest->count);
  int count = 0;
  for (int i = 0; i < nest->count; i++)
    if (!expr_contains(nest->exprs[i], EXPR_NONE)) iters[count++] = nest->exprs[i];
  const char *problem = NULL;
  shape_accessed(context, shape, mapping_make(context, nest->domain_rank, iters, count), &problem);
  return problem;
}

// Replaces each `none` by a new dimension, counting up from `*next`.
static const Expr *fill_gaps(Context *context, const Expr *expr, int *next) {
  if (expr->kind == EXPR_NONE) return expr_dim(context, (*next)++);
  if (!expr->operand_count) return expr;
  const Expr **operands = ARENA_NEW(context->arena, const Expr *, expr->operand_count);
  for (int i = 0; i < expr->operand_count; i++) operands[i] = fill_gaps(context, expr->operands[i], next);
  if (expr->kind == EXPR_STRIPE) return expr_stripe(context, operands[0], expr->factors, expr->factor_count);
  return expr_unstripe(context, operands, expr->factors, expr->factor_count);
}

const Mapping *nest_remainder(Context *context, const Mapping *nest) {
  const Mapping *point = mapping_invert(context, nest);
  if (!point) return NULL;
  const Expr **filled = ARENA_NEW(context->arena, const Expr *, point->count);
  int count = nest->count;
  for (int dim = 0; dim < point->count; dim++) filled[dim] = fill_gaps(context, point->exprs[dim], &count);
  if (count == nest->count) return nest_prefix(context, nest, 0);

  const Mapping *whole = mapping_invert(context, mapping_make(context, count, filled, point->count));
  if (!whole) return NULL;
  const Mapping *rest = mapping_make(context, nest->domain_rank, whole->exprs + nest->count, count - nest->count);
  return mapping_contains(rest, EXPR_NONE) ? NULL : mapping_simplify(context, rest);
}

bool nest_keeps_order(const Mapping *nest, uint64_t dims) {
  uint64_t previous = 0;
  for (int i = 0; i < nest->count; i++) {
    uint64_t current = expr_dims(nest->exprs[i]) & dims, lowest = current & -current;
    if (!current) continue;
    if (current != previous && previous >= 2 * lowest) return false;
    previous = current;
  }
  return true;
}

Span *domain_spans(const Plan *plan, const PlanNode *node) {
  Span *spans = ARENA_NEW(plan->arena, Span, node->rank);
  for (int dim = 0; dim < node->rank; dim++) {
    PlanNode *range = node_range(node, dim);
    const Type *type = range->results[0].value->type;
    const Mapping *point = node->dims[dim].mapping;
    if (range->kind == OP_DYN_RANGE) spans[dim] = (Span){range, point, NULL, dyn_range_step(range->op), DYNAMIC};
    if (range->kind == OP_STATIC_RANGE)
      spans[dim] = (Span){range, point, NULL, type->step, ceil_div(type->bound, type->step)};
  }
  return spans;
}

Span *loop_spans(const Plan *plan, const PlanLoop *loop, int extra) {
  Span *spans = ARENA_NEW(plan->arena, Span, loop->depth + 1 + extra);
  for (; loop->parent; loop = loop->parent) spans[loop->depth] = loop->span;
  return spans;
}

// The step of `expr`. 0 if it is not settled, or overflows.
static int64_t step_of(const Span *spans, const Expr *expr) {
  if (expr->kind == EXPR_DIM) return spans[expr->dim].step;
  if (!expr->operand_count) return 0;
  int64_t step = step_of(spans, expr->operands[0]);
  if (expr->kind == EXPR_UNSTRIPE) return step / expr->factors[0];
  return __builtin_mul_overflow(step, expr->factors[expr->factor_count - 1], &step) ? 0 : step;
}

// Restates `expr` over the open loops. The result holds `none` where they do not determine it.
static const Expr *seen_from_loops(const SpanFrame *frame, const Expr *expr) {
  const Expr *renamed = expr_through(frame->context, frame->rename, expr);
  return expr_through(frame->context, mapping_identity(frame->context, frame->depth, frame->depth), renamed);
}

static const char *const NEEDS_OUTER_LOOP = "its bounds depend on a loop that is not outside it";

static const char *dim_span(const SpanFrame *frame, int dim, Span *span) {
  *span = frame->sources[dim];
  if (span->tile) {
    span->tile = seen_from_loops(frame, span->tile);
    return expr_contains(span->tile, EXPR_NONE) ? NEEDS_OUTER_LOOP : NULL;
  }
  if (!span->range) return NULL;
  const Mapping *point = mapping_compose(frame->context, frame->rename, span->point);
  span->point = mapping_resize(frame->context, point, frame->depth);
  return mapping_contains(span->point, EXPR_NONE) ? NEEDS_OUTER_LOOP : NULL;
}

static const char *coarsen(Span *span, int64_t factor) {
  if (span->max_count != DYNAMIC) span->max_count = ceil_div(span->max_count, factor);
  return __builtin_mul_overflow(span->step, factor, &span->step) ? "its step overflows" : NULL;
}

static const char *refine(Span *span, int64_t factor) {
  if (span->step % factor) return "the first factor of an unstripe must divide the step of its first operand";
  span->step /= factor;
  if (span->range && span->range->kind == OP_STATIC_RANGE)
    span->max_count = ceil_div(span->range->results[0].value->type->bound, span->step);
  else if (span->max_count != DYNAMIC && __builtin_mul_overflow(span->max_count, factor, &span->max_count))
    span->max_count = DYNAMIC;
  return NULL;
}

static const char *tile_span(const SpanFrame *frame, const Expr *stripe, Span *span) {
  int levels = stripe->factor_count;
  int64_t size = stripe->factors[levels - 2];
  const Expr *coarser = expr_stripe(frame->context, stripe->operands[0], stripe->factors, levels - 1);
  const Expr *tile = seen_from_loops(frame, coarser);
  if (expr_contains(tile, EXPR_NONE)) return expr_contains(stripe, EXPR_NONE) ? NULL : NEEDS_OUTER_LOOP;
  *span = (Span){.tile = tile, .step = step_of(frame->outer, tile), .max_count = 1};
  const char *problem = refine(span, size);
  return problem ? problem : coarsen(span, stripe->factors[levels - 1]);
}

const char *span_of(const SpanFrame *frame, const Expr *expr, Span *span) {
  *span = (Span){0};
  if (expr->kind == EXPR_DIM) return dim_span(frame, expr->dim, span);
  if (!expr->operand_count) return NULL;
  if (expr->kind == EXPR_STRIPE && expr->factor_count > 1) return tile_span(frame, expr, span);
  const char *problem = span_of(frame, expr->operands[0], span);
  if (problem) return problem;
  return expr->kind == EXPR_STRIPE ? coarsen(span, expr->factors[0]) : refine(span, expr->factors[0]);
}

bool spans_equal(const Span *a, const Span *b) {
  return a->range == b->range && a->point == b->point && a->tile == b->tile && a->step == b->step;
}

const char *span_spelling(const Plan *plan, const Span *span) {
  const char *bounds = span->range ? node_name(plan, span->range) : "one tile";
  return span->step == 1 ? bounds : arena_printf(plan->arena, "%s in steps of %" PRId64, bounds, span->step);
}
