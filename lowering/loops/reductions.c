// Splits the reductions under a marked loop. Each lane, or each chunk of iterations that a thread takes, folds into a
// partial result of its own, so that the iterations of the marked loop are independent:
//   P[0…W] = identity;   for group { for lane {vectorize} P[lane] += x };   total = init + reduction(P)
// The array of partial results is indexed by a chunk, then by the parallel loops inside, and then by a lane. The blocks
// of a long sum are partial results too: see blocks.c.
#include "lowering/loops/emitter.h"

static bool have_same_loops(const PlanNode *a, const PlanNode *b) {
  if (a->loop_count != b->loop_count) return false;
  for (int depth = 0; depth < a->loop_count; depth++)
    if (loop_is_sequential(a->loops[depth], a) != loop_is_sequential(a->loops[depth], b)) return false;
  return true;
}

// Whether `next` is seen only through projections that are other names for `fby`.
static bool is_seen_only_at_end(const PlanEmitter *e, const PlanResult *next, const PlanNode *fby) {
  VEC_EACH (read, next->reads) {
    const PlanNode *user = (*read)->user;
    if (user != fby && !(node_is_projection(user) && projected_fby(e->plan, user) == fby)) return false;
  }
  return true;
}

// Gives `split` the reductions of its map that run along the same loops as `model`.
static void find_partials(PlanEmitter *e, ReductionSplit *split, const PlanNode *model) {
  for (int i = 0; i < split->map->input_count; i++) {
    PlanNode *fby = read_producer(&split->map->inputs[i]);
    if (!fby->reduction || (e->machine->strict_fp && reduction_is_inexact(fby->reduction))) continue;
    if (split->kind == SPLIT_BLOCKS && !reduction_sums_floats(fby->reduction)) continue;
    PlanResult *next = node_value(fby)->result;
    if (have_same_loops(fby, model) && is_seen_only_at_end(e, next, fby))
      VEC_PUSH(e->arena, &split->partials,
               (PartialResult){.split = split, .fby = fby, .next = next, .reduction = fby->reduction});
  }
}

// The loop before which the lanes' partial results are set. They last across all sequential loops of one thread.
static PlanLoop *lane_start(const PlanEmitter *e, PlanLoop *loop, const PlanNode *fby) {
  const PlanLoop *threaded = threaded_loop_around(e, loop);
  int depth = (int)max_int(fby->outer_count, threaded ? threaded->depth : 0);
  while (!loop_is_sequential(fby->loops[depth], fby)) depth++;
  return fby->loops[depth];
}

ReductionSplit *split_create(PlanEmitter *e, SplitKind kind, PlanLoop *loop, PlanLoop *start, const PlanNode *fby) {
  ReductionSplit *split = ARENA_NEW(e->arena, ReductionSplit, 1);
  PlanNode *map = read_producer(node_value(fby));
  *split = (ReductionSplit){kind, map, loop, start, .lane_loop = kind == SPLIT_LANES ? loop : NULL};
  split->inner = subnest_create(e, map, map->loop_count);
  int rank = 1;
  for (int depth = split->start->depth; depth < map->loop_count; depth++) {
    if (loop_is_sequential(map->loops[depth], fby)) continue;
    subnest_need_level(&split->inner, depth);
    rank++;
  }
  if (split->inner.depth <= split->start->depth && rank <= MAX_RANK) find_partials(e, split, fby);
  return split;
}

bool splits_find(PlanEmitter *e, PlanLoop *loop, SplitKind kind, SplitList *found) {
  Map covered = {.arena = e->arena};
  VEC_EACH (entry, loop->carried) {
    const PlanNode *node = *entry;
    if (!node->results->buffer && !loop_is_sequential(loop, node)) return false;
    if (!loop_is_sequential(loop, node)) continue;
    const PlanNode *fby = node->kind == OP_FBY ? node : projected_fby(e->plan, node);
    if (!fby || !fby->reduction) return false;
    if (map_get(&covered, fby)) continue;
    ReductionSplit *split = split_create(e, kind, loop, kind == SPLIT_LANES ? lane_start(e, loop, fby) : loop, fby);
    VEC_EACH (partial, split->partials) map_put(&covered, partial->fby, partial);
    if (!map_get(&covered, fby)) return false;
    VEC_PUSH(e->arena, found, split);
  }
  return true;
}

static TemporaryArray *add_array(PlanEmitter *e, const ReductionSplit *split, const Type *element) {
  bool is_per_thread = split->kind != SPLIT_CHUNKS && loop_state(e, split->start)->is_threaded;
  TemporaryArray *array =
      temporary_create(e, element, is_per_thread ? split->start : split->start->parent, split->map, split->map);
  array->stack_depth = split->start->depth;
  array->lane_loop = split->lane_loop;
  if (split->kind == SPLIT_CHUNKS) {
    int64_t iterations = split->loop->span.max_count;
    temporary_add_size(e, array, iterations == DYNAMIC ? MAX_CHUNKS : min_int(iterations, MAX_CHUNKS));
  }
  for (int depth = split->start->depth; depth < split->inner.levels.count; depth++)
    if (split->inner.levels.items[depth].is_needed) temporary_add_level(e, array, &split->inner, depth);
  temporary_place(e, array);
  return array;
}

void split_adopt(PlanEmitter *e, ReductionSplit *split) {
  for (int depth = split->start->depth; depth < split->inner.levels.count; depth++) {
    const PlanLoop *loop = split->map->loops[depth];
    split->inner.levels.items[depth].unroll = loop->unroll;
    split->inner.levels.items[depth].vectorize = split->lane_loop ? 0 : loop_state(e, loop)->lanes;
  }
  VEC_EACH (partial, split->partials) {
    partial->array = add_array(e, split, partial->reduction->type);
    if (partial->reduction->kind != REDUCTION_KEY) continue;
    for (int depth = split->start->depth; depth <= split->loop->depth; depth++)
      if (!split->inner.levels.items[depth].is_needed)
        VEC_PUSH(e->arena, &partial->timestamps, add_array(e, split, type_index(e->context)));
  }
  LoopState *state = loop_state(e, split->start);
  SplitList *lists[] = {&state->chunk_splits, &state->lane_splits, &state->block_splits};
  VEC_PUSH(e->arena, lists[split->kind], split);
}

// The code that sets, updates and combines partial results. In an arg-min or arg-max, the key is the value that is
// compared. Each partial key has a timestamp, the position at which it was found, so that ties fall as they would in
// order.

enum { NEVER = -1 }; // The timestamp of a key that no point has replaced.

// Chunks are combined in order, so all that a chunk needs to record is whether its key was ever replaced.
static void record_timestamp(PlanEmitter *e, const PartialResult *key, Value *condition, bool replaces_if) {
  Builder *b = &e->b;
  const ReductionSplit *split = key->split;
  Value **indices = current_partial_indices(e, split);
  int depth = split->start->depth;
  VEC_EACH (timestamps, key->timestamps) {
    while (split->inner.levels.items[depth].is_needed) depth++;
    Value *now = split->kind == SPLIT_LANES ? e->axes[depth++].position : split->chunk;
    Value *before = build_load(b, (*timestamps)->memref, indices);
    build_store(b, build_select(b, condition, replaces_if ? now : before, replaces_if ? before : now),
                (*timestamps)->memref, indices);
  }
}

void partial_note_update(PlanEmitter *e, const PartialResult *partial, const Map *copies) {
  const Reduction *reduction = partial->reduction;
  if (reduction->kind == REDUCTION_KEY)
    record_timestamp(e, partial, value_copy(copies, reduction->comparison), reduction->replaces_if);
}

// Opens the loops over the split's elements that are not open already. Returns the loop over lanes, if it opened that.
static Op *elements_begin(PlanEmitter *e, ReductionSplit *split) {
  subnest_begin(e, &split->inner, NULL);
  if (!split->lane_loop || split->lane_loop->depth < e->depth) return NULL;
  LoopState *state = loop_state(e, split->lane_loop);
  Op *lanes = build_counted_loop(&e->b, build_index(&e->b, state->lanes), 1, NULL, 0);
  mark_loop(e->context, lanes, 0, state->lanes);
  state->lane = for_index(lanes);
  return lanes;
}

static void elements_end(PlanEmitter *e, ReductionSplit *split, Op *lanes) {
  if (lanes) build_for_end(&e->b, lanes, NULL);
  subnest_end(e, &split->inner, NULL);
}

static void store_identities(PlanEmitter *e, const ReductionSplit *split) {
  Builder *b = &e->b;
  Value **indices = current_partial_indices(e, split);
  VEC_EACH (partial, split->partials) {
    const Reduction *reduction = partial->reduction;
    build_store(b, build_constant(b, reduction->type, reduction->identity), partial->array->memref, indices);
    VEC_EACH (timestamps, partial->timestamps) build_store(b, build_index(b, NEVER), (*timestamps)->memref, indices);
  }
}

static void redirect(PlanEmitter *e, const PartialResult *partial, const PartialResult *target) {
  map_put(&e->partials, partial->fby->results, target);
  map_put(&e->partials, partial->next, target);
}

void split_begin(PlanEmitter *e, ReductionSplit *split) {
  Op *lanes = elements_begin(e, split);
  store_identities(e, split);
  elements_end(e, split, lanes);
  VEC_EACH (partial, split->partials) {
    partial->outer = map_get(&e->partials, partial->next);
    redirect(e, partial, partial);
  }
}

void split_end(PlanEmitter *e, ReductionSplit *split) {
  VEC_EACH (partial, split->partials) redirect(e, partial, partial->outer);
}

// Where the accumulator is kept outside the split.
static StorageAccess total_access(const PlanEmitter *e, const PartialResult *partial) {
  return partial->next->buffer ? write_access(e->plan, partial->next)
                               : (StorageAccess){.result = partial->fby->results};
}

static void add_block(PlanEmitter *e, ReductionSplit *split, bool is_last) {
  Builder *b = &e->b;
  b->loc = split->map->op->loc;
  Op *lanes = elements_begin(e, split);
  VEC_EACH (partial, split->partials) {
    redirect(e, partial, partial->outer);
    Value *total = access_load(e, total_access(e, partial)), *block = partial_load(e, partial);
    if (split->is_compensated && !is_last) {
      build_compensated_sum(b, &total, &block);
    } else {
      total = build_binary(b, OP_ADDF, total, block);
      block = build_constant(b, block->type, partial->reduction->identity);
    }
    access_store(e, total_access(e, partial), total);
    if (!is_last) partial_store(e, partial, block);
    redirect(e, partial, partial);
  }
  elements_end(e, split, lanes);
}

void split_add_block(PlanEmitter *e, ReductionSplit *split) { add_block(e, split, false); }
void split_add_last_block(PlanEmitter *e, ReductionSplit *split) { add_block(e, split, true); }

static Value *fold_lanes_at_once(PlanEmitter *e, const PartialResult *partial, Value *total) {
  Builder *b = &e->b;
  const Reduction *reduction = partial->reduction;
  int rank = partial->array->extents.count;
  Value **indices = partial_indices(e, partial->split, build_index(b, 0));
  Value **operands = ARENA_NEW(e->arena, Value *, 1 + rank);
  operands[0] = partial->array->memref;
  for (int dim = 0; dim < rank; dim++) operands[1 + dim] = indices[dim];
  const Type *vector = type_vector(e->context, reduction->type, VEC_LAST(partial->array->extents).size);
  Value *lanes = op_result(build_simple(b, OP_VECTOR_LOAD, operands, 1 + rank, vector), 0);

  // Without an accumulator, a sum would start at +0.
  if (!reduction->by_comparison) return build_vector_reduction(b, reduction->combine, lanes, total);
  return reduction_combine(b, reduction, total, build_vector_reduction(b, reduction->combine, lanes, NULL));
}

// Floats are added in `f64`, since there may be as many chunks as a block has terms.
static Value *fold_one_by_one(PlanEmitter *e, const PartialResult *partial, Value *total, Value *count) {
  Builder *b = &e->b;
  const Type *type = total->type;
  const Type *wide = reduction_sums_floats(partial->reduction) ? type_float(e->context, TYPE_F64) : type;
  total = build_cast(b, OP_EXTF, total, wide);
  Op *loop = build_counted_loop(b, count, 1, &total, 1);
  Value *part = build_load(b, partial->array->memref, partial_indices(e, partial->split, for_index(loop)));
  total = reduction_combine(b, partial->reduction, for_carried(loop, 0), build_cast(b, OP_EXTF, part, wide));
  build_for_end(b, loop, &total);
  return build_cast(b, OP_TRUNCF, op_result(loop, 0), type);
}

// Lanes are loaded as one vector, except for `i1`, whose vectors do not lie in memory as its arrays do.
static void combine_plain(PlanEmitter *e, const PartialResult *partial, Value *count) {
  Value *total = access_load(e, total_access(e, partial));
  bool at_once = partial->split->kind == SPLIT_LANES && total->type->bits >= 8;
  total = at_once ? fold_lanes_at_once(e, partial, total) : fold_one_by_one(e, partial, total, count);
  access_store(e, total_access(e, partial), total);
}

// Whether a partial result replaces the total. Each is a key followed by its timestamps.
static Value *build_replaces(Builder *b, const PartialResult *key, Value *const *total, Value *const *part) {
  Value *wins = build_bool(b, false);
  for (int i = key->timestamps.count; i >= 0; i--) {
    bool is_float = type_is_float(part[i]->type);
    Value *ties = build_compare(b, is_float ? CMPF_OEQ : CMPI_EQ, part[i], total[i]);
    Value *wins_here = i == 0
                           ? reduction_improves(b, key->reduction, total[0], part[0])
                           : build_compare(b, key->reduction->last_tie_wins ? CMPI_SGT : CMPI_SLT, part[i], total[i]);
    wins = build_binary(b, OP_ORI, wins_here, build_binary(b, OP_ANDI, ties, wins));
  }
  return wins;
}

// An array that is combined along with a key, and the accumulator that it stands for, which is null for a timestamp.
typedef struct {
  const TemporaryArray *array;
  const PartialResult *partial;
} KeyedArray;
typedef VEC(KeyedArray) KeyedArrayList;

static KeyedArrayList arrays_of_key(PlanEmitter *e, const PartialResult *key) {
  KeyedArrayList arrays = {0};
  VEC_PUSH(e->arena, &arrays, (KeyedArray){key->array, key});
  VEC_EACH (timestamps, key->timestamps) VEC_PUSH(e->arena, &arrays, (KeyedArray){*timestamps, NULL});
  VEC_EACH (partial, key->split->partials)
    if (partial->reduction->kind == REDUCTION_PAYLOAD && partial->reduction->key == key->next->index)
      VEC_PUSH(e->arena, &arrays, (KeyedArray){partial->array, partial});
  return arrays;
}

static void combine_key(PlanEmitter *e, const PartialResult *key, Value *count) {
  Builder *b = &e->b;
  KeyedArrayList arrays = arrays_of_key(e, key);
  Value **total = ARENA_NEW(e->arena, Value *, arrays.count), **part = ARENA_NEW(e->arena, Value *, arrays.count);
  for (int i = 0; i < arrays.count; i++)
    total[i] =
        arrays.items[i].partial ? access_load(e, total_access(e, arrays.items[i].partial)) : build_index(b, NEVER);

  Op *loop = build_counted_loop(b, count, 1, total, arrays.count);
  Value **indices = partial_indices(e, key->split, for_index(loop));
  for (int i = 0; i < arrays.count; i++) {
    total[i] = for_carried(loop, i);
    part[i] = build_load(b, arrays.items[i].array->memref, indices);
  }
  Value *replaces = build_replaces(b, key, total, part);
  for (int i = 0; i < arrays.count; i++) total[i] = build_select(b, replaces, part[i], total[i]);
  build_for_end(b, loop, total);

  for (int i = 0; i < arrays.count; i++)
    if (arrays.items[i].partial) access_store(e, total_access(e, arrays.items[i].partial), op_result(loop, i));
  if (key->outer)
    record_timestamp(e, key->outer, build_compare(b, CMPI_EQ, op_result(loop, 1), build_index(b, NEVER)), false);
}

void split_combine(PlanEmitter *e, ReductionSplit *split, Value *count) {
  e->b.loc = split->map->op->loc;
  subnest_begin(e, &split->inner, NULL);
  VEC_EACH (partial, split->partials) {
    if (partial->reduction->kind == REDUCTION_PLAIN) combine_plain(e, partial, count);
    if (partial->reduction->kind == REDUCTION_KEY) combine_key(e, partial, count);
  }
  subnest_end(e, &split->inner, NULL);
}
