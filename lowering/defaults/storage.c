// Default storage. Values that must share storage form a class. A class is in registers if its loops allow that; else
// in the output that it goes to; else in a buffer that holds what is live inside the loops common to all its uses.
//   for i { for j { %t = … }  for j { … %t } }      %t gets a buffer of one row, inside loop i
// A class that is carried along a dimension keeps only the current element along it. A reader that needs more, or needs
// the value elsewhere, gets a copy.
#include "lowering/defaults/completion.h"

typedef struct StorageClass {
  struct StorageClass *merged_into;
  bool is_carried; // It has an `fby` or a projection.
  bool in_memory;
  bool permutes;          // Some of its values order their dimensions differently.
  const PlanNode *output; // The `to_memref` whose buffer it takes.
  int scope;              // The number of loops around all its uses.
  PlanResult *last_write;
} StorageClass;

// What the classes in one named buffer must agree on, as far as decisions leave their layouts open.
typedef struct {
  const PlanNode *first;
  int scope, rank;
} SharedBuffer;

typedef struct {
  Completion *c;
  const Plan *plan;
  StorageClass *classes;      // By result.
  uint64_t *collapsed;        // By result: the dimensions along which its storage holds one element.
  Value **copies;             // By result: the copy for the readers that its storage does not serve.
  const PlanRead **projected; // By result: the first projection of it.
  Map shared;                 // From a buffer that decisions name to its SharedBuffer.
} StorageChooser;

static StorageClass *class_of(const StorageChooser *chooser, const PlanResult *result) {
  StorageClass *class = &chooser->classes[result->id];
  for (; class->merged_into; class = class->merged_into)
    if (class->merged_into->merged_into) class->merged_into = class->merged_into->merged_into;
  return class;
}

static bool in_memory(const StorageChooser *chooser, const PlanResult *result) {
  return class_of(chooser, result)->in_memory;
}
static bool is_given(const PlanResult *result) { return result->space != SPACE_UNDECIDED; }
static bool is_value(const PlanResult *result) { return result->value->type->kind == TYPE_VALUE; }
static int shared_loops(const PlanRead *read) { return common_loop_count(read->user, read_producer(read)); }

static void merge(const StorageChooser *chooser, const PlanRead *read) {
  StorageClass *from = class_of(chooser, read->user->results), *into = class_of(chooser, read->result);
  if (from == into) return;
  into->is_carried = true;
  into->in_memory |= from->in_memory;
  into->permutes |= from->permutes || !mapping_is_identity(read->mapping);
  from->merged_into = into;
}

// Whether `node` is a `proj_any` that is read inside its projected loops. It then gives their current element, which a
// register would not yet hold.
static bool is_read_early(const PlanNode *node) {
  VEC_EACH (read, node->results[0].reads)
    if (node->kind == OP_PROJ_ANY && shared_loops(*read) > node->outer_count) return true;
  return false;
}

static bool fits_register(const Plan *plan, const PlanNode *carried) {
  return !live_part_carried(plan, carried)->count && !is_read_early(carried) &&
         node_finished_depth(read_producer(node_value(carried))) == carried->loop_count;
}

static bool stores_output(const PlanRead *read) {
  return read->user->kind == OP_TO_MEMREF && read == node_value(read->user);
}

static bool is_read_elsewhere(const PlanResult *result) {
  VEC_EACH (read, result->reads)
    if (read_needs_value(*read) && (stores_output(*read) || shared_loops(*read) < node_finished_depth(result->node)))
      return true;
  return false;
}

// A copy of a bound is read by run-time checks, which are no nodes of the plan, so it must stay in memory throughout.
static bool is_kept_whole(const StorageChooser *chooser, const PlanResult *result) {
  return copy_role(chooser->c, result) == COPY_OF_BOUND;
}

static void choose_space(const StorageChooser *chooser, const PlanResult *result) {
  const PlanNode *node = result->node;
  StorageClass *class = class_of(chooser, result);
  if (is_given(result))
    class->in_memory = result->space == SPACE_MEMORY;
  else if (node_is_carried(node))
    class->in_memory |= !fits_register(chooser->plan, node);
  else if (node_computes(node) && !class->is_carried)
    class->in_memory = is_read_elsewhere(result) || is_kept_whole(chooser, result);
  else
    class->in_memory |= node->kind == OP_FROM_MEMREF;
}

// Whether an `fby` in memory can start from its `init` where that lies.
static bool can_update_init(const StorageChooser *chooser, const PlanRead *init) {
  const PlanNode *fby = init->user, *producer = read_producer(init);
  const StorageClass *own = class_of(chooser, fby->results), *other = class_of(chooser, init->result);
  if (!read_is_permutation(init)) return false;
  if (is_given(init->result)) return true;
  if (own == other) return !own->permutes && mapping_is_identity(init->mapping);
  if (init->result->reads.count > 1 || !producer->has_loops || (other->is_carried && !other->in_memory)) return false;
  int common = shared_loops(init);
  for (int depth = 0; depth < fby->outer_count; depth++)
    if (depth < common ? loop_repeats(producer, depth) != loop_repeats(fby, depth) : loop_repeats(fby, depth))
      return false;
  return true;
}

static bool is_joined(const StorageChooser *chooser, const PlanRead *read) {
  return read_shares_storage(read) && class_of(chooser, read->result) == class_of(chooser, read->user->results);
}

static void form_classes(const StorageChooser *chooser) {
  const Plan *plan = chooser->plan;
  VEC_EACH (node, plan->nodes)
    if (node_is_carried(*node)) merge(chooser, node_value(*node));
  VEC_EACH (node, plan->nodes)
    for (int i = 0; i < (*node)->result_count; i++) choose_space(chooser, &(*node)->results[i]);
  VEC_EACH (node, plan->nodes) {
    if ((*node)->kind != OP_FBY || !in_memory(chooser, (*node)->results)) continue;
    if (can_update_init(chooser, node_init(*node)))
      merge(chooser, node_init(*node));
    else
      copy_init(chooser->c, *node);
  }
}

static void add_collapsed(const StorageChooser *chooser, PlanResult *result, uint64_t dims, PlanResultList *changed) {
  if (!(dims & ~chooser->collapsed[result->id])) return;
  chooser->collapsed[result->id] |= dims;
  VEC_PUSH(chooser->c->arena, changed, result);
}

static void spread_collapsed(const StorageChooser *chooser, const PlanRead *read, PlanResultList *changed) {
  if (!is_joined(chooser, read)) return;
  PlanResult *user = read->user->results;
  add_collapsed(chooser, user, dims_through(read->mapping, chooser->collapsed[read->result->id]), changed);
  for (int i = 0; i < read->mapping->count; i++)
    if (expr_dims(read->mapping->exprs[i]) & chooser->collapsed[user->id])
      add_collapsed(chooser, read->result, UINT64_C(1) << i, changed);
}

static void find_collapsed_dims(const StorageChooser *chooser) {
  PlanResultList changed = {0};
  VEC_EACH (node, chooser->plan->nodes)
    if (node_is_carried(*node)) add_collapsed(chooser, (*node)->results, second_dims(*node), &changed);
  while (changed.count) {
    const PlanResult *result = VEC_POP(&changed);
    for (int i = 0; node_is_carried(result->node) && i < result->node->input_count; i++)
      spread_collapsed(chooser, &result->node->inputs[i], &changed);
    VEC_EACH (read, result->reads) spread_collapsed(chooser, *read, &changed);
  }
}

// Whether the element is still in the result's storage when `read` takes place.
static bool is_served(const StorageChooser *chooser, const PlanRead *read) {
  const PlanResult *result = read->result;
  bool is_inside_loops = shared_loops(read) >= node_finished_depth(result->node);
  if (result->node->kind == OP_FROM_MEMREF) return true;
  if (!in_memory(chooser, result) || (result->node->kind == OP_FBY && !is_inside_loops)) return is_inside_loops;
  if (!result->layout && !chooser->collapsed[result->id]) return true;
  const Mapping *live = live_part_of_read(chooser->plan, read);
  if (result->layout) return !layout_misses(chooser->plan, result->layout, live);
  return !(mapping_dims(live) & chooser->collapsed[result->id]);
}

static void read_from_copy(const StorageChooser *chooser, const PlanRead *read) {
  Value **copy = &chooser->copies[read->result->id];
  if (!*copy) *copy = copy_when_complete(chooser->c, read->result, COPY_FOR_READERS);
  replace_source(chooser->c, read, *copy);
}

// The read whose dimensions the result's storage is carried along: that of an `fby`, else of the first projection.
static const PlanRead *leading_carrier(const StorageChooser *chooser, const PlanRead *read) {
  const PlanResult *result = read->result;
  if (result->carriers.count) return result->carriers.items[0];
  if (!chooser->projected[result->id]) chooser->projected[result->id] = read;
  return chooser->projected[result->id];
}

static bool can_share_with_value(const StorageChooser *chooser, const PlanNode *node) {
  const PlanResult *result = node->results;
  if (!in_memory(chooser, result)) return fits_register(chooser->plan, node);
  if (result->layout && (mapping_dims(result->layout) & second_dims(node))) return false;
  if (result->layout && layout_misses(chooser->plan, result->layout, live_part_carried(chooser->plan, node)))
    return false;
  return carried_dims(node_value(node)) == carried_dims(leading_carrier(chooser, node_value(node)));
}

static void serve_carried(const StorageChooser *chooser, const PlanNode *node) {
  Completion *c = chooser->c;
  if (can_share_with_value(chooser, node)) {
    if (node_is_projection(node) && in_memory(chooser, node->results)) start_from_zero(c, node);
  } else if (node->op->kind == OP_MAP_REDUCE) {
    if (!c->has_failed)
      NODE_ERROR(c->plan, node, "%s accumulates in place, so its layout must index its parallel loops and no others",
                 node_name(c->plan, node));
    c->has_failed = true;
  } else if (node->kind == OP_FBY) {
    copy_carried_value(c, node, true);
  } else {
    copy_projected(c, node, true);
  }
}

static void serve_init(const StorageChooser *chooser, const PlanNode *fby) {
  const PlanRead *init = node_init(fby);
  bool is_in_memory = in_memory(chooser, fby->results);
  if (op_operand(fby->op, init->operand) != init->result->value) return;
  if (is_in_memory != in_memory(chooser, init->result) || !is_served(chooser, init)) copy_init(chooser->c, fby);
}

// Whether the value can be computed straight into the memref.
static bool can_take_output(const StorageChooser *chooser, const PlanRead *value) {
  const PlanNode *output = value->user, *producer = read_producer(value);
  const PlanResult *result = value->result;
  const StorageClass *class = class_of(chooser, result);
  if (!node_computes(producer) && !node_is_projection(producer)) return false;
  if (chooser->collapsed[result->id] & first_dims(value->mapping->count)) return false;
  if (is_given(result))
    return result->buffer && result->buffer->external == output && !mapping_contains(result->layout, EXPR_NONE) &&
           !mapping_contains(mapping_invert(chooser->plan->context, value->mapping), EXPR_NONE);
  if (output->parallel_rank && copy_role(chooser->c, result) < COPY_OUT) return false;
  return class->in_memory && !class->output && read_is_permutation(value);
}

static void serve_output(const StorageChooser *chooser, const PlanNode *output) {
  const PlanRead *value = node_value(output);
  bool is_plain = read_is_permutation(value) && !output->parallel_rank && !output->has_loops;
  if (can_take_output(chooser, value))
    class_of(chooser, value->result)->output = output;
  else if (is_plain && read_producer(value)->has_loops)
    redirect_read(chooser->c, value, copy_when_complete(chooser->c, value->result, COPY_OUT), value->mapping);
  else
    copy_on_exit(chooser->c, output, COPY_OUT);
}

static void serve_node(const StorageChooser *chooser, const PlanNode *node) {
  if (node_is_carried(node)) serve_carried(chooser, node);
  if (node->kind == OP_FBY) serve_init(chooser, node);
  if (node->kind == OP_TO_MEMREF) serve_output(chooser, node);
  FOR_EACH_VALUE_READ (read, node) {
    if (!read_needs_value(read) || read_shares_storage(read) || stores_output(read)) continue;
    if (!is_served(chooser, read)) read_from_copy(chooser, read);
  }
}

static void narrow_scope(const StorageChooser *chooser, PlanResult *result) {
  StorageClass *class = class_of(chooser, result);
  if (node_computes(result->node)) class->last_write = result;
  class->scope = (int)min_int(class->scope, is_kept_whole(chooser, result) ? 0 : result->node->outer_count);
  VEC_EACH (read, result->reads)
    if (read_needs_value(*read)) class->scope = (int)min_int(class->scope, shared_loops(*read));
}

// How fast an entry of the layout changes as the node runs: the depth of its innermost loop. Lanes change fastest. An
// unrolled loop does not count, since each of its rows is accessed in sequence.
static int innermost_depth_of(const PlanNode *node, const Expr *entry, int scope) {
  int pace = 0;
  for (int depth = scope; depth < node->loop_count; depth++) {
    bool is_rows = node->loops[depth]->unroll && !node->loops[depth]->vectorize;
    if (is_rows || !(loop_dims(node, depth) & expr_dims(entry))) continue;
    pace = (int)max_int(pace, node->loops[depth]->vectorize ? MAX_LOOPS + depth : depth);
  }
  return pace;
}

// The dimensions that are live in the scope, with the fastest last, unless a dependent extent forbids that order.
static const Mapping *choose_layout(const StorageChooser *chooser, const PlanResult *write, int scope) {
  Context *context = chooser->plan->context;
  const PlanNode *node = write->node;
  const Mapping *live = live_part(chooser->plan, node, scope, chooser->collapsed[write->id]);
  const Expr **entries = ARENA_COPY(chooser->c->arena, const Expr *, live->exprs, live->count);
  for (int i = 1; i < live->count; i++) {
    int place = i;
    for (; place > 0 &&
           innermost_depth_of(node, entries[place - 1], scope) > innermost_depth_of(node, live->exprs[i], scope);
         place--)
      entries[place] = entries[place - 1];
    entries[place] = live->exprs[i];
  }
  const Mapping *sorted = mapping_make(context, node->rank, entries, live->count);
  if (sorted == live) return live;
  const Mapping *nest = nest_append(context, nest_prefix(context, node->iters, scope), sorted);
  return nest_problem(context, node->shape, nest) ? live : sorted;
}

static void note_sharing(StorageChooser *chooser, const PlanResult *write) {
  const Buffer *buffer = write->buffer;
  SharedBuffer *sharing = map_get(&chooser->shared, buffer);
  if (!sharing) {
    const PlanNode *memref = buffer->external;
    SharedBuffer fresh = {write->node, memref ? memref->loop_count : MAX_LOOPS,
                          memref ? memref->rank - memref->parallel_rank : 0};
    sharing = ARENA_COPY(chooser->c->arena, SharedBuffer, &fresh, 1);
    map_put(&chooser->shared, buffer, sharing);
  }
  int common = common_loop_count(sharing->first, write->node);
  sharing->scope = (int)min_int(sharing->scope, min_int(common, class_of(chooser, write)->scope));
  if (write->layout) sharing->rank = write->layout->count;
}

// The dimensions that are live, in their own order, in a scope far enough out to give the buffer its rank.
static const Mapping *choose_shared_layout(const StorageChooser *chooser, const PlanResult *write) {
  const SharedBuffer *sharing = map_get(&chooser->shared, write->buffer);
  for (int scope = sharing->scope;; scope--) {
    const Mapping *live = live_part(chooser->plan, write->node, scope, chooser->collapsed[write->id]);
    if (live->count >= sharing->rank || scope == 0) return live;
  }
}

// Only one result of each class gets a layout. The plan spreads it to the others.
static StorageDecision decide(const StorageChooser *chooser, const PlanResult *result) {
  const StorageClass *class = class_of(chooser, result);
  if (!class->in_memory) return (StorageDecision){.space = SPACE_REGISTER};
  if (result->layout)
    return (StorageDecision){SPACE_MEMORY, result->buffer->name,
                             layout_attr(chooser->plan, result->node, result->layout)};
  if (result != class->last_write) return (StorageDecision){0};
  if (class->output) return (StorageDecision){SPACE_MEMORY, op_attr(class->output->op, "buffer_name")->string, NULL};
  const char *name = result->buffer ? result->buffer->name : fresh_buffer_name(chooser->c);
  const Mapping *layout =
      result->buffer ? choose_shared_layout(chooser, result) : choose_layout(chooser, result, class->scope);
  return (StorageDecision){SPACE_MEMORY, name, layout_attr(chooser->plan, result->node, layout)};
}

static void decide_all(StorageChooser *chooser) {
  VEC_EACH (node, chooser->plan->nodes)
    for (int i = 0; i < (*node)->result_count; i++)
      if (is_value(&(*node)->results[i])) narrow_scope(chooser, &(*node)->results[i]);
  VEC_EACH (node, chooser->plan->sequence)
    for (int i = 0; i < (*node)->result_count; i++)
      if ((*node)->results[i].buffer) note_sharing(chooser, &(*node)->results[i]);
  VEC_EACH (entry, chooser->plan->sequence) {
    PlanNode *node = *entry;
    StorageDecision *storage = ARENA_NEW(chooser->c->arena, StorageDecision, node->result_count);
    for (int i = 0; i < node->result_count; i++) storage[i] = decide(chooser, &node->results[i]);
    node->decisions.storage = storage;
    node->decisions.storage_count = node->result_count;
  }
}

void choose_storage(Completion *c) {
  const Plan *plan = c->plan;
  VEC_EACH (node, plan->nodes) // A projection of a projection inherits only the outer loops.
    if (node_is_projection(*node) && !has_carrying_loops(*node)) copy_projected(c, *node, true);
  if (c->is_stale) return;
  StorageChooser chooser = {.c = c,
                            .plan = plan,
                            .classes = ARENA_NEW(c->arena, StorageClass, plan->result_count),
                            .collapsed = ARENA_NEW(c->arena, uint64_t, plan->result_count),
                            .copies = ARENA_NEW(c->arena, Value *, plan->result_count),
                            .projected = ARENA_NEW(c->arena, const PlanRead *, plan->result_count),
                            .shared = {.arena = c->arena}};
  for (int i = 0; i < plan->result_count; i++) chooser.classes[i].scope = MAX_LOOPS;
  form_classes(&chooser);
  find_collapsed_dims(&chooser);
  VEC_EACH (node, plan->nodes) serve_node(&chooser, *node);
  if (!c->is_stale) decide_all(&chooser);
}

// The storage above is optimistic: it updates in place, and computes straight into outputs. Where the verifier then
// finds that a value would be overwritten, the repair adds the cheapest copies that have not been tried yet.

static bool is_output(const Buffer *buffer) { return buffer->external && buffer->external->kind == OP_TO_MEMREF; }

// Outputs take effect on exit anyway, so writing them last is always right.
static bool delay_outputs(Completion *c, const OverlapGroup *memory, const Map *named) {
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
  const PlanResult *input = buffer->external->results;
  if (!input->reads.count || map_get_int(&c->roles, input->reads.items[0]->user->op) == COPY_ON_ENTRY) return false;
  copy_on_entry(c, buffer->external);
  return true;
}

static bool separate_init(Completion *c, const PlanNode *fby) {
  if (copy_role(c, node_init(fby)->result) == COPY_OF_INIT) return false;
  copy_init(c, fby);
  return true;
}

// A reduction is read by its own step alone, so it can always take that step in place.
static bool separate_value(Completion *c, const PlanNode *fby) {
  if (fby->op->kind != OP_FBY || fby->reduction || !fby->results[0].reads.count) return false;
  if (node_value(fby)->is_cut && copy_role(c, node_value(fby)->result) == COPY_WRITE_BACK) return false;
  copy_carried_value(c, fby, true);
  return true;
}

// The readers copy what they need at the start of an iteration, before any write-back.
static bool separate_readers(Completion *c, const PlanNode *fby) {
  const PlanResult *result = fby->results;
  if (fby->op->kind != OP_FBY || fby->reduction || !result->reads.count || map_get(&c->roles, fby->op)) return false;
  map_put_int(&c->roles, fby->op, COPY_FOR_READERS);
  Value *copy = copy_when_complete(c, result, COPY_FOR_READERS);
  VEC_EACH (read, result->reads) replace_source(c, *read, copy);
  return true;
}

static bool for_each_fby(Completion *c, const Buffer *buffer, bool (*separate)(Completion *, const PlanNode *)) {
  bool is_new = false;
  VEC_EACH (result, buffer->results)
    if ((*result)->node->kind == OP_FBY) is_new |= separate(c, (*result)->node);
  return is_new;
}

static bool repair(Completion *c, const Buffer *buffer, const Map *named) {
  const OverlapGroup *memory = buffer->memory;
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
  BodyAccessList accesses = body_accesses_of_plan(c->plan);
  VEC_EACH (buffer, c->plan->buffers) {
    int diagnostic_count = diags->count;
    if (map_get(&repaired, (*buffer)->memory)) continue;
    bool keeps_values = check_updates(c->plan, *buffer);
    if (keeps_values && (c->is_stale || check_boundary(c->plan, *buffer, accesses))) continue;
    if (!(keeps_values ? separate_from_bodies : repair)(c, *buffer, &named)) return false;
    map_put(&repaired, (*buffer)->memory, *buffer);
    if (!c->has_failed) diags->count = diagnostic_count;
  }
  return true;
}

bool repair_sizes(Completion *c) {
  const Plan *plan = c->plan;
  PlanNodeList *late = ARENA_NEW(c->arena, PlanNodeList, plan->loops.count);
  VEC_EACH (entry, plan->buffers) {
    const Buffer *buffer = *entry;
    const PlanNode *writer = buffer->external ? NULL : buffer->writes.items[0]->node;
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

static void keep_bound(Completion *c, const PlanNode *reader, const PlanRead *bound) {
  const PlanResult *result = bound->result;
  bool is_redirected = op_operand(bound->user->op, bound->operand) != result->value;
  if (is_redirected || copy_role(c, result) == COPY_OF_BOUND || bound_is_readable(c->plan, reader, result)) return;
  redirect_read(c, bound, copy_when_complete(c, result, COPY_OF_BOUND), bound->mapping);
}

void keep_bounds(Completion *c) {
  VEC_EACH (node, c->plan->sequence) {
    FOR_EACH_VALUE_READ (read, *node) {
      for (int dim = 0; dim < read->mapping->count; dim++) {
        if (!read_may_overrun(read, dim)) continue;
        const PlanNode *range = node_range(read_producer(read), dim);
        for (const PlanRead *bound = range->inputs; bound < range->bounds; bound++) keep_bound(c, *node, bound);
      }
    }
  }
}
