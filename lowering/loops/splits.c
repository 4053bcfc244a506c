// Finds the reductions that a marked loop must split, and lays out their partial results: a chunk, then the parallel
// loops inside, then a lane.
#include "lowering/loops/splits.h"

#include "sair/support/support.h"

static bool have_same_loops(const Node *a, const Node *b) {
  if (a->loop_count != b->loop_count) return false;
  for (int depth = 0; depth < a->loop_count; depth++)
    if (loop_is_sequential(a->loops[depth], a) != loop_is_sequential(a->loops[depth], b)) return false;
  return true;
}

// Whether `next` is seen only through projections that are other names for `fby`.
static bool is_seen_only_at_end(const Emitter *e, const Result *next, const Node *fby) {
  VEC_EACH (read, next->reads) {
    const Node *user = (*read)->user;
    if (user != fby && !(node_is_projection(user) && projected_fby(e->plan, user) == fby)) return false;
  }
  return true;
}

// The map's reductions that run along the same loops as `model`.
static void find_partials(Emitter *e, Split *split, const Node *model) {
  for (int i = 0; i < split->map->input_count; i++) {
    Node *fby = read_producer(&split->map->inputs[i]);
    if (!fby->reduction || (e->machine->strict_fp && reduction_is_inexact(fby->reduction))) continue;
    if (split->kind == SPLIT_BLOCKS && !reduction_sums_floats(fby->reduction)) continue;
    Result *next = fby->inputs[1].result;
    if (have_same_loops(fby, model) && is_seen_only_at_end(e, next, fby))
      VEC_PUSH(e->arena, &split->partials,
               (Partial){.split = split, .fby = fby, .next = next, .reduction = fby->reduction});
  }
}

// Lanes keep their partial results for as long as they can: across all sequential loops of one thread.
static Loop *lane_start(const Emitter *e, Loop *loop, const Node *fby) {
  const Loop *threaded = threaded_loop_around(e, loop);
  int depth = (int)max_int(fby->outer_count, threaded ? threaded->depth : 0);
  while (!loop_is_sequential(fby->loops[depth], fby)) depth++;
  return fby->loops[depth];
}

Split *split_create(Emitter *e, SplitKind kind, Loop *loop, Loop *start, const Node *fby) {
  Split *split = ARENA_NEW(e->arena, Split, 1);
  Node *map = read_producer(&fby->inputs[1]);
  *split = (Split){kind, map, loop, start, .lane_loop = kind == SPLIT_LANES ? loop : NULL};
  split->inner = sweep_create(e, map, map->loop_count);
  int rank = 1;
  for (int depth = split->start->depth; depth < map->loop_count; depth++) {
    if (loop_is_sequential(map->loops[depth], fby)) continue;
    sweep_need_level(&split->inner, depth);
    rank++;
  }
  if (split->inner.depth <= split->start->depth && rank <= MAX_RANK) find_partials(e, split, fby);
  return split;
}

bool splits_find(Emitter *e, Loop *loop, SplitKind kind, SplitList *found) {
  Map covered = {.arena = e->arena};
  VEC_EACH (entry, loop->carried) {
    const Node *node = *entry;
    if (!node->results->buffer && !loop_is_sequential(loop, node)) return false;
    if (!loop_is_sequential(loop, node)) continue;
    const Node *fby = node->kind == OP_FBY ? node : projected_fby(e->plan, node);
    if (!fby || !fby->reduction) return false;
    if (map_get(&covered, fby)) continue;
    Split *split = split_create(e, kind, loop, kind == SPLIT_LANES ? lane_start(e, loop, fby) : loop, fby);
    VEC_EACH (partial, split->partials) map_put(&covered, partial->fby, partial);
    if (!map_get(&covered, fby)) return false;
    VEC_PUSH(e->arena, found, split);
  }
  return true;
}

static Temporary *add_array(Emitter *e, const Split *split, const Type *element) {
  bool is_per_thread = split->kind != SPLIT_CHUNKS && loop_state(e, split->start)->is_threaded;
  Temporary *array =
      temporary_create(e, element, is_per_thread ? split->start : split->start->parent, split->map, split->map);
  array->stack_depth = split->start->depth;
  array->lane_loop = split->lane_loop;
  if (split->kind == SPLIT_CHUNKS) {
    int64_t iterations = split->loop->span.max_count;
    temporary_add_size(e, array, iterations == DYNAMIC ? MAX_CHUNKS : min_int(iterations, MAX_CHUNKS));
  }
  for (int depth = split->start->depth; depth < split->inner.levels.count; depth++)
    if (split->inner.levels.items[depth].is_swept) temporary_add_level(e, array, &split->inner, depth);
  temporary_place(e, array);
  return array;
}

void split_adopt(Emitter *e, Split *split) {
  for (int depth = split->start->depth; depth < split->inner.levels.count; depth++) {
    const Loop *loop = split->map->loops[depth];
    split->inner.levels.items[depth].unroll = loop->unroll;
    split->inner.levels.items[depth].vectorize = split->lane_loop ? 0 : loop_state(e, loop)->lanes;
  }
  VEC_EACH (partial, split->partials) {
    partial->array = add_array(e, split, partial->reduction->type);
    if (partial->reduction->kind != REDUCTION_KEY) continue;
    for (int depth = split->start->depth; depth <= split->loop->depth; depth++)
      if (!split->inner.levels.items[depth].is_swept)
        VEC_PUSH(e->arena, &partial->moments, add_array(e, split, type_index(e->context)));
  }
  LoopState *state = loop_state(e, split->start);
  SplitList *lists[] = {&state->chunk_splits, &state->lane_splits, &state->block_splits};
  VEC_PUSH(e->arena, lists[split->kind], split);
}
