// Finds the `fby` nodes that are reductions: one map reads the `fby` and gives its next value, and nobody sees any
// value but the last. Only then is the order in which they combine invisible.
#include "sair/analysis/nests.h"
#include "sair/analysis/stages.h"

uint64_t carried_dims(const Read *read) {
  uint64_t dims = 0;
  for (int i = 0; i < read->mapping->count; i++)
    if (expr_dims(read->mapping->exprs[i]) & second_dims(read->user)) dims |= UINT64_C(1) << i;
  return dims;
}

static bool only_last_is_used(const Result *next, const Read *value) {
  VEC_EACH (read, next->reads) {
    const Node *user = (*read)->user;
    if (*read == value) continue;
    if (!read_shares_storage(*read) || *read != node_value(user)) return false;
    bool gives_last = user->kind == OP_PROJ_LAST || (user->kind == OP_FBY && !user->results[0].reads.count);
    if (!gives_last || (carried_dims(value) & ~carried_dims(*read))) return false;
  }
  return true;
}

// The input of the map that holds the previous point's `next`, or -1.
static int find_accumulator(const Plan *plan, const Result *next) {
  const Node *map = next->node;
  for (int i = 0; i < map->input_count; i++) {
    const Node *fby = read_producer(&map->inputs[i]);
    if (fby->kind != OP_FBY || node_value(fby)->result != next || fby->results[0].reads.count != 1) continue;
    const Mapping *round_trip = mapping_compose(plan->context, map->inputs[i].mapping, node_value(fby)->mapping);
    if (fby->rank == map->rank && mapping_is_identity(round_trip) && only_last_is_used(next, node_value(fby))) return i;
  }
  return -1;
}

static bool reads_fby(const Node *map) {
  for (int i = 0; i < map->input_count; i++)
    if (read_producer(&map->inputs[i])->kind == OP_FBY) return true;
  return false;
}

static void find_reductions(const Plan *plan, const Node *map) {
  int *accumulators = ARENA_NEW(plan->arena, int, map->result_count);
  for (int i = 0; i < map->result_count; i++)
    accumulators[i] = map->op->kind == OP_MAP_REDUCE ? i : find_accumulator(plan, &map->results[i]);
  const Reduction *reductions = reductions_find(plan->arena, map->op, accumulators);
  for (int i = 0; i < map->result_count; i++) {
    if (reductions[i].kind != REDUCTION_PAYLOAD) continue;
    const Node *payload = read_producer(&map->inputs[accumulators[i]]);
    const Node *key = read_producer(&map->inputs[accumulators[reductions[i].key]]);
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
