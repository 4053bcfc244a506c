// What a `none` loop rematerialises is never computed if that loop is empty. A reader outside the loop therefore gets
// a value of its own, from a clone of the op that has no decisions yet:
//   for j { %t = … none;  %u = … %t }  %v = … %t      →      for j { %t = …;  %u = … %t }  %t1 = …  %v = … %t1
#include "lowering/defaults/completion.h"
#include "sair/analysis/layouts.h"

typedef struct {
  Completion *c;
  Map clones; // By op.
  VEC(const Read *) pending;
} Recomputer;

static bool runs_over(const Node *node, const Node *range) {
  for (int dim = 0; dim < node->parallel_rank; dim++)
    if (node_range(node, dim) == range) return !range->rank;
  return false;
}

static const Loop *skipping_loop(const Read *read, int depth) {
  const Node *producer = read_producer(read);
  for (; depth < node_home(producer); depth++) {
    const Node *range = producer->loops[depth]->span.range;
    if (!loop_repeats(producer, depth) || !range || range->kind == OP_STATIC_RANGE) continue;
    if (!runs_over(read->user, range) && !runs_over(producer, range)) return producer->loops[depth];
  }
  return NULL;
}

const Loop *loop_that_may_skip(const Read *read) {
  const Node *user = read->user;
  int common = common_loop_count(read_producer(read), user);
  return skipping_loop(read, node_is_projection(user) && common > user->outer_count ? user->outer_count : common);
}

static bool can_clone(const Node *node) {
  return !node_is_external(node) && !(op_effects(node->op) & (WRITES | ALLOCATES));
}

// The clone's operands that the program spells. For a `map_reduce`, those of its map and of each `fby`.
static void queue_operands(Recomputer *r, const Node *node) {
  if (node->op->kind == OP_MAP_REDUCE && !node_computes(node)) node = read_producer(node_value(node));
  for (const Read *read = node->inputs; read < node->bounds; read++)
    VEC_PUSH(r->c->arena, &r->pending, read->operand >= 0 ? read : node_init(read_producer(read)));
}

static Value *recomputed(Recomputer *r, const Result *result) {
  const Node *node = result->node;
  Op *clone = map_get(&r->clones, node->op);
  if (!clone) {
    begin_edit(r->c);
    Builder b = builder_after(r->c->context, node->op);
    clone = build_clone(&b, node->op, &(Map){.arena = r->c->arena});
    op_set_attr(r->c->context, clone, "instances", NULL);
    map_put(&r->clones, node->op, clone);
    queue_operands(r, node);
  }
  return op_result(clone, result->value->index);
}

void recompute_for_outside_readers(Completion *c) {
  Recomputer r = {c, {.arena = c->arena}, {0}};
  VEC_EACH (node, c->plan->nodes) {
    for (const Read *read = (*node)->inputs; read < (*node)->bounds; read++) {
      bool may_be_skipped = read->operand >= 0 && read_needs_value(read) && loop_that_may_skip(read);
      if (may_be_skipped && can_clone(read_producer(read)))
        redirect(c, read, recomputed(&r, read->result), read->mapping);
    }
  }
  while (r.pending.count) {
    const Read *read = VEC_POP(&r.pending);

    Op *clone = map_get(&r.clones, read->user->op);
    if (skipping_loop(read, 0) && can_clone(read_producer(read)))
      use_set(&clone->operands[read->operand], recomputed(&r, read->result));
  }
}
