// Adds copies, and places them. A copy shares the loops of the node that it serves down to some depth, and runs over
// the rest of its domain as that node's producer does, with the same marks:
//   for jc { for kc { for i parallel { for k { for j vectorize { sum } } } } }
//   for jc { for i' parallel { for j' vectorize { copy of init } }  for kc { … } }
#include "lowering/defaults/completion.h"
#include "sair/analysis/analysis.h"

// Between two nodes come the copies after the first, innermost first; then those before the second, outermost first.
enum { GAP = MAX_LOOPS + 1, SPACING = 2 * GAP + 1 };

int64_t sequence_before(int sequence, int depth) { return (int64_t)sequence * SPACING - GAP + depth; }
int64_t sequence_after(int sequence, int depth) { return (int64_t)sequence * SPACING + GAP - depth; }

void begin_edit(Completion *c) {
  if (!c->is_stale) write_decisions(c, SPACING);
  c->is_stale = true;
}

CopyRole copy_role(const Completion *c, const Result *result) {
  return (CopyRole)map_get_int(&c->roles, result->node->op);
}

void redirect_read(const Completion *c, const Read *read, Value *value, const Mapping *mapping) {
  op_set_input(c->context, read->user->op, read->operand - read->user->rank, (Input){value, mapping});
}

void replace_source(const Completion *c, const Read *read, Value *value) {
  if (read < read->user->bounds) {
    if (read->operand >= 0) redirect_read(c, read, value, read->mapping);
    return;
  }
  for (int dim = 0; dim < read->user->rank; dim++) {
    const Node *range = node_range(read->user, dim);
    for (const Read *bound = range->inputs; bound < range->bounds; bound++)
      if (bound->result == read->result) redirect_read(c, bound, value, bound->mapping);
  }
}

bool has_carrying_loops(const Node *node) {
  for (int dim = node->parallel_rank; dim < node->rank; dim++)
    if (expr_contains(node->point->exprs[dim], EXPR_NONE)) return false;
  return true;
}

bool read_is_permutation(const Read *read) {
  const Node *user = read->user, *producer = read_producer(read);
  bool is_init = user->kind == OP_FBY && read == node_init(user);
  if (read->mapping->count != (is_init ? user->parallel_rank : user->rank)) return false;
  for (int i = 0; i < read->mapping->count; i++) {
    const Expr *entry = read->mapping->exprs[i];
    if (entry->kind != EXPR_DIM) return false;
    const Node *a = node_range(user, entry->dim), *b = node_range(producer, i);
    if (a != b && a->kind != OP_PLACEHOLDER && b->kind != OP_PLACEHOLDER) return false;
  }
  return true;
}

bool projection_may_be_empty(const Node *projection) {
  for (int dim = projection->parallel_rank; dim < projection->rank; dim++)
    if (projection->shape->dims[dim].range->kind == TYPE_DYN_RANGE) return true;
  return false;
}

// Over the first `rank` dimensions of `model`, and next to it in the text.
static Value *add_copy(Completion *c, const Node *model, int rank, Input source, CopyRole role) {
  begin_edit(c);
  bool follows = source.value->op == model->op;
  Builder b = follows ? builder_after(c->context, model->op) : builder_before(c->context, model->op);
  Domain domain = {op_operand_values(c->arena, model->op, 0), rank, shape_prefix(c->context, model->shape, rank)};
  Value *copy = build_copy(&b, domain, source);
  map_put_int(&c->roles, copy->op, role);
  return copy;
}

static Value *copy_edge(Completion *c, const Read *read, int rank, CopyRole role) {
  Value *copy = add_copy(c, read->user, rank, (Input){read->result->value, read->mapping}, role);
  redirect_read(c, read, copy, mapping_identity(c->context, read->user->rank, rank));
  return copy;
}

typedef VEC(LoopDecision) LoopList;

static LoopDecision loop_like(const Loop *loop, const char *name, const Expr *iter) {
  return (LoopDecision){name, iter, loop->unroll, loop->vectorize, .parallel = loop->parallel, .align = loop->align};
}

// Adds fresh twins of the loops beyond `depth` in which the model's value is computed, as far as they concern the copy.
static void imitate_producer(Completion *c, const Node *model, int rank, int depth, LoopList *loops) {
  const Mapping *mapping = mapping_identity(c->context, rank, rank);
  for (; node_is_carried(model); model = read_producer(node_value(model)))
    mapping = mapping_compose(c->context, mapping, node_value(model)->mapping);
  for (; depth < model->loop_count; depth++) {
    const Expr *iter = expr_through(c->context, mapping, model->iters->exprs[depth]);
    if (!expr_contains(iter, EXPR_NONE))
      VEC_PUSH(c->arena, loops, loop_like(model->loops[depth], fresh_loop_name(c), iter));
  }
}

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

static void place(Completion *c, Value *copy, const Node *model, int depth, int64_t sequence) {
  LoopList loops = {0};
  for (int i = 0; i < depth; i++)
    VEC_PUSH(c->arena, &loops, loop_like(model->loops[i], model->loops[i]->name, model->iters->exprs[i]));
  const Shape *shape = copy->type->shape;
  imitate_producer(c, model, (int)shape->rank, depth, &loops);
  if (nest_problem(c->context, shape, nest_of_loops(c->context, (int)shape->rank, loops.items, loops.count)))
    loops.count = depth;
  set_loops(c, copy, loops, sequence);
}

// Just after the node's result is complete. An `fby` on a cycle is complete when an iteration begins.
static int64_t sequence_at_home(const Node *node) {
  int depth = node_home(node);
  while (node_is_projection(node) && node->outer_count == node->loop_count) node = read_producer(node_value(node));
  if (depth < node->loop_count) return sequence_after(node->loops[depth]->last->sequence, depth);
  if (node->kind != OP_FBY || !depth) return sequence_after(node->sequence, depth);
  const Loop *loop = node->loops[depth - 1];
  return node_value(node)->is_cut ? sequence_before(loop->first->sequence, depth)
                                  : sequence_after(node->sequence, depth);
}

Value *copy_at_home(Completion *c, const Result *result, CopyRole role) {
  const Node *node = result->node;
  int rank = (int)result->value->type->shape->rank;
  Value *copy = add_copy(c, node, rank, input_identity(c->context, result->value, rank), role);
  place(c, copy, node, node_home(node), sequence_at_home(node));
  return copy;
}

void copy_init(Completion *c, const Node *fby) {
  int depth = fby->outer_count;
  const Node *next = depth < fby->loop_count ? fby->loops[depth]->first : read_producer(node_value(fby));
  Value *copy = copy_edge(c, node_init(fby), fby->parallel_rank, COPY_OF_INIT);
  place(c, copy, fby, depth, sequence_before(next->sequence, depth));
}

// Adds an `fby` that nothing reads, whose `init` is what `projection` gives when it is empty. It starts from a copy,
// which keeps the projection's storage apart from that of `init`.
static void give_start(Completion *c, const Node *projection, Input init, bool is_placed) {
  int depth = projection->outer_count;
  Value *start = add_copy(c, projection, projection->parallel_rank, init, COPY_OF_INIT);
  if (is_placed) place(c, start, projection, depth, sequence_before(projection->loops[depth]->first->sequence, depth));
  Builder b = builder_before(c->context, projection->op);
  Input inputs[] = {input_identity(c->context, start, projection->rank), op_input(projection->op, 0)};
  build_domain_op(&b, OP_FBY, op_domain(c->context, projection->op), inputs, 2, &start->type->element, 1);
}

void start_from(Completion *c, const Node *projection, Input init) {
  if (!read_is_permutation(node_value(projection)))
    copy_edge(c, node_value(projection), projection->rank, COPY_FOR_READERS);
  give_start(c, projection, init, false);
}

void start_from_zero(Completion *c, const Node *projection) {
  const Type *element = projection->results[0].value->type->element;
  if (!projection_may_be_empty(projection) || projection_start(c->plan, projection)) return;
  if (!type_is_scalar(element) && element->kind != TYPE_VECTOR) return;
  Builder outside = builder_before(c->context, c->program), inside = builder_before(c->context, projection->op);
  Value *zero = build_from_scalar(&inside, build_constant(&outside, element, 0));
  give_start(c, projection, input_identity(c->context, zero, 0), true);
}

// The copy is the value of no `fby`, so it needs one of its own to keep what an empty projection gives.
void copy_projected(Completion *c, const Node *projection, bool is_placed) {
  const Read *operand = node_value(projection);
  if (op_input(projection->op, 0).value != operand->result->value) return; // Already copied since the plan was built.
  Read init = projection_init(c->plan, projection);
  is_placed &= has_carrying_loops(projection);
  Value *copy = copy_edge(c, operand, projection->rank, COPY_FOR_READERS);
  if (is_placed) place(c, copy, projection, projection->loop_count, sequence_at_home(read_producer(operand)));
  if (init.result && projection_may_be_empty(projection))
    give_start(c, projection, (Input){init.result->value, init.mapping}, is_placed);
}

// A copy of the `value` that also reads the `fby`, and so puts it on a cycle. Only then may its readers come first.
static Value *hold_back(Completion *c, const Node *fby) {
  begin_edit(c);
  const Read *value = node_value(fby);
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

void copy_carried_value(Completion *c, const Node *fby, bool is_placed) {
  const Read *value = node_value(fby);
  Value *copy = is_placed && !value->is_cut ? hold_back(c, fby) : copy_edge(c, value, fby->rank, COPY_WRITE_BACK);
  int depth = fby->loop_count;
  if (is_placed) place(c, copy, fby, depth, sequence_after(fby->loops[depth - 1]->last->sequence, depth));
  if (map_get(&c->uncarried, value->result)) return;
  map_put(&c->uncarried, value->result, fby);
  VEC_EACH (read, value->result->reads) {
    const Node *user = (*read)->user;
    if (node_is_projection(user) && *read == node_value(user) && projection_may_be_empty(user) &&
        projection_start(c->plan, user))
      copy_projected(c, user, is_placed);
  }
}

void copy_on_entry(Completion *c, const Node *from_memref) {
  const Result *result = from_memref->results;
  Input whole = input_identity(c->context, result->value, from_memref->rank);
  Value *copy = add_copy(c, from_memref, from_memref->rank, whole, COPY_ON_ENTRY);
  const Node *last = from_memref->sequence < 0 ? NULL : c->plan->sequence.items[from_memref->sequence];
  if (last && last->loop_count) last = last->loops[0]->last;
  set_loops(c, copy, (LoopList){0}, sequence_after(last ? last->sequence : -1, 0));
  VEC_EACH (read, result->reads) replace_source(c, *read, copy);
}

void copy_on_exit(Completion *c, const Node *to_memref, CopyRole role) {
  Value *copy = copy_edge(c, node_value(to_memref), to_memref->rank, role);
  set_loops(c, copy, (LoopList){0}, sequence_before(c->plan->sequence.count, 0));
}
