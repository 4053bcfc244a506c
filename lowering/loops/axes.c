// Turns spans and mapping expressions into index arithmetic. Every range counts from 0, so that an index into memory
// is a plain sum of loop indices, and a tile's size is plain to see:
//   scf.for %tile = 0 to %n step 8 { scf.for %i = 0 to minsi(%n - %tile, 8) { … X[%tile + %i] … } }
#include "lowering/loops/emitter.h"

#include "sair/analysis/analysis.h"

static int64_t range_step(const Node *range) {
  if (range->kind == OP_PLACEHOLDER) return 0;
  return range->kind == OP_STATIC_RANGE ? range->results[0].value->type->step : dyn_range_step(range->op);
}

static Axis axis_between(Builder *b, Value *lower, Value *upper, int64_t step) {
  Scalar least;
  if (!value_constant(lower, &least) || value_min(upper) < least) upper = build_binary(b, OP_MAXSI, upper, lower);
  Value *zero = build_index(b, 0);
  Axis axis = {lower, build_binary(b, OP_SUBI, upper, lower), step, .multiple = 1, .position = zero, .offset = zero};
  Scalar length;
  if (value_constant(axis.length, &length) && length > 0) axis.multiple = length;
  return axis;
}

static Axis range_axis(Emitter *e, const Span *span) {
  const Node *range = span->range;
  Value *bounds[2] = {build_index(&e->b, 0)};
  if (range->kind == OP_STATIC_RANGE) bounds[1] = build_index(&e->b, range->results[0].value->type->bound);
  for (int i = 0; i < range->input_count; i++)
    bounds[2 - range->input_count + i] = access_load(e, bound_access(e->plan, span, i));
  Axis axis = axis_between(&e->b, bounds[0], bounds[1], span->step);
  axis.is_dense = range_step(range) == 1;
  return axis;
}

// From the current point of `coarse` up to its next one, or to its end.
static Axis tile_axis(Builder *b, const Axis *coarse, int64_t step) {
  Axis tile = {.lower = axis_coordinate(b, coarse), .step = step, .is_tile = true, .is_dense = coarse->is_dense};
  tile.position = tile.offset = build_index(b, 0);
  tile.multiple = greatest_common_divisor(coarse->multiple, coarse->step);
  Scalar length;
  if (tile.multiple == coarse->step) {
    tile.length = build_index(b, coarse->step);
  } else if (value_constant(coarse->length, &length) && length > 0 && length < coarse->step) {
    tile.length = coarse->length;
    tile.multiple = length;
  } else {
    Value *rest = coarse->rest ? coarse->rest : build_binary(b, OP_SUBI, coarse->length, coarse->offset);
    tile.length = build_binary_int(b, OP_MINSI, rest, coarse->step);
  }
  return tile;
}

Axis span_axis(Emitter *e, const Span *span) {
  if (span->range) return range_axis(e, span);
  Axis coarse = expr_axis(e, span->tile);
  return tile_axis(&e->b, &coarse, span->step);
}

const Span *dimension_span(Emitter *e, const Node *node, int dim, const Mapping *point) {
  Node *range = node_range(node, dim);
  Span span = {.range = range,
               .point = mapping_compose(e->context, point, node->shape->dims[dim].dependency),
               .step = range_step(range),
               .max_count = DYNAMIC};
  return ARENA_COPY(e->arena, Span, &span, 1);
}

Axis axis_at(Builder *b, Axis axis, Value *position) {
  axis.position = position;
  axis.offset = build_binary_int(b, OP_MULI, position, axis.step);
  axis.rest = NULL;
  return axis;
}

Axis axis_at_offset(Builder *b, Axis axis, Value *offset) {
  axis.position = build_binary_int(b, OP_DIVUI, offset, axis.step);
  axis.offset = offset;
  axis.rest = NULL;
  return axis;
}

Value *axis_count(Builder *b, const Axis *axis) { return build_binary_int(b, OP_CEILDIVSI, axis->length, axis->step); }

Value *axis_coordinate(Builder *b, const Axis *axis) { return build_binary(b, OP_ADDI, axis->lower, axis->offset); }

int64_t scaled_step(int64_t step, int64_t factor) {
  int64_t product;
  return __builtin_mul_overflow(step, factor, &product) ? INT64_MAX : product;
}

static Axis stripe_axis(Emitter *e, const Expr *stripe) {
  Builder *b = &e->b;
  Axis whole = expr_axis(e, stripe->operands[0]), axis = whole;
  Value *rest = whole.position;
  for (int level = 0; level < stripe->factor_count; level++) {
    int64_t factor = stripe->factors[level];
    if (level > 0) {
      axis = tile_axis(b, &axis, 0);
      rest = build_binary_int(b, OP_REMUI, rest, stripe->factors[level - 1]);
    }
    axis.step = scaled_step(whole.step, factor);
    axis = axis_at(b, axis, build_binary_int(b, OP_DIVUI, rest, factor));
  }
  return axis;
}

// The offset of `axis`, counted in steps of `step`, without a division where that can be done.
static Value *offset_in_steps(Builder *b, const Axis *axis, int64_t step) {
  if (step == 1 || axis->step % step) return build_binary_int(b, OP_DIVUI, axis->offset, step);
  return build_binary_int(b, OP_MULI, axis->position, axis->step / step);
}

// How far `fine` starts from the current point of `coarse`: not at all, unless the program made both by hand.
static Value *gap_in_steps(Builder *b, const Axis *coarse, const Axis *fine, int64_t step) {
  if (fine->is_tile) return build_index(b, 0);
  Value *distance = build_binary(b, OP_SUBI, fine->lower, axis_coordinate(b, coarse));
  return build_binary_int(b, OP_FLOORDIVSI, distance, step);
}

static Axis unstripe_axis(Emitter *e, const Expr *unstripe) {
  Builder *b = &e->b;
  Axis coarse = expr_axis(e, unstripe->operands[0]), whole = coarse;
  whole.step = max_int(coarse.step / unstripe->factors[0], 1);
  Value *position = offset_in_steps(b, &coarse, whole.step);
  for (int level = 1; level < unstripe->operand_count && unstripe->operands[level]->kind != EXPR_NONE; level++) {
    Axis fine = expr_axis(e, unstripe->operands[level]);
    position = build_binary(b, OP_ADDI, position, gap_in_steps(b, &coarse, &fine, whole.step));
    position = build_binary(b, OP_ADDI, position, offset_in_steps(b, &fine, whole.step));
    coarse = fine;
  }
  return axis_at(b, whole, position);
}

Axis expr_axis(Emitter *e, const Expr *expr) {
  switch (expr->kind) {
  case EXPR_DIM: return e->axes[expr->dim];
  case EXPR_STRIPE: return stripe_axis(e, expr);
  case EXPR_UNSTRIPE: return unstripe_axis(e, expr);
  default: {
    Value *zero = build_index(&e->b, 0);
    return axis_between(&e->b, zero, build_index(&e->b, 1), 1);
  }
  }
}

Value **emit_positions(Emitter *e, const Mapping *mapping) {
  Value **positions = ARENA_NEW(e->arena, Value *, mapping->count + 1);
  for (int i = 0; i < mapping->count; i++) positions[i] = expr_axis(e, mapping->exprs[i]).position;
  return positions;
}
