// Resolves storage decisions into buffers: which results live in each, in which loop it is allocated, and how large it
// is.
#include "sair/analysis/aliasing.h"
#include "sair/analysis/layouts.h"
#include "sair/analysis/legality.h"
#include "sair/analysis/nests.h"

// Storage classes, with the rules `unique-buffer-name` and `shared-storage`. An `fby` and a projection move no data, so
// they form a class with their operands, and a class has one storage. Each decision is propagated through its class,
// both ways, until nothing changes:
//   %acc = fby %init then %next(d0, d1)        a layout (d0) on %next is also that of %acc, %init and %sum
//   %sum = proj_last %next(d0, d1)

typedef struct {
  MemorySpace space;
  Buffer *buffer;
  const Mapping *layout;
} ClassStorage;

typedef struct {
  Plan *plan;
  Map buffers;               // By name.
  Map named;                 // The buffers that a `storage` entry names.
  const int *classes;        // By result.
  const PlanNode **deciders; // By class: the first node to give it a storage.
  bool *has_entry;           // By class.
  PlanResultList changed;
} StorageUnifier;

static Buffer *add_buffer(StorageUnifier *unifier, const char *name) {
  Plan *plan = unifier->plan;
  Buffer *buffer = ARENA_NEW(plan->arena, Buffer, 1);
  *buffer = (Buffer){.name = name, .id = plan->buffers.count, .rank = UNRANKED};
  VEC_PUSH(plan->arena, &plan->buffers, buffer);
  map_put(&unifier->buffers, name, buffer);
  return buffer;
}

static const char *external_name(const Op *op) { return op_attr(op, "buffer_name")->string; }

// Adds them in text order, which is the order in which they take effect.
static bool add_external_buffers(StorageUnifier *unifier) {
  Plan *plan = unifier->plan;
  Map nodes = {.arena = plan->arena};
  VEC_EACH (node, plan->nodes)
    if (node_is_external(*node) && (*node)->instance == 0) map_put(&nodes, (*node)->op, *node);
  FOR_EACH_OP (op, op_body(plan->program)) {
    PlanNode *node = map_get(&nodes, op);
    if (!node) continue;
    const Buffer *other = map_get(&unifier->buffers, external_name(op));
    if (other) {
      NODE_ERROR(plan, node, "the buffer name \"%s\" is already taken", other->name);
      return NODE_NOTE(plan, other->external, "it names this memref");
    }
    add_buffer(unifier, external_name(op))->external = node;
  }
  return true;
}

static const int *find_classes(const Plan *plan) {
  IntList *edges = ARENA_NEW(plan->arena, IntList, plan->result_count);
  VEC_EACH (node, plan->nodes) {
    for (int i = 0; node_is_carried(*node) && i < (*node)->input_count; i++) {
      VEC_PUSH(plan->arena, &edges[(*node)->results[0].id], (*node)->inputs[i].result->id);
      VEC_PUSH(plan->arena, &edges[(*node)->inputs[i].result->id], (*node)->results[0].id);
    }
  }
  return components_number(plan->arena, edges, plan->result_count);
}

static ClassStorage storage_of(const PlanResult *result) {
  return (ClassStorage){result->space, result->buffer, result->layout};
}

static bool merge_storage(StorageUnifier *unifier, PlanResult *result, ClassStorage storage) {
  if (result->space != SPACE_UNDECIDED && result->buffer != storage.buffer) return false;
  const Mapping *layout = result->layout ? result->layout : storage.layout;
  if (result->layout && storage.layout) {
    layout = mapping_unify(unifier->plan->context, result->layout, storage.layout);
    if (!layout) return false;
  }
  if (result->space == storage.space && result->layout == layout) return true;
  result->space = storage.space;
  result->buffer = storage.buffer;
  result->layout = layout;
  VEC_PUSH(unifier->plan->arena, &unifier->changed, result);
  return true;
}

static bool propagate_from(StorageUnifier *unifier, const PlanResult *result) {
  const PlanNode *node = result->node;
  ClassStorage storage = storage_of(result);
  for (int i = 0; node_is_carried(node) && i < node->input_count; i++) {
    if (result->layout) storage.layout = layout_for_producer(unifier->plan, &node->inputs[i], result->layout);
    if (!merge_storage(unifier, node->inputs[i].result, storage)) return false;
  }
  VEC_EACH (read, result->reads) {
    if (!read_shares_storage(*read)) continue;
    if (result->layout) storage.layout = layout_for_user(unifier->plan, *read, result->layout);
    if (!merge_storage(unifier, (*read)->user->results, storage)) return false;
  }
  return true;
}

static const char *place_name(const Plan *plan, const Buffer *buffer) {
  return buffer ? arena_printf(plan->arena, "\"%s\"", buffer->name) : "a register";
}

static bool report_conflict(const StorageUnifier *unifier, const PlanResult *result, const Buffer *wanted,
                            const PlanNode *decider) {
  const Plan *plan = unifier->plan;
  const PlanNode *other = unifier->deciders[unifier->classes[result->id]];
  const char *name = result_name(plan, result);
  if (result->buffer == wanted)
    NODE_ERROR(plan, result->node, "%s would need two different layouts in %s", name, place_name(plan, wanted));
  else
    NODE_ERROR(plan, result->node, "%s would have to be both in %s and in %s", name, place_name(plan, wanted),
               place_name(plan, result->buffer));
  if (decider->op != result->node->op) NODE_NOTE(plan, decider, "this op needs it in %s", place_name(plan, wanted));
  if (other->op != result->node->op) NODE_NOTE(plan, other, "it shares its storage with %s", node_name(plan, other));
  return false;
}

static bool decide_storage(StorageUnifier *unifier, PlanResult *result, ClassStorage storage, const PlanNode *decider) {
  const PlanNode **first = &unifier->deciders[unifier->classes[result->id]];
  if (!*first) *first = decider;
  bool agrees = merge_storage(unifier, result, storage);
  while (agrees && unifier->changed.count) agrees = propagate_from(unifier, VEC_POP(&unifier->changed));
  return agrees || report_conflict(unifier, result, storage.buffer, decider);
}

static ClassStorage register_storage(const Plan *plan, const PlanNode *node) {
  return (ClassStorage){SPACE_REGISTER, NULL, mapping_make(plan->context, node->rank + node->loop_count, NULL, 0)};
}

static bool apply_entry(StorageUnifier *unifier, PlanResult *result, const StorageDecision *entry) {
  if (entry->space == SPACE_UNDECIDED) return true;
  unifier->has_entry[unifier->classes[result->id]] = true;
  ClassStorage storage = register_storage(unifier->plan, result->node);
  if (entry->space == SPACE_MEMORY) {
    Buffer *buffer = map_get(&unifier->buffers, entry->name);
    storage = (ClassStorage){SPACE_MEMORY, buffer ? buffer : add_buffer(unifier, entry->name), NULL};
    if (entry->layout) storage.layout = layout_read(unifier->plan, result->node, entry->layout);
    map_put(&unifier->named, storage.buffer, storage.buffer);
  }
  return decide_storage(unifier, result, storage, result->node);
}

static bool apply_pin(StorageUnifier *unifier, const PlanNode *node, Pins pins) {
  const Plan *plan = unifier->plan;
  PlanResult *result = node->kind == OP_TO_MEMREF ? node_value(node)->result : node->results;
  ClassStorage storage = register_storage(plan, node);
  if (node_is_external(node)) {
    storage =
        (ClassStorage){SPACE_MEMORY, map_get(&unifier->buffers, external_name(node->op)), layout_of_memref(plan, node)};
    if (node->kind == OP_TO_MEMREF) storage.layout = layout_for_producer(plan, node_value(node), storage.layout);
  }
  bool is_named = storage.buffer && map_get(&unifier->named, storage.buffer);
  if (pins == PINS_IF_NAMED && !is_named && !unifier->has_entry[unifier->classes[result->id]]) return true;
  return decide_storage(unifier, result, storage, node);
}

static void forget_storage(Plan *plan) {
  plan->buffers.count = plan->root->buffers.count = 0;
  VEC_EACH (loop, plan->loops) (*loop)->buffers.count = 0;
  VEC_EACH (node, plan->nodes) {
    for (PlanResult *result = (*node)->results; result < (*node)->results + (*node)->result_count; result++) {
      result->space = SPACE_UNDECIDED;
      result->buffer = NULL;
      result->layout = NULL;
    }
  }
}

bool plan_classes(Plan *plan, Pins pins) {
  forget_storage(plan);
  StorageUnifier unifier = {.plan = plan,
                            .buffers = {.arena = plan->arena},
                            .named = {.arena = plan->arena},
                            .classes = find_classes(plan),
                            .deciders = ARENA_NEW(plan->arena, const PlanNode *, plan->result_count),
                            .has_entry = ARENA_NEW(plan->arena, bool, plan->result_count)};
  if (!add_external_buffers(&unifier)) return false;
  VEC_EACH (node, plan->sequence)
    for (int i = 0; i < (*node)->decisions.storage_count; i++)
      if (!apply_entry(&unifier, &(*node)->results[i], &(*node)->decisions.storage[i])) return false;
  VEC_EACH (node, plan->nodes)
    if (((*node)->kind == OP_FROM_SCALAR || node_is_external(*node)) && !apply_pin(&unifier, *node, pins)) return false;
  return true;
}

// Buffers, with the rules `same-buffer-shape` and `extent-dependences`. A buffer lives in the innermost loop that is
// around all its uses and that no layout indexes. Its dimensions are then like further loops inside that one, so each
// writer's layout gives them a range in the same way as a loop nest does, and the writers must agree.

// The node that first uses the buffer.
static const PlanNode *first_user(const Buffer *buffer) {
  return buffer->external ? buffer->external : buffer->results.items[0]->node;
}

static bool add_result(const Plan *plan, PlanResult *result) {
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

// Gives the external buffers their types, and one `OverlapGroup` to those that may overlap.
static void group_buffers(const Plan *plan) {
  bool all_may_overlap = false;
  VEC_EACH (buffer, plan->buffers)
    if ((*buffer)->external) all_may_overlap |= !result_origin((*buffer)->external->inputs[0].result);
  Map memories = {.arena = plan->arena};
  VEC_EACH (entry, plan->buffers) {
    Buffer *buffer = *entry;
    const void *origin = buffer;
    if (buffer->external) {
      const PlanResult *memref = buffer->external->inputs[0].result;
      origin = all_may_overlap ? plan : result_origin(memref);
      buffer->element = memref->value->type->element->element;
      buffer->rank = buffer->external->rank - buffer->external->parallel_rank;
    }
    buffer->memory = map_get(&memories, origin);
    if (!buffer->memory) buffer->memory = ARENA_NEW(plan->arena, OverlapGroup, 1);
    map_put(&memories, origin, buffer->memory);
    VEC_PUSH(plan->arena, &buffer->memory->buffers, buffer);
  }
}

static PlanLoop *loop_around(const Plan *plan, const PlanNode *node, int count) {
  return count ? node->loops[count - 1] : plan->root;
}

// Narrows `*scope`, which is null at first, to the first `count` loops of `node`.
static void keep_around(const Plan *plan, PlanLoop **scope, const PlanNode *node, int count) {
  if (!node->has_loops && node->kind != OP_EXIT) return;
  if (!*scope) *scope = loop_around(plan, node, count);
  while ((*scope)->depth >= count || !node_is_in(node, *scope)) *scope = (*scope)->parent;
}

static PlanLoop *find_scope(const Plan *plan, const Buffer *buffer) {
  if (buffer->external) return loop_around(plan, buffer->external, buffer->external->loop_count);
  PlanLoop *scope = NULL;
  VEC_EACH (result, buffer->results) {
    const PlanNode *node = (*result)->node;
    uint64_t indexed = (*result)->layout ? mapping_dims(layout_over_loops(plan, node, (*result)->layout)) : 0;
    int count = 0;
    while (count < node->outer_count && !(indexed >> count & 1)) count++;
    keep_around(plan, &scope, node, count);
    VEC_EACH (read, (*result)->reads)
      if (read_needs_value(*read)) keep_around(plan, &scope, (*read)->user, (*read)->user->loop_count);
  }
  return scope ? scope : plan->root;
}

// Gives the buffer the extents that one node's layout implies, or checks them against those that it has. `nest` maps
// some dimensions, whose ranges are `sources`, to the loops of the scope and then to the buffer's dimensions.
static bool settle_extents(const Plan *plan, Buffer *buffer, const PlanNode *node, const Span *sources,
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

static bool settle_by_write(const Plan *plan, Buffer *buffer, PlanResult *write) {
  const PlanNode *node = write->node;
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
  const PlanNode *node = buffer->external;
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
