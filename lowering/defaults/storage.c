// Default storage. Values that must share storage form a class; a class is in registers if its loops allow that, else
// in the output that it goes to, else in a buffer for what is live inside the loops common to all its uses.
// A class that is carried along a dimension keeps only the current element along it. Whoever needs more, or needs the
// value elsewhere, gets a copy.
#include "lowering/defaults/completion.h"
#include "sair/analysis/analysis.h"

typedef struct Class {
  struct Class *merged_into;
  bool is_carried; // It has an `fby` or a projection.
  bool in_memory;
  bool permutes;      // Some of its values order their dimensions differently.
  const Node *output; // The `to_memref` whose buffer it takes.
  int scope;          // The number of loops around all its uses.
  Result *last_write;
} Class;

// What the classes in one named buffer must agree on, as far as decisions leave their layouts open.
typedef struct {
  const Node *first;
  int scope, rank;
} Sharing;

typedef struct {
  Completion *c;
  const Plan *plan;
  Class *classes;         // By result.
  uint64_t *fleeting;     // By result: the dimensions of its node that its storage cannot index.
  Value **copies;         // By result: the copy for the readers that its storage does not serve.
  const Read **projected; // By result: the first projection of it.
  Map shared;             // By buffer that decisions name.
} Chooser;

static Class *class_of(const Chooser *chooser, const Result *result) {
  Class *class = &chooser->classes[result->id];
  for (; class->merged_into; class = class->merged_into)
    if (class->merged_into->merged_into) class->merged_into = class->merged_into->merged_into;
  return class;
}

static bool in_memory(const Chooser *chooser, const Result *result) { return class_of(chooser, result)->in_memory; }
static bool is_given(const Result *result) { return result->space != SPACE_UNDECIDED; }
static bool is_value(const Result *result) { return result->value->type->kind == TYPE_VALUE; }
static int shared_loops(const Read *read) { return common_loop_count(read->user, read_producer(read)); }

static void merge(const Chooser *chooser, const Read *read) {
  Class *from = class_of(chooser, read->user->results), *into = class_of(chooser, read->result);
  if (from == into) return;
  into->is_carried = true;
  into->in_memory |= from->in_memory;
  into->permutes |= from->permutes || !mapping_is_identity(read->mapping);
  from->merged_into = into;
}

// A `proj_any` that is read inside its projected loops gives their current element, which a register would not yet
// hold.
static bool is_read_early(const Node *node) {
  VEC_EACH (read, node->results[0].reads)
    if (node->kind == OP_PROJ_ANY && shared_loops(*read) > node->outer_count) return true;
  return false;
}

static bool fits_register(const Plan *plan, const Node *carried) {
  return !live_part_carried(plan, carried)->count && !is_read_early(carried) &&
         node_home(read_producer(node_value(carried))) == carried->loop_count;
}

static bool stores_output(const Read *read) {
  return read->user->kind == OP_TO_MEMREF && read == node_value(read->user);
}

static bool is_read_elsewhere(const Result *result) {
  VEC_EACH (read, result->reads)
    if (read_needs_value(*read) && (stores_output(*read) || shared_loops(*read) < node_home(result->node))) return true;
  return false;
}

// The checks that read it are no nodes of the plan.
static bool is_kept_whole(const Chooser *chooser, const Result *result) {
  return copy_role(chooser->c, result) == COPY_OF_BOUND;
}

static void choose_space(const Chooser *chooser, const Result *result) {
  const Node *node = result->node;
  Class *class = class_of(chooser, result);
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
static bool can_update_init(const Chooser *chooser, const Read *init) {
  const Node *fby = init->user, *producer = read_producer(init);
  const Class *own = class_of(chooser, fby->results), *other = class_of(chooser, init->result);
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

static bool is_joined(const Chooser *chooser, const Read *read) {
  return read_shares_storage(read) && class_of(chooser, read->result) == class_of(chooser, read->user->results);
}

static void form_classes(const Chooser *chooser) {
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

static void add_fleeting(const Chooser *chooser, Result *result, uint64_t dims, ResultList *changed) {
  if (!(dims & ~chooser->fleeting[result->id])) return;
  chooser->fleeting[result->id] |= dims;
  VEC_PUSH(chooser->c->arena, changed, result);
}

static void spread_fleeting(const Chooser *chooser, const Read *read, ResultList *changed) {
  if (!is_joined(chooser, read)) return;
  Result *user = read->user->results;
  add_fleeting(chooser, user, dims_through(read->mapping, chooser->fleeting[read->result->id]), changed);
  for (int i = 0; i < read->mapping->count; i++)
    if (expr_dims(read->mapping->exprs[i]) & chooser->fleeting[user->id])
      add_fleeting(chooser, read->result, UINT64_C(1) << i, changed);
}

static void find_fleeting_dims(const Chooser *chooser) {
  ResultList changed = {0};
  VEC_EACH (node, chooser->plan->nodes)
    if (node_is_carried(*node)) add_fleeting(chooser, (*node)->results, second_dims(*node), &changed);
  while (changed.count) {
    const Result *result = VEC_POP(&changed);
    for (int i = 0; node_is_carried(result->node) && i < result->node->input_count; i++)
      spread_fleeting(chooser, &result->node->inputs[i], &changed);
    VEC_EACH (read, result->reads) spread_fleeting(chooser, *read, &changed);
  }
}

// Whether the element is still in the result's storage when the read comes.
static bool is_served(const Chooser *chooser, const Read *read) {
  const Result *result = read->result;
  bool is_at_home = shared_loops(read) >= node_home(result->node);
  if (result->node->kind == OP_FROM_MEMREF) return true;
  if (!in_memory(chooser, result) || (result->node->kind == OP_FBY && !is_at_home)) return is_at_home;
  if (!result->layout && !chooser->fleeting[result->id]) return true;
  const Mapping *live = live_part_of_read(chooser->plan, read);
  if (result->layout) return !layout_misses(chooser->plan, result->layout, live);
  return !(mapping_dims(live) & chooser->fleeting[result->id]);
}

static void read_from_copy(const Chooser *chooser, const Read *read) {
  Value **copy = &chooser->copies[read->result->id];
  if (!*copy) *copy = copy_at_home(chooser->c, read->result, COPY_FOR_READERS);
  replace_source(chooser->c, read, *copy);
}

// The read whose dimensions the result's storage is carried along: that of an `fby`, else of the first projection.
static const Read *leading_carrier(const Chooser *chooser, const Read *read) {
  const Result *result = read->result;
  if (result->carriers.count) return result->carriers.items[0];
  if (!chooser->projected[result->id]) chooser->projected[result->id] = read;
  return chooser->projected[result->id];
}

static bool can_share_with_value(const Chooser *chooser, const Node *node) {
  const Result *result = node->results;
  if (!in_memory(chooser, result)) return fits_register(chooser->plan, node);
  if (result->layout && (mapping_dims(result->layout) & second_dims(node))) return false;
  if (result->layout && layout_misses(chooser->plan, result->layout, live_part_carried(chooser->plan, node)))
    return false;
  return carried_dims(node_value(node)) == carried_dims(leading_carrier(chooser, node_value(node)));
}

static void serve_carried(const Chooser *chooser, const Node *node) {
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

static void serve_init(const Chooser *chooser, const Node *fby) {
  const Read *init = node_init(fby);
  bool is_in_memory = in_memory(chooser, fby->results);
  if (op_operand(fby->op, init->operand) != init->result->value) return;
  if (is_in_memory != in_memory(chooser, init->result) || !is_served(chooser, init)) copy_init(chooser->c, fby);
}

// Whether the value can be computed straight into the memref.
static bool can_take_output(const Chooser *chooser, const Read *value) {
  const Node *output = value->user, *producer = read_producer(value);
  const Result *result = value->result;
  const Class *class = class_of(chooser, result);
  if (!node_computes(producer) && !node_is_projection(producer)) return false;
  if (chooser->fleeting[result->id] & first_dims(value->mapping->count)) return false;
  if (is_given(result))
    return result->buffer && result->buffer->external == output && !mapping_contains(result->layout, EXPR_NONE) &&
           !mapping_contains(mapping_invert(chooser->plan->context, value->mapping), EXPR_NONE);
  if (output->parallel_rank && copy_role(chooser->c, result) < COPY_OUT) return false;
  return class->in_memory && !class->output && read_is_permutation(value);
}

static void serve_output(const Chooser *chooser, const Node *output) {
  const Read *value = node_value(output);
  bool is_plain = read_is_permutation(value) && !output->parallel_rank && !output->has_loops;
  if (can_take_output(chooser, value))
    class_of(chooser, value->result)->output = output;
  else if (is_plain && read_producer(value)->has_loops)
    redirect_read(chooser->c, value, copy_at_home(chooser->c, value->result, COPY_OUT), value->mapping);
  else
    copy_on_exit(chooser->c, output, COPY_OUT);
}

static void serve_node(const Chooser *chooser, const Node *node) {
  if (node_is_carried(node)) serve_carried(chooser, node);
  if (node->kind == OP_FBY) serve_init(chooser, node);
  if (node->kind == OP_TO_MEMREF) serve_output(chooser, node);
  FOR_EACH_VALUE_READ (read, node) {
    if (!read_needs_value(read) || read_shares_storage(read) || stores_output(read)) continue;
    if (!is_served(chooser, read)) read_from_copy(chooser, read);
  }
}

static void narrow_scope(const Chooser *chooser, Result *result) {
  Class *class = class_of(chooser, result);
  if (node_computes(result->node)) class->last_write = result;
  class->scope = (int)min_int(class->scope, is_kept_whole(chooser, result) ? 0 : result->node->outer_count);
  VEC_EACH (read, result->reads)
    if (read_needs_value(*read)) class->scope = (int)min_int(class->scope, shared_loops(*read));
}

// How fast an entry of the layout changes as the node runs: the depth of its innermost loop. Lanes change fastest.
// The rows of an unrolled loop are separate streams, and do not count.
static int pace_of(const Node *node, const Expr *entry, int scope) {
  int pace = 0;
  for (int depth = scope; depth < node->loop_count; depth++) {
    bool is_rows = node->loops[depth]->unroll && !node->loops[depth]->vectorize;
    if (is_rows || !(loop_dims(node, depth) & expr_dims(entry))) continue;
    pace = (int)max_int(pace, node->loops[depth]->vectorize ? MAX_LOOPS + depth : depth);
  }
  return pace;
}

// What is live in the scope, with the fastest dimension last, unless a dependent extent forbids that order.
static const Mapping *choose_layout(const Chooser *chooser, const Result *write, int scope) {
  Context *context = chooser->plan->context;
  const Node *node = write->node;
  const Mapping *live = live_part(chooser->plan, node, scope, chooser->fleeting[write->id]);
  const Expr **entries = ARENA_COPY(chooser->c->arena, const Expr *, live->exprs, live->count);
  for (int i = 1; i < live->count; i++) {
    int place = i;
    for (; place > 0 && pace_of(node, entries[place - 1], scope) > pace_of(node, live->exprs[i], scope); place--)
      entries[place] = entries[place - 1];
    entries[place] = live->exprs[i];
  }
  const Mapping *sorted = mapping_make(context, node->rank, entries, live->count);
  if (sorted == live) return live;
  const Mapping *nest = nest_append(context, nest_prefix(context, node->iters, scope), sorted);
  return nest_problem(context, node->shape, nest) ? live : sorted;
}

static void note_sharing(Chooser *chooser, const Result *write) {
  const Buffer *buffer = write->buffer;
  Sharing *sharing = map_get(&chooser->shared, buffer);
  if (!sharing) {
    const Node *memref = buffer->external;
    Sharing fresh = {write->node, memref ? memref->loop_count : MAX_LOOPS,
                     memref ? memref->rank - memref->parallel_rank : 0};
    sharing = ARENA_COPY(chooser->c->arena, Sharing, &fresh, 1);
    map_put(&chooser->shared, buffer, sharing);
  }
  int common = common_loop_count(sharing->first, write->node);
  sharing->scope = (int)min_int(sharing->scope, min_int(common, class_of(chooser, write)->scope));
  if (write->layout) sharing->rank = write->layout->count;
}

// In the order of the dimensions, and as far out as it takes to have the buffer's rank.
static const Mapping *choose_shared_layout(const Chooser *chooser, const Result *write) {
  const Sharing *sharing = map_get(&chooser->shared, write->buffer);
  for (int scope = sharing->scope;; scope--) {
    const Mapping *live = live_part(chooser->plan, write->node, scope, chooser->fleeting[write->id]);
    if (live->count >= sharing->rank || scope == 0) return live;
  }
}

// One entry with a layout is enough for each class: the plan spreads it.
static StorageDecision decide(const Chooser *chooser, const Result *result) {
  const Class *class = class_of(chooser, result);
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

static void decide_all(Chooser *chooser) {
  VEC_EACH (node, chooser->plan->nodes)
    for (int i = 0; i < (*node)->result_count; i++)
      if (is_value(&(*node)->results[i])) narrow_scope(chooser, &(*node)->results[i]);
  VEC_EACH (node, chooser->plan->sequence)
    for (int i = 0; i < (*node)->result_count; i++)
      if ((*node)->results[i].buffer) note_sharing(chooser, &(*node)->results[i]);
  VEC_EACH (entry, chooser->plan->sequence) {
    Node *node = *entry;
    StorageDecision *storage = ARENA_NEW(chooser->c->arena, StorageDecision, node->result_count);
    for (int i = 0; i < node->result_count; i++) storage[i] = decide(chooser, &node->results[i]);
    node->decisions.storage = storage;
    node->decisions.storage_count = node->result_count;
  }
}

void choose_storage(Completion *c) {
  const Plan *plan = c->plan;
  VEC_EACH (node, plan->nodes) // A projection of a projection gets only the outer loops of that.
    if (node_is_projection(*node) && !has_carrying_loops(*node)) copy_projected(c, *node, true);
  if (c->is_stale) return;
  Chooser chooser = {.c = c,
                     .plan = plan,
                     .classes = ARENA_NEW(c->arena, Class, plan->result_count),
                     .fleeting = ARENA_NEW(c->arena, uint64_t, plan->result_count),
                     .copies = ARENA_NEW(c->arena, Value *, plan->result_count),
                     .projected = ARENA_NEW(c->arena, const Read *, plan->result_count),
                     .shared = {.arena = c->arena}};
  for (int i = 0; i < plan->result_count; i++) chooser.classes[i].scope = MAX_LOOPS;
  form_classes(&chooser);
  find_fleeting_dims(&chooser);
  VEC_EACH (node, plan->nodes) serve_node(&chooser, *node);
  if (!c->is_stale) decide_all(&chooser);
}
