// Builds the loop tree from the names in each `loop_nest`, and settles each loop's range. Nodes that do not compute
// inherit their loops from an operand. Equal names are one loop, so one walk in sequence builds the tree:
//   [i, j], [i, k], [l]      →      i { j { … } k { … } } l { … }
// This checks the rules `same-outer-loops`, `same-loop-range` and `contiguous-loop`.
#include "sair/analysis/legality.h"
#include "sair/analysis/nests.h"

static PlanLoop *open_loop(Plan *plan, PlanLoop *parent, const LoopDecision *decision, PlanNode *first) {
  PlanLoop *loop = ARENA_NEW(plan->arena, PlanLoop, 1);
  *loop = (PlanLoop){.name = decision->name,
                     .parent = parent,
                     .depth = parent->depth + 1,
                     .id = plan->loops.count,
                     .unroll = decision->unroll,
                     .vectorize = decision->vectorize,
                     .parallel = decision->parallel,
                     .align = decision->align,
                     .private_copies = decision->private_copies,
                     .first = first};
  VEC_PUSH(plan->arena, &plan->loops, loop);
  VEC_PUSH(plan->arena, &parent->body, (PlanStatement){.loop = loop});
  return loop;
}

static const char *differing_mark(const PlanLoop *loop, const LoopDecision *decision) {
  if (loop->unroll != decision->unroll) return "unroll";
  if (loop->vectorize != decision->vectorize) return "vectorize";
  if (loop->align != decision->align) return "align";
  if (loop->private_copies != decision->private_copies) return "private";
  return loop->parallel != decision->parallel ? "parallel" : NULL;
}

static const char *place_spelling(const Plan *plan, const PlanLoop *parent) {
  return parent->parent ? arena_printf(plan->arena, "directly inside \"%s\"", parent->name) : "outermost";
}

static bool check_same_loop(const Plan *plan, const PlanNode *node, const PlanLoop *parent, const PlanLoop *loop) {
  if (loop->parent != parent) {
    NODE_ERROR(plan, node, "loop \"%s\" is %s here, but a name stands for one loop", loop->name,
               place_spelling(plan, parent));
    return NODE_NOTE(plan, loop->first, "here it is %s", place_spelling(plan, loop->parent));
  }
  const char *mark = differing_mark(loop, &node->decisions.loops[loop->depth]);
  if (mark) {
    NODE_ERROR(plan, node, "the ops in loop \"%s\" disagree about its '%s'", loop->name, mark);
    return NODE_NOTE(plan, loop->first, "the loop starts here");
  }
  if (VEC_LAST(parent->body).loop == loop) return true;
  NODE_ERROR(plan, node, "loop \"%s\" has already ended: the ops in a loop must be neighbours in the sequence",
             loop->name);
  return NODE_NOTE(plan, loop->last, "the loop ends with this op");
}

static void set_iters(const Plan *plan, PlanNode *node, const Mapping *iters) {
  node->iters = iters;
  node->loop_count = iters->count;
  node->point = mapping_invert(plan->context, iters);
  node->outer_count = 0;
  while (node->outer_count < iters->count && !(loop_dims(node, node->outer_count) & second_dims(node)))
    node->outer_count++;
}

static bool place_in_tree(Plan *plan, Map *by_name, PlanNode *node) {
  const Decisions *decisions = &node->decisions;
  node->has_loops = true;
  node->loops = ARENA_NEW(plan->arena, PlanLoop *, decisions->loop_count);
  set_iters(plan, node, nest_of_loops(plan->context, node->rank, decisions->loops, decisions->loop_count));
  PlanLoop *parent = plan->root;
  for (int depth = 0; depth < decisions->loop_count; depth++) {
    PlanLoop *loop = map_get(by_name, decisions->loops[depth].name);
    if (loop && !check_same_loop(plan, node, parent, loop)) return false;
    if (!loop) loop = open_loop(plan, parent, &decisions->loops[depth], node);
    map_put(by_name, loop->name, loop);
    loop->last = node;
    parent = node->loops[depth] = loop;
  }
  VEC_PUSH(plan->arena, &parent->body, (PlanStatement){.node = node});
  return true;
}

static bool report_other_range(const Plan *plan, const PlanLoop *loop, const PlanNode *first_with_range,
                               const PlanNode *node, Span span) {
  const char *here = span_spelling(plan, &span), *there = span_spelling(plan, &loop->span);
  if (span.range == loop->span.range && span.step == loop->span.step)
    there = arena_printf(plan->arena, "%s, with bounds that follow another loop", there);
  NODE_ERROR(plan, node, "loop \"%s\" runs over %s here, but the ops in a loop must give it one range", loop->name,
             here);
  return NODE_NOTE(plan, first_with_range, "here it runs over %s", there);
}

static bool settle_span(const Plan *plan, PlanLoop *loop) {
  SpanFrame frame = {.context = plan->context, .outer = loop_spans(plan, loop->parent, 0), .depth = loop->depth};
  const PlanNode *first_with_range = NULL;
  for (int i = loop->first->sequence; i <= loop->last->sequence; i++) {
    const PlanNode *node = plan->sequence.items[i];
    if (!node_is_in(node, loop)) continue;
    frame.sources = domain_spans(plan, node);
    frame.rename = node->point;
    Span span;
    const char *problem = span_of(&frame, node->iters->exprs[loop->depth], &span);
    if (problem) return NODE_ERROR(plan, node, "loop \"%s\" has no range: %s", loop->name, problem);
    if (!span.step) continue;
    if (!first_with_range) {
      first_with_range = node;
      loop->span = span;
    } else if (!spans_equal(&span, &loop->span) && rule_applies(plan->context, RULE_SAME_LOOP_RANGE)) {
      return report_other_range(plan, loop, first_with_range, node, span);
    }
  }
  return first_with_range || NODE_ERROR(plan, loop->first, "loop \"%s\" has no range: %s", loop->name,
                                        "every op in it gives it 'none' or a placeholder");
}

// The operand that a node inherits its loops from, or null.
static const PlanRead *loop_source(const PlanNode *node) {
  if (node_is_carried(node)) return node_value(node);
  return node_is_external(node) ? &node->inputs[0] : NULL;
}

static void inherit_loops(const Plan *plan, PlanNode *node) {
  const PlanRead *read = loop_source(node);
  const PlanNode *producer = read_producer(read);
  if (!producer->has_loops) return;
  int count = node_is_projection(producer) ? producer->outer_count : producer->loop_count;
  const Mapping *iters =
      mapping_compose(plan->context, read->mapping, nest_prefix(plan->context, producer->iters, count));
  // The `fby` of a `map_reduce` that reduces over nothing stays beside its map.
  if (node->kind == OP_FBY && (second_dims(node) || node->op->kind == OP_FBY))
    while (count && !(expr_dims(iters->exprs[count - 1]) & second_dims(node))) count--;
  iters = nest_prefix(plan->context, iters, count);
  if (!mapping_invert(plan->context, iters)) return;

  node->has_loops = true;
  node->loops = producer->loops;
  set_iters(plan, node, iters);
  for (int depth = node->outer_count; node_is_carried(node) && depth < count; depth++)
    VEC_PUSH(plan->arena, &node->loops[depth]->carried, node);
}

// An `fby` inherits from a node that may come later, so each chain of such operands is followed to its end first.
static void inherit_all_loops(const Plan *plan) {
  bool *is_seen = ARENA_NEW(plan->arena, bool, plan->nodes.count);
  PlanNodeList chain = {0};
  VEC_EACH (start, plan->nodes) {
    for (PlanNode *node = *start; loop_source(node) && !is_seen[node->id]; node = read_producer(loop_source(node))) {
      is_seen[node->id] = true;
      VEC_PUSH(plan->arena, &chain, node);
    }
    while (chain.count) inherit_loops(plan, VEC_POP(&chain));
  }
}

bool plan_loops(Plan *plan) {
  plan->root = ARENA_NEW(plan->arena, PlanLoop, 1);
  plan->root->depth = plan->root->id = -1;
  Map by_name = {.arena = plan->arena};
  VEC_EACH (node, plan->nodes) {
    if (!(*node)->decisions.has_loops)
      set_iters(plan, *node, mapping_make(plan->context, (*node)->rank, NULL, 0));
    else if (!place_in_tree(plan, &by_name, *node))
      return false;
  }
  VEC_EACH (loop, plan->loops)
    if (!settle_span(plan, *loop)) return false;
  inherit_all_loops(plan);
  return true;
}

// Reductions. An `fby` is one if a single map reads it and gives its next value, and nobody sees any value but the
// last. Only then is the order in which the loops combine its terms invisible.

uint64_t carried_dims(const PlanRead *read) {
  uint64_t dims = 0;
  for (int i = 0; i < read->mapping->count; i++)
    if (expr_dims(read->mapping->exprs[i]) & second_dims(read->user)) dims |= UINT64_C(1) << i;
  return dims;
}

bool is_split_reduction(const PlanResult *result, const PlanLoop *loop) {
  VEC_EACH (read, result->carriers)
    if ((*read)->user->reduction && loop_is_sequential(loop, (*read)->user)) return true;
  return false;
}

static bool only_last_is_used(const PlanResult *next, const PlanRead *value) {
  VEC_EACH (read, next->reads) {
    const PlanNode *user = (*read)->user;
    if (*read == value) continue;
    if (!read_shares_storage(*read) || *read != node_value(user)) return false;
    bool gives_last = user->kind == OP_PROJ_LAST || (user->kind == OP_FBY && !user->results[0].reads.count);
    if (!gives_last || (carried_dims(value) & ~carried_dims(*read))) return false;
  }
  return true;
}

// The input of the map that holds the previous point's `next`, or -1.
static int find_accumulator(const Plan *plan, const PlanResult *next) {
  const PlanNode *map = next->node;
  for (int i = 0; i < map->input_count; i++) {
    const PlanNode *fby = read_producer(&map->inputs[i]);
    if (fby->kind != OP_FBY || node_value(fby)->result != next || fby->results[0].reads.count != 1) continue;
    const Mapping *round_trip = mapping_compose(plan->context, map->inputs[i].mapping, node_value(fby)->mapping);
    if (fby->rank == map->rank && mapping_is_identity(round_trip) && only_last_is_used(next, node_value(fby))) return i;
  }
  return -1;
}

static bool reads_fby(const PlanNode *map) {
  for (int i = 0; i < map->input_count; i++)
    if (read_producer(&map->inputs[i])->kind == OP_FBY) return true;
  return false;
}

static void find_reductions(const Plan *plan, const PlanNode *map) {
  int *accumulators = ARENA_NEW(plan->arena, int, map->result_count);
  for (int i = 0; i < map->result_count; i++)
    accumulators[i] = map->op->kind == OP_MAP_REDUCE ? i : find_accumulator(plan, &map->results[i]);
  const Reduction *reductions = reductions_find(plan->arena, map->op, accumulators);
  for (int i = 0; i < map->result_count; i++) {
    if (reductions[i].kind != REDUCTION_PAYLOAD) continue;
    const PlanNode *payload = read_producer(&map->inputs[accumulators[i]]);
    const PlanNode *key = read_producer(&map->inputs[accumulators[reductions[i].key]]);
    if (payload->parallel_rank != key->parallel_rank || node_value(payload)->mapping != node_value(key)->mapping)
      return;
  }
  for (int i = 0; i < map->result_count; i++)
    if (reductions[i].kind != REDUCTION_NONE) read_producer(&map->inputs[accumulators[i]])->reduction = &reductions[i];
}

void plan_reductions(Plan *plan) {
  VEC_EACH (node, plan->sequence)
    if ((*node)->kind == OP_MAP && (*node)->has_loops && reads_fby(*node)) find_reductions(plan, *node);
}
