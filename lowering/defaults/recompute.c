// Where the given loops compute a value at the wrong time for some reader, that reader gets a value of its own, from
// clones that have no decisions yet. Nothing that a `none` loop rematerialises exists if that loop is empty:
//   for j { %t = … none;  %u = … %t }  %v = … %t      →      for j { %t = …;  %u = … %t }  %t1 = …  %v = … %t1
// And a ragged buffer needs all its bounds before the loop that fills it, even if that loop computes them.
#include "lowering/defaults/completion.h"
#include "sair/analysis/analysis.h"

typedef struct {
  Completion *c;
  bool *is_ill_timed; // By node: whether a clone that reads it needs a clone of it too.
  Map clones;         // By op.
  NodeList unwired;   // Those whose clones still read the originals.
} Recomputer;

static Recomputer recomputer_create(Completion *c) {
  return (Recomputer){c, ARENA_NEW(c->arena, bool, c->plan->nodes.count), {.arena = c->arena}, {0}};
}

static Op *clone_once(Recomputer *r, Node *node) {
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

static Value *recomputed(Recomputer *r, const Result *result) {
  return op_result(clone_once(r, result->node), result->value->index);
}

static void wire(Recomputer *r, const Read *read) {
  Op *clone = map_get(&r->clones, read->user->op);
  if (r->is_ill_timed[read_producer(read)->id]) use_set(&clone->operands[read->operand], recomputed(r, read->result));
}

// A projection also depends on each `fby` that carries its operand, for what it gives when it is empty.
static void clone_carriers(Recomputer *r, const Node *projection) {
  const Result *operand = node_value(projection)->result;
  VEC_EACH (read, operand->carriers)
    if (r->is_ill_timed[operand->node->id]) clone_once(r, (*read)->user);
}

static void wire_clones(Recomputer *r) {
  while (r->unwired.count) {
    const Node *node = VEC_POP(&r->unwired);
    if (node->op->kind == OP_MAP_REDUCE && !node_computes(node)) node = read_producer(node_value(node));
    if (node_is_projection(node)) clone_carriers(r, node);
    FOR_EACH_OPERAND (read, node) wire(r, read->operand >= 0 ? read : node_init(read_producer(read)));
  }
}

static bool runs_over(const Node *node, const Node *range) {
  for (int dim = 0; dim < node->parallel_rank; dim++)
    if (node_range(node, dim) == range) return !range->rank;
  return false;
}

static bool may_skip(const Node *producer, int depth) {
  const Node *range = producer->loops[depth]->span.range;
  return loop_repeats(producer, depth) && range && range->kind == OP_DYN_RANGE && !runs_over(producer, range);
}

const Loop *loop_that_may_skip(const Read *read) {
  const Node *user = read->user, *producer = read_producer(read);
  int depth = common_loop_count(producer, user);
  if (node_is_projection(user) && depth > user->outer_count) depth = user->outer_count;
  for (; depth < node_home(producer); depth++)
    if (may_skip(producer, depth) && !runs_over(user, producer->loops[depth]->span.range))
      return producer->loops[depth];
  return NULL;
}

static bool can_clone(const Node *node) {
  return !node_is_external(node) && !(op_effects(node->op) & (WRITES | ALLOCATES));
}

void recompute_for_outside_readers(Completion *c) {
  Recomputer r = recomputer_create(c);
  VEC_EACH (node, c->plan->nodes)
    for (int depth = 0; depth < node_home(*node); depth++)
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
static void mark_ill_timed_in(Recomputer *r, const Loop *loop) {
  VEC_EACH (node, r->c->plan->nodes) {
    bool *is_ill_timed = &r->is_ill_timed[(*node)->id];
    *is_ill_timed = node_is_in(*node, loop);
    FOR_EACH_OPERAND (read, *node) *is_ill_timed |= !node_computes(*node) && r->is_ill_timed[read_producer(read)->id];
  }
}

// The clones run before the loop, so they must not depend on what it does to memory.
static bool can_run_ahead(const Recomputer *r, const Loop *loop) {
  bool writes = false, reads = false;
  VEC_EACH (node, r->c->plan->nodes) {
    writes |= node_computes(*node) && node_is_in(*node, loop) && (op_effects((*node)->op) & WRITES);
    if (!map_get(&r->clones, (*node)->op)) continue;
    if (!can_clone(*node)) return false;
    reads |= op_effects((*node)->op) & READS;
  }
  return !(reads && writes);
}

bool recompute_bounds_before(Completion *c, const Loop *loop, const NodeList *ranges) {
  Recomputer r = recomputer_create(c);
  mark_ill_timed_in(&r, loop);
  VEC_EACH (range, *ranges)
    for (const Read *bound = (*range)->inputs; bound < (*range)->bounds; bound++)
      if (r.is_ill_timed[read_producer(bound)->id])
        redirect_read(c, bound, recomputed(&r, bound->result), bound->mapping);
  wire_clones(&r);
  return r.clones.count && can_run_ahead(&r, loop);
}
