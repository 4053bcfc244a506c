// Default storage is hopeful: it updates in place, and computes straight into outputs. Where the verifier then finds
// that a value would be overwritten, this adds the cheapest copies that have not been tried yet.
#include "lowering/defaults/completion.h"
#include "sair/analysis/analysis.h"

static bool is_output(const Buffer *buffer) { return buffer->external && buffer->external->kind == OP_TO_MEMREF; }

// Outputs take effect on exit anyway, so writing them last is always right.
static bool delay_outputs(Completion *c, const Memory *memory, const Map *named) {
  bool is_new = false;
  VEC_EACH (buffer, memory->buffers) {
    if (!is_output(*buffer) || map_get(named, (*buffer)->name)) continue;
    if (copy_role(c, node_value((*buffer)->external)->result) == COPY_ON_EXIT) continue;
    copy_on_exit(c, (*buffer)->external, COPY_ON_EXIT);
    is_new = true;
  }
  return is_new;
}

static bool save_input(Completion *c, const Buffer *buffer) {
  if (!buffer->external || is_output(buffer) || buffer->writes.count) return false;
  const Result *input = buffer->external->results;
  if (!input->reads.count || map_get_int(&c->roles, input->reads.items[0]->user->op) == COPY_ON_ENTRY) return false;
  copy_on_entry(c, buffer->external);
  return true;
}

static bool separate_init(Completion *c, const Node *fby) {
  if (copy_role(c, node_init(fby)->result) == COPY_OF_INIT) return false;
  copy_init(c, fby);
  return true;
}

// A reduction is read by its own step alone, so it can always take that step in place.
static bool separate_value(Completion *c, const Node *fby) {
  if (fby->op->kind != OP_FBY || fby->reduction || !fby->results[0].reads.count) return false;
  if (node_value(fby)->is_cut && copy_role(c, node_value(fby)->result) == COPY_WRITE_BACK) return false;
  copy_carried_value(c, fby, true);
  return true;
}

// The readers take what they need at the start of an iteration, before any write-back.
static bool separate_readers(Completion *c, const Node *fby) {
  const Result *result = fby->results;
  if (fby->op->kind != OP_FBY || fby->reduction || !result->reads.count || map_get(&c->roles, fby->op)) return false;
  map_put_int(&c->roles, fby->op, COPY_FOR_READERS);
  Value *copy = copy_at_home(c, result, COPY_FOR_READERS);
  VEC_EACH (read, result->reads) replace_source(c, *read, copy);
  return true;
}

static bool for_each_fby(Completion *c, const Buffer *buffer, bool (*separate)(Completion *, const Node *)) {
  bool is_new = false;
  VEC_EACH (result, buffer->results)
    if ((*result)->node->kind == OP_FBY) is_new |= separate(c, (*result)->node);
  return is_new;
}

static bool repair(Completion *c, const Buffer *buffer, const Map *named) {
  const Memory *memory = buffer->memory;
  if (memory->buffers.count > 1 && (delay_outputs(c, memory, named) || save_input(c, buffer))) return true;
  return for_each_fby(c, buffer, separate_init) || for_each_fby(c, buffer, separate_value) ||
         for_each_fby(c, buffer, separate_readers) || delay_outputs(c, memory, named);
}

static bool separate_from_bodies(Completion *c, const Buffer *buffer, const Map *named) {
  return is_output(buffer) ? delay_outputs(c, buffer->memory, named) : save_input(c, buffer);
}

bool repair_updates(Completion *c) {
  Diagnostics *diags = c->context->diags;
  Map named = named_buffers(c->plan), repaired = {.arena = c->arena};
  TouchList touches = touches_of_plan(c->plan);
  VEC_EACH (buffer, c->plan->buffers) {
    int diagnostic_count = diags->count;
    if (map_get(&repaired, (*buffer)->memory)) continue;
    bool keeps_values = check_updates(c->plan, *buffer);
    if (keeps_values && (c->is_stale || check_boundary(c->plan, *buffer, touches))) continue;
    if (!(keeps_values ? separate_from_bodies : repair)(c, *buffer, &named)) return false;
    map_put(&repaired, (*buffer)->memory, *buffer);
    if (!c->has_failed) diags->count = diagnostic_count;
  }
  return true;
}

bool repair_sizes(Completion *c) {
  const Plan *plan = c->plan;
  NodeList *late = ARENA_NEW(c->arena, NodeList, plan->loops.count);
  VEC_EACH (entry, plan->buffers) {
    const Buffer *buffer = *entry;
    const Node *writer = buffer->external ? NULL : buffer->writes.items[0]->node;
    for (int dim = 0; writer && buffer->scope->depth + 1 < writer->loop_count && dim < buffer->rank; dim++)
      if (!extent_is_known(plan, buffer, dim))
        VEC_PUSH(c->arena, &late[writer->loops[buffer->scope->depth + 1]->id], buffer->extents[dim].range);
  }
  VEC_EACH (loop, plan->loops) {
    if (!late[(*loop)->id].count || recompute_bounds_before(c, *loop, &late[(*loop)->id])) continue;
    return check_storage(plan);
  }
  return true;
}

static void keep_bound(Completion *c, const Node *reader, const Read *bound) {
  const Result *result = bound->result;
  bool is_redirected = op_operand(bound->user->op, bound->operand) != result->value;
  if (is_redirected || copy_role(c, result) == COPY_OF_BOUND || bound_is_readable(c->plan, reader, result)) return;
  redirect_read(c, bound, copy_at_home(c, result, COPY_OF_BOUND), bound->mapping);
}

void keep_bounds(Completion *c) {
  VEC_EACH (node, c->plan->sequence) {
    FOR_EACH_VALUE_READ (read, *node) {
      for (int dim = 0; dim < read->mapping->count; dim++) {
        if (!read_may_overrun(read, dim)) continue;
        const Node *range = node_range(read_producer(read), dim);
        for (const Read *bound = range->inputs; bound < range->bounds; bound++) keep_bound(c, *node, bound);
      }
    }
  }
}
