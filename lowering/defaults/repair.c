// Default storage is hopeful: it updates in place, and computes straight into outputs. Where the verifier then finds
// that a value would be overwritten, this adds the cheapest copies that have not been tried yet.
#include "lowering/defaults/completion.h"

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

static bool separate_ends(Completion *c, const Node *fby) {
  bool shares_init = copy_role(c, node_init(fby)->result) != COPY_OF_INIT;
  bool shares_value = fby->op->kind == OP_FBY && fby->results[0].reads.count &&
                      copy_role(c, node_value(fby)->result) != COPY_WRITE_BACK;
  if (shares_init) copy_init(c, fby);
  if (shares_value) copy_carried_value(c, fby, true);
  return shares_init || shares_value;
}

// The readers take what they need at the start of an iteration, before any write-back.
static bool separate_readers(Completion *c, const Node *fby) {
  const Result *result = fby->results;
  if (fby->op->kind != OP_FBY || !result->reads.count || map_get(&c->roles, fby->op)) return false;
  map_put_int(&c->roles, fby->op, COPY_FOR_READERS);
  Value *copy = copy_at_home(c, result, COPY_FOR_READERS);
  VEC_EACH (read, result->reads)
    if ((*read)->operand >= 0) redirect(c, *read, copy, (*read)->mapping);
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
  return for_each_fby(c, buffer, separate_ends) || for_each_fby(c, buffer, separate_readers) ||
         delay_outputs(c, memory, named);
}

bool repair_updates(Completion *c) {
  Diagnostics *diags = c->context->diags;
  Map named = named_buffers(c->plan), repaired = {.arena = c->arena};
  VEC_EACH (buffer, c->plan->buffers) {
    int diagnostic_count = diags->count;
    if (map_get(&repaired, (*buffer)->memory) || check_updates(c->plan, *buffer)) continue;
    if (!repair(c, *buffer, &named)) return false;
    map_put(&repaired, (*buffer)->memory, *buffer);
    if (!c->has_failed) diags->count = diagnostic_count;
  }
  return true;
}
