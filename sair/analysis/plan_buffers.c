// `same-buffer-shape` and `extent-dependences`. A buffer lives in the innermost loop that is around all its uses and
// that no layout indexes. Its dimensions are then like further loops inside that one, so each writer's layout gives
// them a range in the same way as a loop nest does, and the writers must agree.
#include "sair/analysis/aliasing.h"
#include "sair/analysis/layouts.h"
#include "sair/analysis/nests.h"
#include "sair/analysis/stages.h"
#include "sair/ir/ir.h"

// Whoever first used the buffer.
static const Node *first_user(const Buffer *buffer) {
  return buffer->external ? buffer->external : buffer->results.items[0]->node;
}

static bool add_result(const Plan *plan, Result *result) {
  Buffer *buffer = result->buffer;
  const Type *element = result->value->type->element;
  VEC_PUSH(plan->arena, &buffer->results, result);
  if (node_computes(result->node)) {
    VEC_PUSH(plan->arena, &buffer->writes, result);
    VEC_PUSH(plan->arena, &buffer->memory->writes, result);
  }
  if (!buffer->element) buffer->element = element;
  if (buffer->rank == UNRANKED && result->layout) buffer->rank = result->layout->count;
  if (buffer->element != element) {
    NODE_ERROR(plan, result->node, "%s has elements of type %s, but \"%s\" holds %s", result_name(plan, result),
               type_spelling(plan->context, element), buffer->name, type_spelling(plan->context, buffer->element));
  } else if (result->layout && result->layout->count != buffer->rank) {
    NODE_ERROR(plan, result->node, "the layout of %s has %d dimensions, but \"%s\" has %d", result_name(plan, result),
               result->layout->count, buffer->name, buffer->rank);
  } else {
    return true;
  }
  return NODE_NOTE(plan, first_user(buffer), "the buffer is first used here");
}

// Gives the external buffers their types, and one `Memory` to those that may overlap.
static void group_buffers(const Plan *plan) {
  bool all_may_overlap = false;
  VEC_EACH (buffer, plan->buffers)
    if ((*buffer)->external) all_may_overlap |= !result_origin((*buffer)->external->inputs[0].result);
  Map memories = {.arena = plan->arena};
  VEC_EACH (entry, plan->buffers) {
    Buffer *buffer = *entry;
    const void *origin = buffer;
    if (buffer->external) {
      const Result *memref = buffer->external->inputs[0].result;
      origin = all_may_overlap ? plan : result_origin(memref);
      buffer->element = memref->value->type->element->element;
      buffer->rank = buffer->external->rank - buffer->external->parallel_rank;
    }
    buffer->memory = map_get(&memories, origin);
    if (!buffer->memory) buffer->memory = ARENA_NEW(plan->arena, Memory, 1);
    map_put(&memories, origin, buffer->memory);
    VEC_PUSH(plan->arena, &buffer->memory->buffers, buffer);
  }
}

static Loop *loop_around(const Plan *plan, const Node *node, int count) {
  return count ? node->loops[count - 1] : plan->root;
}

// Narrows `*scope`, which is null at first, to the first `count` loops of `node`.
static void keep_around(const Plan *plan, Loop **scope, const Node *node, int count) {
  if (!node->has_loops && node->kind != OP_EXIT) return;
  if (!*scope) *scope = loop_around(plan, node, count);
  while ((*scope)->depth >= count || !node_is_in(node, *scope)) *scope = (*scope)->parent;
}

static Loop *find_scope(const Plan *plan, const Buffer *buffer) {
  if (buffer->external) return loop_around(plan, buffer->external, buffer->external->loop_count);
  Loop *scope = NULL;
  VEC_EACH (result, buffer->results) {
    const Node *node = (*result)->node;
    uint64_t indexed = (*result)->layout ? mapping_dims(layout_over_loops(plan, node, (*result)->layout)) : 0;
    int count = 0;
    while (count < node->outer_count && !(indexed >> count & 1)) count++;
    keep_around(plan, &scope, node, count);
    VEC_EACH (read, (*result)->reads)
      if (read_needs_value(*read)) keep_around(plan, &scope, (*read)->user, (*read)->user->loop_count);
  }
  return scope ? scope : plan->root;
}

// `nest` maps what `sources` are the ranges of to the loops of the scope, and then to the buffer's dimensions.
static bool settle_extents(const Plan *plan, Buffer *buffer, const Node *node, const Span *sources,
                           const Mapping *nest) {
  int outside = buffer->scope->depth + 1;
  SpanFrame frame = {plan->context, sources, mapping_invert(plan->context, nest), buffer->extents - outside, outside};
  if (!frame.rename) return NODE_ERROR(plan, node, "the layout in \"%s\" uses a loop twice", buffer->name);
  for (int dim = 0; dim < buffer->rank; dim++, frame.depth++) {
    Span span, *extent = &buffer->extents[dim];
    if (span_of(&frame, nest->exprs[frame.depth], &span)) {
      if (buffer->external) continue; // It need not be allocated, and its rows may vary with a parallel dimension.
      return NODE_ERROR(plan, node, "dimension %d of \"%s\" has no extent: %s", dim, buffer->name,
                        "it depends on a loop that is neither around the buffer nor earlier in the layout");
    }
    if (!extent->step) *extent = span;
    if (!span.step || spans_equal(&span, extent) || !rule_applies(plan->context, RULE_SAME_BUFFER_SHAPE)) continue;
    NODE_ERROR(plan, node, "dimension %d of \"%s\" runs over %s here, but over %s elsewhere", dim, buffer->name,
               span_spelling(plan, &span), span_spelling(plan, extent));
    return NODE_NOTE(plan, first_user(buffer), "the buffer is first used here");
  }
  return true;
}

static bool settle_by_write(const Plan *plan, Buffer *buffer, Result *write) {
  const Node *node = write->node;
  if (!node_is_in(node, buffer->scope)) {
    NODE_ERROR(plan, node, "\"%s\" is written outside loop \"%s\", which makes its memref", buffer->name,
               buffer->scope->name);
    return NODE_NOTE(plan, buffer->external, "the buffer is named here");
  }
  const Mapping *outside = mapping_identity(plan->context, node->loop_count, buffer->scope->depth + 1);
  const Span *sources = loop_spans(plan, loop_around(plan, node, node->loop_count), 0);
  return settle_extents(plan, buffer, node, sources,
                        nest_append(plan->context, outside, write_access(plan, write).index));
}

static bool settle_by_memref(const Plan *plan, Buffer *buffer) {
  const Node *node = buffer->external;
  const Mapping *nest = nest_append(plan->context, node->iters, layout_of_memref(plan, node));
  return settle_extents(plan, buffer, node, domain_spans(plan, node), nest);
}

static bool find_extents(const Plan *plan, Buffer *buffer) {
  if (buffer->rank == UNRANKED) return true;
  buffer->extents = loop_spans(plan, buffer->scope, buffer->rank) + buffer->scope->depth + 1;
  if (buffer->external && !settle_by_memref(plan, buffer)) return false;
  bool is_decided = !buffer->external;
  VEC_EACH (write, buffer->writes) {
    if (!(*write)->layout || !(*write)->node->has_loops)
      is_decided = false;
    else if (!settle_by_write(plan, buffer, *write))
      return false;
  }
  for (int dim = 0; is_decided && dim < buffer->rank; dim++)
    if (!buffer->extents[dim].step)
      return NODE_ERROR(plan, first_user(buffer), "dimension %d of \"%s\" is 'none' in every layout", dim,
                        buffer->name);
  return true;
}

bool plan_buffers(Plan *plan) {
  group_buffers(plan);
  VEC_EACH (node, plan->nodes)
    for (int i = 0; i < (*node)->result_count; i++)
      if ((*node)->results[i].buffer && !add_result(plan, &(*node)->results[i])) return false;
  VEC_EACH (entry, plan->buffers) {
    Buffer *buffer = *entry;
    buffer->scope = find_scope(plan, buffer);
    VEC_PUSH(plan->arena, &buffer->scope->buffers, buffer);
    if (!find_extents(plan, buffer)) return false;
  }
  return true;
}
