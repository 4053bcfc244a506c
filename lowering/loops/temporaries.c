// Sizes and places the arrays that the emitted code allocates. A small static array goes on the stack, in its scope,
// where later passes can turn it into registers. Any other is allocated as far out as its sizes are known, with room
// for the largest of them, but never outside a loop whose threads would share it. A sub-nest measures a size that
// varies:
//   for i { T = alloc(len[i]); … }   →   %most = for i { max(%most, len[i]) };  T = alloc(%most);  for i { … }
#include "lowering/loops/emitter.h"

SubNest subnest_create(PlanEmitter *e, const PlanNode *node, int loop_count) {
  SubNest subnest = {.node = node};
  for (int depth = 0; depth < loop_count; depth++) subnest_append(e, &subnest, &node->loops[depth]->span);
  return subnest;
}

void subnest_append(PlanEmitter *e, SubNest *subnest, const Span *span) {
  VEC_PUSH(e->arena, &subnest->levels, (SubNestLevel){.span = span});
}

static void need_expr(SubNest *subnest, const Expr *expr) {
  if (expr->kind == EXPR_DIM) subnest_need_level(subnest, expr->dim);
  for (int i = 0; i < expr->operand_count; i++) need_expr(subnest, expr->operands[i]);
}

void subnest_need_level(SubNest *subnest, int depth) {
  SubNestLevel *level = &subnest->levels.items[depth];
  if (level->is_needed) return;
  level->is_needed = true;
  subnest_need_span(subnest, level->span);
}

void subnest_need_mapping(SubNest *subnest, const Mapping *over_loops) {
  for (int i = 0; i < over_loops->count; i++) need_expr(subnest, over_loops->exprs[i]);
}

void subnest_need_span(SubNest *subnest, const Span *span) {
  if (!span->range) {
    need_expr(subnest, span->tile);
    return;
  }
  subnest_need_mapping(subnest, span->point);
  for (int i = 0; i < span->range->input_count; i++) subnest_need_result(subnest, span->range->inputs[i].result);
}

void subnest_need_result(SubNest *subnest, const PlanResult *result) {
  const PlanNode *producer = result->node;
  int shared = common_loop_count(subnest->node, producer);
  if (shared > subnest->depth) subnest->depth = shared;
  subnest->is_late |= producer->sequence >= 0 || (producer->kind != OP_FROM_SCALAR && producer->kind != OP_FROM_MEMREF);
}

Op *build_counted_loop(Builder *b, Value *count, int64_t step, Value *const *inits, int init_count) {
  Value *zero = build_index(b, 0);
  return build_for_begin(b, zero, count, build_index(b, step), inits, init_count);
}

void mark_loop(Context *context, Op *loop, int64_t unroll, int64_t vectorize) {
  if (unroll > 1) op_set_attr(context, loop, MARK_UNROLL, attr_i64(context, unroll));
  if (vectorize > 1) op_set_attr(context, loop, MARK_VECTORIZE, attr_i64(context, vectorize));
}

Value *subnest_begin(PlanEmitter *e, SubNest *subnest, Value *carried) {
  for (int depth = e->depth; depth < subnest->levels.count; depth++) {
    SubNestLevel *level = &subnest->levels.items[depth];
    if (!level->is_needed) continue;
    LoopAxis axis = span_axis(e, level->span);
    level->loop = build_counted_loop(&e->b, axis_count(&e->b, &axis), 1, &carried, carried != NULL);
    mark_loop(e->context, level->loop, level->unroll, level->vectorize);
    e->axes[depth] = axis_at(&e->b, axis, for_index(level->loop));
    if (carried) carried = for_carried(level->loop, 0);
  }
  return carried;
}

Value *subnest_end(PlanEmitter *e, SubNest *subnest, Value *carried) {
  for (int depth = subnest->levels.count - 1; depth >= e->depth; depth--) {
    const SubNestLevel *level = &subnest->levels.items[depth];
    if (!level->is_needed) continue;
    build_for_end(&e->b, level->loop, &carried);
    if (carried) carried = op_result(level->loop, 0);
  }
  return carried;
}

Agenda *agenda_at(PlanEmitter *e, const PlanNode *node, int depth) {
  const void *statement = depth < node->loop_count ? (const void *)node->loops[depth] : node;
  if (!map_get(&e->agendas, statement)) map_put(&e->agendas, statement, ARENA_NEW(e->arena, Agenda, 1));
  return map_get(&e->agendas, statement);
}

// Arrays

enum {
  MAX_STACK_ARRAY_BYTES = 32 << 10,
  MAX_STACK_BYTES = 256 << 10, // In one function.
  // A tile has its full size, which keeps strides static, unless so much of it could go to waste in a short range.
  MAX_PADDED_OUTER_TILE = 4096,
  MAX_PADDED_INNER_TILE = 512,
};

TemporaryArray *temporary_create(PlanEmitter *e, const Type *element, PlanLoop *scope, const PlanNode *first,
                                 const PlanNode *last) {
  TemporaryArray array = {
      .element = element, .scope = scope, .first = first, .last = last, .stack_depth = scope->depth + 1};
  return ARENA_COPY(e->arena, TemporaryArray, &array, 1);
}

void temporary_add_size(PlanEmitter *e, TemporaryArray *array, int64_t size) {
  VEC_PUSH(e->arena, &array->extents, (TemporaryDim){.size = size});
}

// The span of the whole range that `span` is a tile of.
static const Span *untiled(const SubNest *nest, const Span *span) {
  while (!span->range) {
    const Expr *coarse = span->tile;
    while (coarse->operand_count) coarse = coarse->operands[0];
    span = nest->levels.items[coarse->dim].span;
  }
  return span;
}

void temporary_add_level(PlanEmitter *e, TemporaryArray *array, const SubNest *nest, int depth) {
  const Span *span = nest->levels.items[depth].span, *whole = untiled(nest, span);
  TemporaryDim extent = {
      .size = span->max_count, .limit = span->max_count, .span = *whole, .subnest = {.node = array->first}};
  extent.span.step = span->step;
  int64_t longest_padded = array->extents.count ? MAX_PADDED_INNER_TILE : MAX_PADDED_OUTER_TILE;
  if (span->max_count > longest_padded) {
    const Type *range = whole->range->results[0].value->type;
    extent.size = range->kind == TYPE_STATIC_RANGE ? min_int(extent.size, ceil_div(range->bound, span->step)) : DYNAMIC;
  }
  if (extent.size == DYNAMIC) {
    for (int outer = 0; outer < depth; outer++) subnest_append(e, &extent.subnest, nest->levels.items[outer].span);
    subnest_need_span(&extent.subnest, whole);
    array->known_depth = (int)max_int(array->known_depth, extent.subnest.depth);
  }
  VEC_PUSH(e->arena, &array->extents, extent);
}

// The node after which `buffer` can be freed. A bound, a memref or a result of the program is read by ops that the plan
// does not list, so it stays to the end of its scope.
static const PlanNode *last_user(const Plan *plan, const Buffer *buffer) {
  const PlanNode *last = VEC_LAST(buffer->writes)->node;
  VEC_EACH (result, buffer->results) {
    VEC_EACH (read, (*result)->reads) {
      const PlanNode *user = (*read)->user;
      if (user->kind == OP_FBY || node_is_projection(user)) continue;
      if (!node_computes(user)) return buffer->scope == plan->root ? plan->exit : buffer->scope->last;
      if (user->sequence > last->sequence) last = user;
    }
  }
  return last;
}

TemporaryArray *temporary_of_buffer(PlanEmitter *e, const Buffer *buffer) {
  if (buffer->external) return NULL;
  const PlanNode *first = buffer->writes.items[0]->node;
  TemporaryArray *array = temporary_create(e, buffer->element, buffer->scope, first, last_user(e->plan, buffer));
  array->name = buffer_user_name(e->context->arena, buffer);
  SubNest nest = subnest_create(e, first, buffer->scope->depth + 1);
  for (int dim = 0; dim < buffer->rank; dim++) {
    subnest_append(e, &nest, &buffer->extents[dim]);
    temporary_add_level(e, array, &nest, nest.levels.count - 1);
  }
  return array;
}

static const Type *temporary_type(PlanEmitter *e, const TemporaryArray *array) {
  int64_t *sizes = ARENA_NEW(e->arena, int64_t, array->extents.count);
  for (int dim = 0; dim < array->extents.count; dim++) sizes[dim] = array->extents.items[dim].size;
  return type_memref(e->context, array->element, sizes, array->extents.count);
}

// Reserves room on the stack for `array`, if it is small and the function has enough left.
static bool claim_stack(PlanEmitter *e, const TemporaryArray *array) {
  int64_t count = type_element_count(temporary_type(e, array));
  if (!type_is_scalar(array->element) || count == DYNAMIC || count > MAX_STACK_ARRAY_BYTES) return false;
  int64_t bytes = count * type_bytes(array->element);
  if (bytes > MAX_STACK_ARRAY_BYTES || e->stack_bytes + bytes > MAX_STACK_BYTES) return false;
  e->stack_bytes += bytes;
  return true;
}

static void give_each_lane_an_element(PlanEmitter *e, TemporaryArray *array) {
  if (!array->lane_loop) array->lane_loop = vector_loop_around(e, array->scope);
  if (!array->lane_loop) return;
  LoopState *state = loop_state(e, array->lane_loop);
  state->has_lane_arrays = true;
  temporary_add_size(e, array, state->lanes);
}

void temporary_place(PlanEmitter *e, TemporaryArray *array) {
  give_each_lane_an_element(e, array);
  array->is_on_stack = claim_stack(e, array);
  int depth = array->is_on_stack ? array->stack_depth : array->known_depth;
  if (array->lane_loop) depth = (int)min_int(depth, array->lane_loop->depth);

  Agenda *agenda = agenda_at(e, array->first, depth);
  VEC_PUSH(e->arena, &agenda->before, (AgendaItem){.measured = array});
  const PlanLoop *threaded = threaded_loop_around(e, array->scope);
  if (threaded && threaded->depth >= depth) {
    VEC_PUSH(e->arena, &loop_state(e, threaded)->thread_arrays, array);
    return;
  }
  VEC_PUSH(e->arena, &agenda->before, (AgendaItem){.allocated = array});
  Agenda *end = agenda_at(e, array->last, depth);
  VEC_PUSH(e->arena, &end->freed_after, array);
}

static Value *largest_count(PlanEmitter *e, TemporaryDim *extent) {
  Builder *b = &e->b;
  Value *largest = subnest_begin(e, &extent->subnest, build_index(b, 0));
  LoopAxis axis = span_axis(e, &extent->span);
  Value *count = axis_count(b, &axis);
  largest = value_equals(largest, 0) ? count : build_binary(b, OP_MAXUI, largest, count);
  largest = subnest_end(e, &extent->subnest, largest);
  return extent->limit == DYNAMIC ? largest : build_binary_int(b, OP_MINSI, largest, extent->limit);
}

void temporary_measure(PlanEmitter *e, TemporaryArray *array) {
  e->b.loc = array->first->op->loc;
  VEC_EACH (extent, array->extents)
    if (extent->size == DYNAMIC) extent->value = largest_count(e, extent);
}

void temporary_allocate(PlanEmitter *e, TemporaryArray *array) {
  e->b.loc = array->first->op->loc;
  ValueList sizes = {0};
  VEC_EACH (extent, array->extents)
    if (extent->size == DYNAMIC) VEC_PUSH(e->arena, &sizes, extent->value);
  array->memref = build_alloc(&e->b, array->is_on_stack ? OP_ALLOCA : OP_ALLOC, temporary_type(e, array), sizes.items);
  array->memref->name = array->name;
}

void temporary_free(PlanEmitter *e, const TemporaryArray *array) {
  if (!array->is_on_stack) build_simple(&e->b, OP_DEALLOC, &array->memref, 1, NULL);
}
