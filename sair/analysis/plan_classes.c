// `unique-buffer-name` and `shared-storage`. An `fby` and a projection move no data, so they form a class with their
// operands, and a class has one storage. Each decision is spread through its class, both ways, until nothing changes:
//   %acc = fby %init then %next(d0, d1)        a layout (d0) on %next is also that of %acc, %init and %sum
//   %sum = proj_last %next(d0, d1)
#include "sair/analysis/layouts.h"
#include "sair/analysis/stages.h"
#include "sair/support/support.h"

typedef struct {
  MemorySpace space;
  Buffer *buffer;
  const Mapping *layout;
} Storage;

typedef struct {
  Plan *plan;
  Map buffers;           // By name.
  Map named;             // The buffers that a `storage` entry names.
  const int *classes;    // By result.
  const Node **deciders; // By class: the first node to give it a storage.
  bool *has_entry;       // By class.
  ResultList changed;
} Spreader;

static Buffer *add_buffer(Spreader *spreader, const char *name) {
  Plan *plan = spreader->plan;
  Buffer *buffer = ARENA_NEW(plan->arena, Buffer, 1);
  *buffer = (Buffer){.name = name, .id = plan->buffers.count, .rank = UNRANKED};
  VEC_PUSH(plan->arena, &plan->buffers, buffer);
  map_put(&spreader->buffers, name, buffer);
  return buffer;
}

static const char *external_name(const Op *op) { return op_attr(op, "buffer_name")->string; }

// In text order, which is that in which they take effect.
static bool add_external_buffers(Spreader *spreader) {
  Plan *plan = spreader->plan;
  Map nodes = {.arena = plan->arena};
  VEC_EACH (node, plan->nodes)
    if (node_is_external(*node) && (*node)->instance == 0) map_put(&nodes, (*node)->op, *node);
  FOR_EACH_OP (op, op_body(plan->program)) {
    Node *node = map_get(&nodes, op);
    if (!node) continue;
    const Buffer *other = map_get(&spreader->buffers, external_name(op));
    if (other) {
      NODE_ERROR(plan, node, "the buffer name \"%s\" is already taken", other->name);
      return NODE_NOTE(plan, other->external, "it names this memref");
    }
    add_buffer(spreader, external_name(op))->external = node;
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

static Storage storage_of(const Result *result) { return (Storage){result->space, result->buffer, result->layout}; }

static bool merge(Spreader *spreader, Result *result, Storage storage) {
  if (result->space != SPACE_UNDECIDED && result->buffer != storage.buffer) return false;
  const Mapping *layout = result->layout ? result->layout : storage.layout;
  if (result->layout && storage.layout) {
    layout = mapping_unify(spreader->plan->context, result->layout, storage.layout);
    if (!layout) return false;
  }
  if (result->space == storage.space && result->layout == layout) return true;
  result->space = storage.space;
  result->buffer = storage.buffer;
  result->layout = layout;
  VEC_PUSH(spreader->plan->arena, &spreader->changed, result);
  return true;
}

static bool spread_from(Spreader *spreader, const Result *result) {
  const Node *node = result->node;
  Storage storage = storage_of(result);
  for (int i = 0; node_is_carried(node) && i < node->input_count; i++) {
    if (result->layout) storage.layout = layout_for_producer(spreader->plan, &node->inputs[i], result->layout);
    if (!merge(spreader, node->inputs[i].result, storage)) return false;
  }
  VEC_EACH (read, result->reads) {
    if (!read_shares_storage(*read)) continue;
    if (result->layout) storage.layout = layout_for_user(spreader->plan, *read, result->layout);
    if (!merge(spreader, (*read)->user->results, storage)) return false;
  }
  return true;
}

static const char *place_name(const Plan *plan, const Buffer *buffer) {
  return buffer ? arena_printf(plan->arena, "\"%s\"", buffer->name) : "a register";
}

static bool report_conflict(const Spreader *spreader, const Result *result, const Buffer *wanted, const Node *decider) {
  const Plan *plan = spreader->plan;
  const Node *other = spreader->deciders[spreader->classes[result->id]];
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

static bool decide(Spreader *spreader, Result *result, Storage storage, const Node *decider) {
  const Node **first = &spreader->deciders[spreader->classes[result->id]];
  if (!*first) *first = decider;
  bool agrees = merge(spreader, result, storage);
  while (agrees && spreader->changed.count) agrees = spread_from(spreader, VEC_POP(&spreader->changed));
  return agrees || report_conflict(spreader, result, storage.buffer, decider);
}

static Storage register_storage(const Plan *plan, const Node *node) {
  return (Storage){SPACE_REGISTER, NULL, mapping_make(plan->context, node->rank + node->loop_count, NULL, 0)};
}

static bool apply_entry(Spreader *spreader, Result *result, const StorageDecision *entry) {
  if (entry->space == SPACE_UNDECIDED) return true;
  spreader->has_entry[spreader->classes[result->id]] = true;
  Storage storage = register_storage(spreader->plan, result->node);
  if (entry->space == SPACE_MEMORY) {
    Buffer *buffer = map_get(&spreader->buffers, entry->name);
    storage = (Storage){SPACE_MEMORY, buffer ? buffer : add_buffer(spreader, entry->name), NULL};
    if (entry->layout) storage.layout = layout_read(spreader->plan, result->node, entry->layout);
    map_put(&spreader->named, storage.buffer, storage.buffer);
  }
  return decide(spreader, result, storage, result->node);
}

static bool apply_pin(Spreader *spreader, const Node *node, Pins pins) {
  const Plan *plan = spreader->plan;
  Result *result = node->kind == OP_TO_MEMREF ? node_value(node)->result : node->results;
  Storage storage = register_storage(plan, node);
  if (node_is_external(node)) {
    storage =
        (Storage){SPACE_MEMORY, map_get(&spreader->buffers, external_name(node->op)), layout_of_memref(plan, node)};
    if (node->kind == OP_TO_MEMREF) storage.layout = layout_for_producer(plan, node_value(node), storage.layout);
  }
  bool is_named = storage.buffer && map_get(&spreader->named, storage.buffer);
  if (pins == PINS_IF_NAMED && !is_named && !spreader->has_entry[spreader->classes[result->id]]) return true;
  return decide(spreader, result, storage, node);
}

static void forget_storage(Plan *plan) {
  plan->buffers.count = plan->root->buffers.count = 0;
  VEC_EACH (loop, plan->loops) (*loop)->buffers.count = 0;
  VEC_EACH (node, plan->nodes) {
    for (Result *result = (*node)->results; result < (*node)->results + (*node)->result_count; result++) {
      result->space = SPACE_UNDECIDED;
      result->buffer = NULL;
      result->layout = NULL;
    }
  }
}

bool plan_classes(Plan *plan, Pins pins) {
  forget_storage(plan);
  Spreader spreader = {.plan = plan,
                       .buffers = {.arena = plan->arena},
                       .named = {.arena = plan->arena},
                       .classes = find_classes(plan),
                       .deciders = ARENA_NEW(plan->arena, const Node *, plan->result_count),
                       .has_entry = ARENA_NEW(plan->arena, bool, plan->result_count)};
  if (!add_external_buffers(&spreader)) return false;
  VEC_EACH (node, plan->sequence)
    for (int i = 0; i < (*node)->decisions.storage_count; i++)
      if (!apply_entry(&spreader, &(*node)->results[i], &(*node)->decisions.storage[i])) return false;
  VEC_EACH (node, plan->nodes)
    if (((*node)->kind == OP_FROM_SCALAR || node_is_external(*node)) && !apply_pin(&spreader, *node, pins))
      return false;
  return true;
}
