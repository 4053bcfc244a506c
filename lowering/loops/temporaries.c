// Sizes and places arrays. A small static one goes on the stack, in its scope, where later passes can turn it into
// registers. Any other is allocated as far out as its sizes are known, with room for the largest of them, but never
// outside a loop whose threads would share it.
#include "lowering/loops/temporaries.h"

#include "sair/analysis/analysis.h"

enum {
  MAX_STACK_ARRAY_BYTES = 32 << 10,
  MAX_STACK_BYTES = 256 << 10, // In one function.
  // A tile has its full size, which keeps strides static, unless so much of it could go to waste in a short range.
  MAX_PADDED_OUTER_TILE = 4096,
  MAX_PADDED_INNER_TILE = 512,
};

Temporary *temporary_create(Emitter *e, const Type *element, Loop *scope, const Node *first, const Node *last) {
  Temporary array = {.element = element, .scope = scope, .first = first, .last = last, .stack_depth = scope->depth + 1};
  return ARENA_COPY(e->arena, Temporary, &array, 1);
}

void temporary_add_size(Emitter *e, Temporary *array, int64_t size) {
  VEC_PUSH(e->arena, &array->extents, (Extent){.size = size});
}

// The span of the whole range that `span` is a tile of.
static const Span *untiled(const Sweep *nest, const Span *span) {
  while (!span->range) {
    const Expr *coarse = span->tile;
    while (coarse->operand_count) coarse = coarse->operands[0];
    span = nest->levels.items[coarse->dim].span;
  }
  return span;
}

void temporary_add_level(Emitter *e, Temporary *array, const Sweep *nest, int depth) {
  const Span *span = nest->levels.items[depth].span, *whole = untiled(nest, span);
  Extent extent = {.size = span->max_count, .limit = span->max_count, .span = *whole, .sweep = {.node = array->first}};
  extent.span.step = span->step;
  int64_t longest_padded = array->extents.count ? MAX_PADDED_INNER_TILE : MAX_PADDED_OUTER_TILE;
  if (span->max_count > longest_padded) {
    const Type *range = whole->range->results[0].value->type;
    extent.size = range->kind == TYPE_STATIC_RANGE ? min_int(extent.size, ceil_div(range->bound, span->step)) : DYNAMIC;
  }
  if (extent.size == DYNAMIC) {
    for (int outer = 0; outer < depth; outer++) sweep_append(e, &extent.sweep, nest->levels.items[outer].span);
    sweep_need_span(&extent.sweep, whole);
    array->known_depth = (int)max_int(array->known_depth, extent.sweep.depth);
  }
  VEC_PUSH(e->arena, &array->extents, extent);
}

// A bound, a memref or a result of the program is read by ops that the plan does not list, so it stays to the end.
static const Node *last_user(const Plan *plan, const Buffer *buffer) {
  const Node *last = VEC_LAST(buffer->writes)->node;
  VEC_EACH (result, buffer->results) {
    VEC_EACH (read, (*result)->reads) {
      const Node *user = (*read)->user;
      if (user->kind == OP_FBY || node_is_projection(user)) continue;
      if (!node_computes(user)) return buffer->scope == plan->root ? plan->exit : buffer->scope->last;
      if (user->sequence > last->sequence) last = user;
    }
  }
  return last;
}

Temporary *temporary_of_buffer(Emitter *e, const Buffer *buffer) {
  if (buffer->external) return NULL;
  const Node *first = buffer->writes.items[0]->node;
  Temporary *array = temporary_create(e, buffer->element, buffer->scope, first, last_user(e->plan, buffer));
  array->name = buffer_title(e->context->arena, buffer);
  Sweep nest = sweep_create(e, first, buffer->scope->depth + 1);
  for (int dim = 0; dim < buffer->rank; dim++) {
    sweep_append(e, &nest, &buffer->extents[dim]);
    temporary_add_level(e, array, &nest, nest.levels.count - 1);
  }
  return array;
}

static const Type *temporary_type(Emitter *e, const Temporary *array) {
  int64_t *sizes = ARENA_NEW(e->arena, int64_t, array->extents.count);
  for (int dim = 0; dim < array->extents.count; dim++) sizes[dim] = array->extents.items[dim].size;
  return type_memref(e->context, array->element, sizes, array->extents.count);
}

static bool claim_stack(Emitter *e, const Temporary *array) {
  int64_t count = type_element_count(temporary_type(e, array));
  if (!type_is_scalar(array->element) || count == DYNAMIC || count > MAX_STACK_ARRAY_BYTES) return false;
  int64_t bytes = count * type_bytes(array->element);
  if (bytes > MAX_STACK_ARRAY_BYTES || e->stack_bytes + bytes > MAX_STACK_BYTES) return false;
  e->stack_bytes += bytes;
  return true;
}

static void give_each_lane_an_element(Emitter *e, Temporary *array) {
  if (!array->lane_loop) array->lane_loop = vector_loop_around(e, array->scope);
  if (!array->lane_loop) return;
  LoopState *state = loop_state(e, array->lane_loop);
  state->numbers_lanes = true;
  temporary_add_size(e, array, state->lanes);
}

void temporary_place(Emitter *e, Temporary *array) {
  give_each_lane_an_element(e, array);
  array->is_on_stack = claim_stack(e, array);
  int depth = array->is_on_stack ? array->stack_depth : array->known_depth;
  if (array->lane_loop) depth = (int)min_int(depth, array->lane_loop->depth);

  Agenda *agenda = agenda_at(e, array->first, depth);
  VEC_PUSH(e->arena, &agenda->before, (Task){.measured = array});
  const Loop *threaded = threaded_loop_around(e, array->scope);
  if (threaded && threaded->depth >= depth) {
    VEC_PUSH(e->arena, &loop_state(e, threaded)->thread_arrays, array);
    return;
  }
  VEC_PUSH(e->arena, &agenda->before, (Task){.allocated = array});
  Agenda *end = agenda_at(e, array->last, depth);
  VEC_PUSH(e->arena, &end->freed_after, array);
}

static Value *largest_count(Emitter *e, Extent *extent) {
  Builder *b = &e->b;
  Value *largest = sweep_begin(e, &extent->sweep, build_index(b, 0));
  Axis axis = span_axis(e, &extent->span);
  Value *count = axis_count(b, &axis);
  largest = value_equals(largest, 0) ? count : build_binary(b, OP_MAXUI, largest, count);
  largest = sweep_end(e, &extent->sweep, largest);
  return extent->limit == DYNAMIC ? largest : build_binary_int(b, OP_MINSI, largest, extent->limit);
}

void temporary_measure(Emitter *e, Temporary *array) {
  e->b.loc = array->first->op->loc;
  VEC_EACH (extent, array->extents)
    if (extent->size == DYNAMIC) extent->value = largest_count(e, extent);
}

void temporary_allocate(Emitter *e, Temporary *array) {
  e->b.loc = array->first->op->loc;
  ValueList sizes = {0};
  VEC_EACH (extent, array->extents)
    if (extent->size == DYNAMIC) VEC_PUSH(e->arena, &sizes, extent->value);
  array->memref = build_alloc(&e->b, array->is_on_stack ? OP_ALLOCA : OP_ALLOC, temporary_type(e, array), sizes.items);
  array->memref->name = array->name;
}

void temporary_free(Emitter *e, const Temporary *array) {
  if (!array->is_on_stack) build_simple(&e->b, OP_DEALLOC, &array->memref, 1, NULL);
}
