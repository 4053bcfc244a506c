// Completes a program's decisions: first the loops, then the storage. Storage may call for copies, and those need loops
// and storage in turn, so that part repeats until a round adds none. Each round serves the whole program at once.
#include "lowering/defaults/completion.h"
#include "lowering/defaults/defaults.h"

// A copy may need another, but no program is known to take half as many rounds.
enum { MAX_ROUNDS = 24 };

// Builds a new plan if an edit has left the old one stale.
static bool refresh(Completion *c) {
  if (c->has_failed) return false;
  if (!c->is_stale) return true;
  c->is_stale = false;
  c->plan = plan_nodes(c->context, c->arena, c->program);
  return plan_order(c->plan) && plan_loops(c->plan);
}

static void reserve_names(Completion *c) {
  VEC_EACH (loop, c->plan->loops) map_put(&c->names, (*loop)->name, *loop);
  VEC_EACH (buffer, c->plan->buffers) map_put(&c->names, (*buffer)->name, *buffer);
}

static bool complete_loops(Completion *c) {
  // Untangling may add readers outside a loop, and a clone may need untangling.
  static void (*const EDITS[])(Completion *) = {expand_instances,
                                                keep_starts,
                                                merge_ranges_of_cycles,
                                                resolve_striped_placeholders,
                                                bypass_trivial_fbys,
                                                access_computed_memrefs,
                                                untangle_projections,
                                                untangle_fbys,
                                                recompute_for_outside_readers,
                                                untangle_fbys};
  for (int i = 0; i < COUNT_OF(EDITS); i++) {
    EDITS[i](c);
    if (!refresh(c)) return false;
  }
  return schedule_naively(c) && refresh(c);
}

static bool check_starts_in_time(const Plan *plan, const PlanNode *fby) {
  if (!second_dims(fby)) return true;
  if (!has_carrying_loops(fby))
    return NODE_ERROR(plan, fby, "the value that %s carries is not inside its sequential loops", node_name(plan, fby));
  const PlanLoop *loop = fby->loops[fby->outer_count];
  const PlanNode *init = read_producer(node_init(fby));
  if (init->sequence < loop->first->sequence) return true;
  NODE_ERROR(plan, init, "%s is needed before loop \"%s\" starts, but is computed later", node_name(plan, init),
             loop->name);
  return NODE_NOTE(plan, fby, "it is needed here");
}

static bool check_is_computed(const Plan *plan, const PlanRead *read) {
  const PlanNode *producer = read_producer(read), *user = read->user;
  int common = common_loop_count(producer, user);
  if (producer->kind == OP_FROM_MEMREF && common < producer->loop_count)
    return NODE_ERROR(plan, user, "%s is read outside loop \"%s\", which makes its memref",
                      result_name(plan, read->result), producer->loops[common]->name);
  const PlanLoop *loop = rule_applies(plan->context, RULE_STORAGE_FITS) ? loop_that_may_skip(read) : NULL;
  if (!loop) return true;
  NODE_ERROR(plan, user, "%s is needed outside loop \"%s\", but is not computed if that loop is empty",
             result_name(plan, read->result), loop->name);
  return NODE_NOTE(plan, producer, "the loop runs over 'none' here");
}

// Checks the rules that apply only once every op has loops.
static bool check_all_loops(Plan *plan) {
  plan_reductions(plan);
  if (!check_loops(plan) || !check_effects(plan)) return false;
  VEC_EACH (node, plan->nodes) {
    if ((*node)->kind == OP_FBY && !check_starts_in_time(plan, *node)) return false;
    FOR_EACH_VALUE_READ (read, *node)
      if (read_needs_value(read) && !check_is_computed(plan, read)) return false;
  }
  return true;
}

// Chooses storage and checks it, or else edits the program. The nodes then get back the decisions that were given, so
// that an edit does not write the defaults down.
static bool try_storage(Completion *c) {
  Plan *plan = c->plan;
  if (!check_all_loops(plan) || !plan_classes(plan, PINS_IF_NAMED)) return false;
  Decisions *given = ARENA_NEW(c->arena, Decisions, plan->sequence.count);
  VEC_EACH (node, plan->sequence) given[(*node)->sequence] = (*node)->decisions;
  choose_storage(c);
  if (c->is_stale || c->has_failed) return !c->has_failed;
  if (!plan_classes(plan, PINS_ALWAYS) || !plan_buffers(plan)) return false;
  VEC_EACH (node, plan->sequence) (*node)->decisions = given[(*node)->sequence];
  if (!repair_sizes(c) || (!c->is_stale && !(check_storage(plan) && repair_updates(c)))) return false;
  if (!c->is_stale) keep_bounds(c);
  return true;
}

static void record_storage(const Plan *plan, PlanNode *node) {
  StorageDecision *storage = ARENA_NEW(plan->arena, StorageDecision, node->result_count);
  for (int i = 0; i < node->result_count; i++) {
    const PlanResult *result = &node->results[i];
    storage[i] = (StorageDecision){result->space, result->buffer ? result->buffer->name : NULL,
                                   layout_attr(plan, node, result->layout)};
  }
  node->decisions.storage = storage;
  node->decisions.storage_count = node->result_count;
}

static bool complete_storage(Completion *c) {
  int buffer_count = c->buffer_count;
  for (int round = 0; round < MAX_ROUNDS; round++) {
    c->buffer_count = buffer_count;
    if (!try_storage(c)) return false;
    if (!c->is_stale) return true;
    if (!refresh(c) || !schedule_naively(c) || !refresh(c)) return false;
  }
  return diag_error(c->context->diags, c->program->loc, "no copies were found that give these loops a storage");
}

Plan *complete_program(Context *context, Arena *arena, Op *program) {
  Completion c = {.context = context,
                  .arena = arena,
                  .program = program,
                  .plan = plan_build(context, arena, program),
                  .roles = {.arena = arena},
                  .uncarried = {.arena = arena},
                  .starts = {.arena = arena},
                  .names = {.arena = arena}};
  if (!c.plan) return NULL;
  reserve_names(&c);
  if (!complete_loops(&c) || !complete_storage(&c)) {
    diag_note(context->diags, program->loc, "found while completing the decisions that this program leaves open");
    return NULL;
  }
  VEC_EACH (node, c.plan->sequence) record_storage(c.plan, *node);
  write_decisions(&c, 1);
  return c.plan;
}

bool complete_decisions(Context *context, Op *module) {
  survey_calls(context, module);
  bool is_complete = true;
  Arena *scratch = arena_child(context->arena);
  OpList programs = op_collect(scratch, module, OP_PROGRAM);
  for (int i = programs.count - 1; is_complete && i >= 0; i--) { // Inner ones first, before they are cloned.
    Arena *arena = arena_child(scratch);
    is_complete = complete_program(context, arena, programs.items[i]);
    arena_destroy(arena);
  }
  arena_destroy(scratch);
  return is_complete;
}
