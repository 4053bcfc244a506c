// The edits by which decisions are completed: copies and clones of ops, each with a place in the sequence.
//
// A copy shares the loops of the node that it serves down to some depth. It runs over the rest of its domain as that
// node's producer does, with the same marks:
//   for jc { for kc { for i parallel { for k { for j vectorize { sum } } } } }
//   →  for jc { for i' parallel { for j' vectorize { copy of init } }  for kc { … } }
#include "lowering/defaults/completion.h"

static const char *fresh_name(Completion *c, const char *stem, int *counter) {
  const char *name = NULL;
  do name = intern_string(c->context, arena_printf(c->arena, "%s_%d", stem, (*counter)++));
  while (map_get(&c->names, name));
  return name;
}

const char *fresh_loop_name(Completion *c) { return fresh_name(c, "loop", &c->loop_count); }

const char *fresh_buffer_name(Completion *c) { return fresh_name(c, "buffer", &c->buffer_count); }

Map named_buffers(const Plan *plan) {
  Map named = {.arena = plan->arena};
  VEC_EACH (node, plan->sequence)
    for (int i = 0; i < (*node)->decisions.storage_count; i++)
      if ((*node)->decisions.storage[i].name) map_put(&named, (*node)->decisions.storage[i].name, *node);
  return named;
}

void write_node(const Completion *c, const PlanNode *node, Op *op, int spacing) {
  Decisions decisions = node->decisions;
  decisions.has_sequence = true;
  decisions.sequence = (int64_t)node->sequence * spacing;
  decisions.expansion = default_expansion(op->kind);
  decisions.operands = decisions.copy_of = NULL;
  op_set_decisions(c->context, op, &decisions);
}

void write_decisions(const Completion *c, int spacing) {
  VEC_EACH (node, c->plan->sequence) write_node(c, *node, (*node)->op, spacing);
}

// Between two nodes come first the copies that follow the earlier one, innermost first, and then the copies that
// precede the later one, outermost first.
enum { GAP = MAX_LOOPS + 1, SPACING = 2 * GAP + 1 };

int64_t sequence_before(int sequence, int depth) { return (int64_t)sequence * SPACING - GAP + depth; }
int64_t sequence_after(int sequence, int depth) { return (int64_t)sequence * SPACING + GAP - depth; }

void begin_edit(Completion *c) {
  if (!c->is_stale) write_decisions(c, SPACING);
  c->is_stale = true;
}

CopyRole copy_role(const Completion *c, const PlanResult *result) {
  return (CopyRole)map_get_int(&c->roles, result->node->op);
}

void redirect_read(const Completion *c, const PlanRead *read, Value *value, const Mapping *mapping) {
  op_set_input(c->context, read->user->op, read->operand - read->user->rank, (Input){value, mapping});
}

void replace_source(const Completion *c, const PlanRead *read, Value *value) {
  if (read < read->user->bounds) {
    if (read->operand >= 0) redirect_read(c, read, value, read->mapping);
    return;
  }
  for (int dim = 0; dim < read->user->rank; dim++) {
    const PlanNode *range = node_range(read->user, dim);
    for (const PlanRead *bound = range->inputs; bound < range->bounds; bound++)
      if (bound->result == read->result) redirect_read(c, bound, value, bound->mapping);
  }
}

bool has_carrying_loops(const PlanNode *node) {
  for (int dim = node->parallel_rank; dim < node->rank; dim++)
    if (expr_contains(node->point->exprs[dim], EXPR_NONE)) return false;
  return true;
}

bool read_is_permutation(const PlanRead *read) {
  const PlanNode *user = read->user, *producer = read_producer(read);
  bool is_init = user->kind == OP_FBY && read == node_init(user);
  if (read->mapping->count != (is_init ? user->parallel_rank : user->rank)) return false;
  for (int i = 0; i < read->mapping->count; i++) {
    const Expr *entry = read->mapping->exprs[i];
    if (entry->kind != EXPR_DIM) return false;
    const PlanNode *a = node_range(user, entry->dim), *b = node_range(producer, i);
    if (a != b && a->kind != OP_PLACEHOLDER && b->kind != OP_PLACEHOLDER) return false;
  }
  return true;
}

bool projection_may_be_empty(const PlanNode *projection) {
  for (int dim = projection->parallel_rank; dim < projection->rank; dim++)
    if (projection->shape->dims[dim].range->kind == TYPE_DYN_RANGE) return true;
  return false;
}

// Copies `source` over the first `rank` dimensions of `model`, next to which it stands in the text.
static Value *add_copy(Completion *c, const PlanNode *model, int rank, Input source, CopyRole role) {
  begin_edit(c);
  bool follows = source.value->op == model->op;
  Builder b = follows ? builder_after(c->context, model->op) : builder_before(c->context, model->op);
  Domain domain = {op_operand_values(c->arena, model->op, 0), rank, shape_prefix(c->context, model->shape, rank)};
  Value *copy = build_copy(&b, domain, source);
  map_put_int(&c->roles, copy->op, role);
  return copy;
}

static Value *copy_edge(Completion *c, const PlanRead *read, int rank, CopyRole role) {
  Value *copy = add_copy(c, read->user, rank, (Input){read->result->value, read->mapping}, role);
  redirect_read(c, read, copy, mapping_identity(c->context, read->user->rank, rank));
  return copy;
}

typedef VEC(LoopDecision) LoopList;

static LoopDecision loop_like(const PlanLoop *loop, const char *name, const Expr *iter) {
  return (LoopDecision){name, iter, loop->unroll, loop->vectorize, loop->parallel, loop->align, loop->private_copies};
}

// Appends a fresh loop for each loop beyond `depth` that computes the model's value, and that runs over a dimension of
// the copy.
static void imitate_producer(Completion *c, const PlanNode *model, int rank, int depth, LoopList *loops) {
  const Mapping *mapping = mapping_identity(c->context, rank, rank);
  for (; node_is_carried(model); model = read_producer(node_value(model)))
    mapping = mapping_compose(c->context, mapping, node_value(model)->mapping);
  for (; depth < model->loop_count; depth++) {
    const Expr *iter = expr_through(c->context, mapping, model->iters->exprs[depth]);
    if (!expr_contains(iter, EXPR_NONE))
      VEC_PUSH(c->arena, loops, loop_like(model->loops[depth], fresh_loop_name(c), iter));
  }
}

// Gives `copy` these loops, and fresh ones for the dimensions that they leave.
static void set_loops(Completion *c, Value *copy, LoopList loops, int64_t sequence) {
  const Mapping *nest = nest_of_loops(c->context, (int)copy->type->shape->rank, loops.items, loops.count);
  const Mapping *rest = nest_remainder(c->context, nest);
  for (int i = 0; rest && i < rest->count; i++)
    VEC_PUSH(c->arena, &loops, (LoopDecision){.name = fresh_loop_name(c), .iter = rest->exprs[i]});
  Decisions decisions = {
      .has_sequence = true, .has_loops = true, .sequence = sequence, .loops = loops.items, .loop_count = loops.count};
  op_set_decisions(c->context, copy->op, &decisions);
  if (!c->has_failed) c->has_failed = !check_decision_form(c->context, c->arena, copy->op);
}

static void place_copy(Completion *c, Value *copy, const PlanNode *model, int depth, int64_t sequence) {
  LoopList loops = {0};
  for (int i = 0; i < depth; i++)
    VEC_PUSH(c->arena, &loops, loop_like(model->loops[i], model->loops[i]->name, model->iters->exprs[i]));
  const Shape *shape = copy->type->shape;
  imitate_producer(c, model, (int)shape->rank, depth, &loops);
  if (nest_problem(c->context, shape, nest_of_loops(c->context, (int)shape->rank, loops.items, loops.count)))
    loops.count = depth;
  set_loops(c, copy, loops, sequence);
}

// The place just after the node's result is complete. An `fby` on a cycle is complete when an iteration begins.
static int64_t sequence_when_complete(const PlanNode *node) {
  int depth = node_finished_depth(node);
  while (node_is_projection(node) && node->outer_count == node->loop_count) node = read_producer(node_value(node));
  if (depth < node->loop_count) return sequence_after(node->loops[depth]->last->sequence, depth);
  if (node->kind != OP_FBY || !depth) return sequence_after(node->sequence, depth);
  const PlanLoop *loop = node->loops[depth - 1];
  return node_value(node)->is_cut ? sequence_before(loop->first->sequence, depth)
                                  : sequence_after(node->sequence, depth);
}

Value *copy_when_complete(Completion *c, const PlanResult *result, CopyRole role) {
  const PlanNode *node = result->node;
  int rank = (int)result->value->type->shape->rank;
  Value *copy = add_copy(c, node, rank, input_identity(c->context, result->value, rank), role);
  place_copy(c, copy, node, node_finished_depth(node), sequence_when_complete(node));
  return copy;
}

void copy_init(Completion *c, const PlanNode *fby) {
  int depth = fby->outer_count;
  const PlanNode *next = depth < fby->loop_count ? fby->loops[depth]->first : read_producer(node_value(fby));
  Value *copy = copy_edge(c, node_init(fby), fby->parallel_rank, COPY_OF_INIT);
  place_copy(c, copy, fby, depth, sequence_before(next->sequence, depth));
}

// Adds an `fby` that nothing reads, whose `init` is what `projection` gives when it is empty. It starts from a copy,
// which keeps the projection's storage apart from that of `init`.
static void give_start(Completion *c, const PlanNode *projection, Input init, bool is_placed) {
  int depth = projection->outer_count;
  Value *start = add_copy(c, projection, projection->parallel_rank, init, COPY_OF_INIT);
  if (is_placed)
    place_copy(c, start, projection, depth, sequence_before(projection->loops[depth]->first->sequence, depth));
  Builder b = builder_before(c->context, projection->op);
  Input inputs[] = {input_identity(c->context, start, projection->rank), op_input(projection->op, 0)};
  build_domain_op(&b, OP_FBY, op_domain(c->context, projection->op), inputs, 2, &start->type->element, 1);
}

void start_from(Completion *c, const PlanNode *projection, Input init) {
  if (!read_is_permutation(node_value(projection)))
    copy_edge(c, node_value(projection), projection->rank, COPY_FOR_READERS);
  give_start(c, projection, init, false);
}

void start_from_zero(Completion *c, const PlanNode *projection) {
  const Type *element = projection->results[0].value->type->element;
  if (!projection_may_be_empty(projection) || projection_start(c->plan, projection)) return;
  if (!type_is_scalar(element) && element->kind != TYPE_VECTOR) return;
  Builder outside = builder_before(c->context, c->program), inside = builder_before(c->context, projection->op);
  Value *zero = build_from_scalar(&inside, build_constant(&outside, element, 0));
  give_start(c, projection, input_identity(c->context, zero, 0), true);
}

// The copy is the value of no `fby`, so it gets an `fby` of its own, which keeps what an empty projection gives.
void copy_projected(Completion *c, const PlanNode *projection, bool is_placed) {
  const PlanRead *operand = node_value(projection);
  if (op_input(projection->op, 0).value != operand->result->value) return; // Already copied since the plan was built.
  PlanRead init = projection_init(c->plan, projection);
  is_placed &= has_carrying_loops(projection);
  Value *copy = copy_edge(c, operand, projection->rank, COPY_FOR_READERS);
  if (is_placed)
    place_copy(c, copy, projection, projection->loop_count, sequence_when_complete(read_producer(operand)));
  if (init.result && projection_may_be_empty(projection))
    give_start(c, projection, (Input){init.result->value, init.mapping}, is_placed);
}

// Copies the `value` of `fby` with a map that also reads the `fby`, and so puts it on a cycle. Only then may the
// readers of the `fby` run before the copy.
static Value *copy_onto_cycle(Completion *c, const PlanNode *fby) {
  begin_edit(c);
  const PlanRead *value = node_value(fby);
  Builder b = builder_before(c->context, fby->op);
  Input inputs[] = {{value->result->value, value->mapping},
                    input_identity(c->context, op_result(fby->op, 0), fby->rank)};
  Domain domain = {op_operand_values(c->arena, fby->op, 0), fby->rank, fby->shape};
  Op *map = build_domain_op(&b, OP_MAP, domain, inputs, 2, &inputs[0].value->type->element, 1);
  Builder body = builder_at_end(c->context, op_body(map), b.loc);
  build_simple(&body, OP_SAIR_RETURN, (Value *[]){body_input(map, 0)}, 1, NULL);
  map_put_int(&c->roles, map, COPY_WRITE_BACK);
  redirect_read(c, value, op_result(map, 0), inputs[1].mapping);
  return op_result(map, 0);
}

void copy_carried_value(Completion *c, const PlanNode *fby, bool is_placed) {
  const PlanRead *value = node_value(fby);
  Value *copy = is_placed && !value->is_cut ? copy_onto_cycle(c, fby) : copy_edge(c, value, fby->rank, COPY_WRITE_BACK);
  int depth = fby->loop_count;
  if (is_placed) place_copy(c, copy, fby, depth, sequence_after(fby->loops[depth - 1]->last->sequence, depth));
  if (map_get(&c->uncarried, value->result)) return;
  map_put(&c->uncarried, value->result, fby);
  VEC_EACH (read, value->result->reads) {
    const PlanNode *user = (*read)->user;
    if (node_is_projection(user) && *read == node_value(user) && projection_may_be_empty(user) &&
        projection_start(c->plan, user))
      copy_projected(c, user, is_placed);
  }
}

void copy_on_entry(Completion *c, const PlanNode *from_memref) {
  const PlanResult *result = from_memref->results;
  Input whole = input_identity(c->context, result->value, from_memref->rank);
  Value *copy = add_copy(c, from_memref, from_memref->rank, whole, COPY_ON_ENTRY);
  const PlanNode *last = from_memref->sequence < 0 ? NULL : c->plan->sequence.items[from_memref->sequence];
  if (last && last->loop_count) last = last->loops[0]->last;
  set_loops(c, copy, (LoopList){0}, sequence_after(last ? last->sequence : -1, 0));
  VEC_EACH (read, result->reads) replace_source(c, *read, copy);
}

void copy_on_exit(Completion *c, const PlanNode *to_memref, CopyRole role) {
  Value *copy = copy_edge(c, node_value(to_memref), to_memref->rank, role);
  set_loops(c, copy, (LoopList){0}, sequence_before(c->plan->sequence.count, 0));
}

// Where the given loops compute a value at the wrong time for some reader, that reader gets a value of its own, from
// clones that have no decisions yet. There are two cases. A value that a `none` loop rematerialises does not exist if
// that loop is empty:
//   for j { %t = … none;  %u = … %t }  %v = … %t      →      for j { %t = …;  %u = … %t }  %t1 = …  %v = … %t1
// And a ragged buffer needs all its bounds before the loop that fills it, even if that loop computes them.

typedef struct {
  Completion *c;
  bool *is_ill_timed;   // By node: whether a clone that reads the node needs a clone of it too.
  Map clones;           // From an op to its clone.
  PlanNodeList unwired; // The nodes whose clones still read the originals.
} Recomputer;

static Recomputer recomputer_create(Completion *c) {
  return (Recomputer){c, ARENA_NEW(c->arena, bool, c->plan->nodes.count), {.arena = c->arena}, {0}};
}

static Op *clone_once(Recomputer *r, PlanNode *node) {
  Completion *c = r->c;
  Op *clone = map_get(&r->clones, node->op);
  if (clone) return clone;
  begin_edit(c);
  Builder b = builder_after(c->context, node->op);
  clone = build_clone(&b, node->op, &(Map){.arena = c->arena});
  op_set_attr(c->context, clone, "instances", NULL);
  map_put(&r->clones, node->op, clone);
  map_put_int(&c->roles, clone, map_get_int(&c->roles, node->op));
  VEC_PUSH(c->arena, &r->unwired, node);
  return clone;
}

static Value *recomputed(Recomputer *r, const PlanResult *result) {
  return op_result(clone_once(r, result->node), result->value->index);
}

static void wire(Recomputer *r, const PlanRead *read) {
  Op *clone = map_get(&r->clones, read->user->op);
  if (r->is_ill_timed[read_producer(read)->id]) use_set(&clone->operands[read->operand], recomputed(r, read->result));
}

// A projection also depends on each `fby` that carries its operand, for what it gives when it is empty.
static void clone_carriers(Recomputer *r, const PlanNode *projection) {
  const PlanResult *operand = node_value(projection)->result;
  VEC_EACH (read, operand->carriers)
    if (r->is_ill_timed[operand->node->id]) clone_once(r, (*read)->user);
}

static void wire_clones(Recomputer *r) {
  while (r->unwired.count) {
    const PlanNode *node = VEC_POP(&r->unwired);
    if (node->op->kind == OP_MAP_REDUCE && !node_computes(node)) node = read_producer(node_value(node));
    if (node_is_projection(node)) clone_carriers(r, node);
    FOR_EACH_OPERAND (read, node) wire(r, read->operand >= 0 ? read : node_init(read_producer(read)));
  }
}

static bool runs_over(const PlanNode *node, const PlanNode *range) {
  for (int dim = 0; dim < node->parallel_rank; dim++)
    if (node_range(node, dim) == range) return !range->rank;
  return false;
}

static bool may_skip(const PlanNode *producer, int depth) {
  const PlanNode *range = producer->loops[depth]->span.range;
  return loop_repeats(producer, depth) && range && range->kind == OP_DYN_RANGE && !runs_over(producer, range);
}

const PlanLoop *loop_that_may_skip(const PlanRead *read) {
  const PlanNode *user = read->user, *producer = read_producer(read);
  int depth = common_loop_count(producer, user);
  if (node_is_projection(user) && depth > user->outer_count) depth = user->outer_count;
  for (; depth < node_finished_depth(producer); depth++)
    if (may_skip(producer, depth) && !runs_over(user, producer->loops[depth]->span.range))
      return producer->loops[depth];
  return NULL;
}

static bool can_clone(const PlanNode *node) {
  return !node_is_external(node) && !(op_effects(node->op) & (WRITES | ALLOCATES));
}

void recompute_for_outside_readers(Completion *c) {
  Recomputer r = recomputer_create(c);
  VEC_EACH (node, c->plan->nodes)
    for (int depth = 0; depth < node_finished_depth(*node); depth++)
      r.is_ill_timed[(*node)->id] |= may_skip(*node, depth) && can_clone(*node);
  VEC_EACH (node, c->plan->nodes) {
    FOR_EACH_VALUE_READ (read, *node) {
      bool is_spelled = read->operand >= 0 || read >= (*node)->bounds;
      if (is_spelled && read_needs_value(read) && r.is_ill_timed[read_producer(read)->id] && loop_that_may_skip(read))
        replace_source(c, read, recomputed(&r, read->result));
    }
  }
  wire_clones(&r);
}

// Marks what is computed in `loop`, and the ranges that follow from that.
static void mark_ill_timed_in(Recomputer *r, const PlanLoop *loop) {
  VEC_EACH (node, r->c->plan->nodes) {
    bool *is_ill_timed = &r->is_ill_timed[(*node)->id];
    *is_ill_timed = node_is_in(*node, loop);
    FOR_EACH_OPERAND (read, *node) *is_ill_timed |= !node_computes(*node) && r->is_ill_timed[read_producer(read)->id];
  }
}

// The clones run before the loop, so they must not depend on what it does to memory.
static bool can_run_ahead(const Recomputer *r, const PlanLoop *loop) {
  bool writes = false, reads = false;
  VEC_EACH (node, r->c->plan->nodes) {
    writes |= node_computes(*node) && node_is_in(*node, loop) && (op_effects((*node)->op) & WRITES);
    if (!map_get(&r->clones, (*node)->op)) continue;
    if (!can_clone(*node)) return false;
    reads |= op_effects((*node)->op) & READS;
  }
  return !(reads && writes);
}

bool recompute_bounds_before(Completion *c, const PlanLoop *loop, const PlanNodeList *ranges) {
  Recomputer r = recomputer_create(c);
  mark_ill_timed_in(&r, loop);
  VEC_EACH (range, *ranges)
    for (const PlanRead *bound = (*range)->inputs; bound < (*range)->bounds; bound++)
      if (r.is_ill_timed[read_producer(bound)->id])
        redirect_read(c, bound, recomputed(&r, bound->result), bound->mapping);
  wire_clones(&r);
  return r.clones.count && can_run_ahead(&r, loop);
}
