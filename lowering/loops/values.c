// The current point of each loop, and the elements of Sair values there. The two depend on each other: an element's
// indices come from the loops, and a loop's bounds may be elements.
//
// Spans and mapping expressions become index arithmetic. Every range counts from 0, so that an index into memory is a
// plain sum of loop indices, and a tile's size is plain to see:
//   scf.for %tile = 0 to %n step 8 { scf.for %i = 0 to minsi(%n - %tile, 8) { … X[%tile + %i] … } }
#include "lowering/loops/emitter.h"

static int64_t range_step(const PlanNode *range) {
  if (range->kind == OP_PLACEHOLDER) return 0;
  return range->kind == OP_STATIC_RANGE ? range->results[0].value->type->step : dyn_range_step(range->op);
}

static LoopAxis axis_between(Builder *b, Value *lower, Value *upper, int64_t step) {
  Scalar least;
  if (!value_constant(lower, &least) || value_min(upper) < least) upper = build_binary(b, OP_MAXSI, upper, lower);
  Value *zero = build_index(b, 0);
  LoopAxis axis = {lower,         build_binary(b, OP_SUBI, upper, lower), step, .multiple = 1, .position = zero,
                   .offset = zero};
  Scalar length;
  if (value_constant(axis.length, &length) && length > 0) axis.multiple = length;
  return axis;
}

static LoopAxis range_axis(PlanEmitter *e, const Span *span) {
  const PlanNode *range = span->range;
  Value *bounds[2] = {build_index(&e->b, 0)};
  if (range->kind == OP_STATIC_RANGE) bounds[1] = build_index(&e->b, range->results[0].value->type->bound);
  for (int i = 0; i < range->input_count; i++)
    bounds[2 - range->input_count + i] = access_load(e, bound_access(e->plan, span, i));
  LoopAxis axis = axis_between(&e->b, bounds[0], bounds[1], span->step);
  axis.is_dense = range_step(range) == 1;
  return axis;
}

// The tile from the current point of `coarse` up to its next point, or to its end.
static LoopAxis tile_axis(Builder *b, const LoopAxis *coarse, int64_t step) {
  LoopAxis tile = {.lower = axis_coordinate(b, coarse), .step = step, .is_tile = true, .is_dense = coarse->is_dense};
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

LoopAxis span_axis(PlanEmitter *e, const Span *span) {
  if (span->range) return range_axis(e, span);
  LoopAxis coarse = expr_axis(e, span->tile);
  return tile_axis(&e->b, &coarse, span->step);
}

const Span *dimension_span(PlanEmitter *e, const PlanNode *node, int dim, const Mapping *point) {
  PlanNode *range = node_range(node, dim);
  Span span = {.range = range,
               .point = mapping_compose(e->context, point, node->shape->dims[dim].dependency),
               .step = range_step(range),
               .max_count = DYNAMIC};
  return ARENA_COPY(e->arena, Span, &span, 1);
}

LoopAxis axis_at(Builder *b, LoopAxis axis, Value *position) {
  axis.position = position;
  axis.offset = build_binary_int(b, OP_MULI, position, axis.step);
  axis.rest = NULL;
  return axis;
}

LoopAxis axis_at_offset(Builder *b, LoopAxis axis, Value *offset) {
  axis.position = build_binary_int(b, OP_DIVUI, offset, axis.step);
  axis.offset = offset;
  axis.rest = NULL;
  return axis;
}

Value *axis_count(Builder *b, const LoopAxis *axis) {
  return build_binary_int(b, OP_CEILDIVSI, axis->length, axis->step);
}

Value *axis_coordinate(Builder *b, const LoopAxis *axis) { return build_binary(b, OP_ADDI, axis->lower, axis->offset); }

int64_t scaled_step(int64_t step, int64_t factor) {
  int64_t product;
  return __builtin_mul_overflow(step, factor, &product) ? INT64_MAX : product;
}

static LoopAxis stripe_axis(PlanEmitter *e, const Expr *stripe) {
  Builder *b = &e->b;
  LoopAxis whole = expr_axis(e, stripe->operands[0]), axis = whole;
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
static Value *offset_in_steps(Builder *b, const LoopAxis *axis, int64_t step) {
  if (step == 1 || axis->step % step) return build_binary_int(b, OP_DIVUI, axis->offset, step);
  return build_binary_int(b, OP_MULI, axis->position, axis->step / step);
}

// How far `fine` starts from the current point of `coarse`. That is 0, unless the program made both ranges by hand.
static Value *gap_in_steps(Builder *b, const LoopAxis *coarse, const LoopAxis *fine, int64_t step) {
  if (fine->is_tile) return build_index(b, 0);
  Value *distance = build_binary(b, OP_SUBI, fine->lower, axis_coordinate(b, coarse));
  return build_binary_int(b, OP_FLOORDIVSI, distance, step);
}

static LoopAxis unstripe_axis(PlanEmitter *e, const Expr *unstripe) {
  Builder *b = &e->b;
  LoopAxis coarse = expr_axis(e, unstripe->operands[0]), whole = coarse;
  whole.step = max_int(coarse.step / unstripe->factors[0], 1);
  Value *position = offset_in_steps(b, &coarse, whole.step);
  for (int level = 1; level < unstripe->operand_count && unstripe->operands[level]->kind != EXPR_NONE; level++) {
    LoopAxis fine = expr_axis(e, unstripe->operands[level]);
    position = build_binary(b, OP_ADDI, position, gap_in_steps(b, &coarse, &fine, whole.step));
    position = build_binary(b, OP_ADDI, position, offset_in_steps(b, &fine, whole.step));
    coarse = fine;
  }
  return axis_at(b, whole, position);
}

LoopAxis expr_axis(PlanEmitter *e, const Expr *expr) {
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

Value **emit_positions(PlanEmitter *e, const Mapping *mapping) {
  Value **positions = ARENA_NEW(e->arena, Value *, mapping->count + 1);
  for (int i = 0; i < mapping->count; i++) positions[i] = expr_axis(e, mapping->exprs[i]).position;
  return positions;
}

// An element lies in a buffer, a partial result or a register. A register is an SSA value; for an `fby` or a
// projection, it is an `iter_args` value of each loop that it crosses:
//   %last = scf.for … iter_args(%fby = %init) { %value = …; scf.yield %value }

PlanNode *projected_fby(const Plan *plan, const PlanNode *projection) {
  PlanNode *fby = projection_start(plan, projection);
  bool matches = fby && node_value(fby)->result == node_value(projection)->result &&
                 fby->outer_count == projection->outer_count && fby->rank == projection->rank;
  return matches ? fby : NULL;
}

static bool has_register_of_its_own(const Plan *plan, const PlanNode *node) {
  return node->outer_count < node->loop_count && (node->kind == OP_FBY || !projected_fby(plan, node));
}

// The result whose register holds `result`. An `fby` or a projection without a register of its own is another name for
// one.
static const PlanResult *register_owner(const Plan *plan, const PlanResult *result) {
  for (;;) {
    const PlanNode *node = result->node;
    if ((node->kind != OP_FBY && !node_is_projection(node)) || has_register_of_its_own(plan, node)) return result;
    result = node->outer_count < node->loop_count ? projected_fby(plan, node)->results : node->inputs[0].result;
  }
}

Value **partial_indices(PlanEmitter *e, const ReductionSplit *split, Value *which) {
  ValueList indices = {0};
  if (split->kind == SPLIT_CHUNKS) VEC_PUSH(e->arena, &indices, which);
  for (int depth = split->start->depth; depth < split->inner.levels.count; depth++)
    if (split->inner.levels.items[depth].is_needed) VEC_PUSH(e->arena, &indices, e->axes[depth].position);
  if (split->lane_loop) VEC_PUSH(e->arena, &indices, which);
  return indices.items;
}

Value **current_partial_indices(PlanEmitter *e, const ReductionSplit *split) {
  return partial_indices(e, split, split->lane_loop ? loop_state(e, split->lane_loop)->lane : split->chunk);
}

Value *partial_load(PlanEmitter *e, const PartialResult *partial) {
  return build_load(&e->b, partial->array->memref, current_partial_indices(e, partial->split));
}

void partial_store(PlanEmitter *e, const PartialResult *partial, Value *value) {
  build_store(&e->b, value, partial->array->memref, current_partial_indices(e, partial->split));
}

// Returns the memref of `access`, and gives its indices.
static Value *locate(PlanEmitter *e, StorageAccess access, Value ***indices) {
  *indices = emit_positions(e, access.index);
  const TemporaryArray *array = e->arrays[access.buffer->id];
  if (!array) return emit_read(e, &access.buffer->external->inputs[0]);
  if (array->lane_loop) (*indices)[access.index->count] = loop_state(e, array->lane_loop)->lane;
  return array->memref;
}

Value *access_load(PlanEmitter *e, StorageAccess access) {
  const PartialResult *partial = map_get(&e->partials, access.result);
  if (partial) return partial_load(e, partial);
  if (!access.buffer) return map_get(&e->registers, register_owner(e->plan, access.result));
  Value **indices, *memref = locate(e, access, &indices);
  return build_load(&e->b, memref, indices);
}

void access_store(PlanEmitter *e, StorageAccess access, Value *value) {
  const PartialResult *partial = map_get(&e->partials, access.result);
  if (partial) {
    partial_store(e, partial, value);
  } else if (access.buffer) {
    Value **indices, *memref = locate(e, access, &indices);
    build_store(&e->b, value, memref, indices);
  } else {
    map_put(&e->registers, access.result, value);
  }
}

Value *emit_read(PlanEmitter *e, const PlanRead *read) { return access_load(e, read_access(e->plan, read)); }

PlanNodeList registers_carried(PlanEmitter *e, const PlanLoop *loop) {
  PlanNodeList carried = {0};
  VEC_EACH (entry, loop->carried) {
    PlanNode *node = *entry;
    if (!node->results->buffer && has_register_of_its_own(e->plan, node) && !map_get(&e->partials, node->results))
      VEC_PUSH(e->arena, &carried, node);
  }
  return carried;
}

void registers_start(PlanEmitter *e, const PlanLoop *loop) {
  PlanNodeList carried = registers_carried(e, loop);
  VEC_EACH (entry, carried) {
    const PlanNode *node = *entry, *fby = node->kind == OP_FBY ? node : projection_start(e->plan, node);
    if (node->outer_count != loop->depth) continue;
    Value *start = fby ? emit_read(e, node_init(fby)) : build_zero(&e->b, node->results->value->type->element);
    map_put(&e->registers, node->results, start);
  }
}

// A projection takes what this iteration saw. Then all `fby` nodes advance at once, since one may feed another.
void registers_advance(PlanEmitter *e, const PlanLoop *loop, PlanNodeList carried) {
  Value **next = ARENA_NEW(e->arena, Value *, carried.count);
  for (int i = 0; i < carried.count; i++) {
    const PlanNode *node = carried.items[i];
    if (node->loop_count != loop->depth + 1) continue;
    if (node->kind == OP_FBY)
      next[i] = emit_read(e, node_value(node));
    else
      map_put(&e->registers, node->results, emit_read(e, &node->inputs[0]));
  }
  for (int i = 0; i < carried.count; i++)
    if (next[i]) map_put(&e->registers, carried.items[i]->results, next[i]);
}

bool type_has_zero(const Type *type) {
  return type_is_scalar(type) || type->kind == TYPE_VECTOR || (type->kind == TYPE_MEMREF && type->rank != UNRANKED);
}

static Mixed constant_or_zero(Builder *b, int64_t entry) {
  return entry == DYNAMIC ? mixed_dynamic(build_index(b, 0)) : mixed_constant(entry);
}

// The zero of a memref type: a view in which every dynamic size is 0.
static Value *build_empty_memref(Builder *b, const Type *type) {
  Value *base = build_alloc(b, OP_ALLOCA, type_memref(b->context, type->element, NULL, 0), NULL);
  Slice layout = {.rank = (int)type->rank, .offsets = {constant_or_zero(b, type->strides ? type->offset : 0)}};
  for (int dim = 0; dim < layout.rank; dim++) {
    layout.sizes[dim] = constant_or_zero(b, type->sizes[dim]);
    layout.strides[dim] = constant_or_zero(b, memref_stride(type, dim));
  }
  return build_reinterpretation(b, base, type, &layout);
}

Value *build_zero(Builder *b, const Type *type) {
  return type->kind == TYPE_MEMREF ? build_empty_memref(b, type) : build_constant(b, type, 0);
}
