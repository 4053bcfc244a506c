// Sets, updates and combines the partial results of a split reduction. An arg-min or arg-max also records the moment
// at which each partial result took its key, so that ties fall as they would in order.
#include "lowering/loops/splits.h"

#include "lowering/loops/floats.h"
#include "sair/dialects/dialects.h"

enum { NEVER = -1 }; // The moment of a key that no point has replaced.

// The indices of the partial result of lane or chunk `which`, at the current point of the inner loops.
static Value **element_indices(Emitter *e, const Split *split, Value *which) {
  ValueList indices = {0};
  if (split->kind == SPLIT_CHUNKS) VEC_PUSH(e->arena, &indices, which);
  for (int depth = split->start->depth; depth < split->inner.levels.count; depth++)
    if (split->inner.levels.items[depth].is_swept) VEC_PUSH(e->arena, &indices, e->axes[depth].position);
  if (split->lane_loop) VEC_PUSH(e->arena, &indices, which);
  return indices.items;
}

static Value **current_indices(Emitter *e, const Split *split) {
  return element_indices(e, split, split->lane_loop ? loop_state(e, split->lane_loop)->lane : split->chunk);
}

Value *partial_load(Emitter *e, const Partial *partial) {
  return build_load(&e->b, partial->array->memref, current_indices(e, partial->split));
}

void partial_store(Emitter *e, const Partial *partial, Value *value) {
  build_store(&e->b, value, partial->array->memref, current_indices(e, partial->split));
}

// Chunks are combined in order, so all that a chunk needs to record is whether it has a moment.
static void record_moment(Emitter *e, const Partial *key, Value *condition, bool replaces_if) {
  Builder *b = &e->b;
  const Split *split = key->split;
  Value **indices = current_indices(e, split);
  int depth = split->start->depth;
  VEC_EACH (moments, key->moments) {
    while (split->inner.levels.items[depth].is_swept) depth++;
    Value *now = split->kind == SPLIT_LANES ? e->axes[depth++].position : split->chunk;
    Value *before = build_load(b, (*moments)->memref, indices);
    build_store(b, build_select(b, condition, replaces_if ? now : before, replaces_if ? before : now),
                (*moments)->memref, indices);
  }
}

void partial_note_update(Emitter *e, const Partial *partial, const Map *copies) {
  const Reduction *reduction = partial->reduction;
  if (reduction->kind == REDUCTION_KEY)
    record_moment(e, partial, value_copy(copies, reduction->comparison), reduction->replaces_if);
}

// Opens the loops over the split's elements that are not open already. Returns that over lanes, if it is one of them.
static Op *elements_begin(Emitter *e, Split *split) {
  sweep_begin(e, &split->inner, NULL);
  if (!split->lane_loop || split->lane_loop->depth < e->depth) return NULL;
  LoopState *state = loop_state(e, split->lane_loop);
  Op *lanes = build_counted_loop(&e->b, build_index(&e->b, state->lanes), 1, NULL, 0);
  mark_loop(e->context, lanes, 0, state->lanes);
  state->lane = for_index(lanes);
  return lanes;
}

static void elements_end(Emitter *e, Split *split, Op *lanes) {
  if (lanes) build_for_end(&e->b, lanes, NULL);
  sweep_end(e, &split->inner, NULL);
}

static void store_identities(Emitter *e, const Split *split) {
  Builder *b = &e->b;
  Value **indices = current_indices(e, split);
  VEC_EACH (partial, split->partials) {
    const Reduction *reduction = partial->reduction;
    build_store(b, build_constant(b, reduction->type, reduction->identity), partial->array->memref, indices);
    VEC_EACH (moments, partial->moments) build_store(b, build_index(b, NEVER), (*moments)->memref, indices);
  }
}

static void redirect(Emitter *e, const Partial *partial, const Partial *target) {
  map_put(&e->partials, partial->fby->results, target);
  map_put(&e->partials, partial->next, target);
}

void split_begin(Emitter *e, Split *split) {
  Op *lanes = elements_begin(e, split);
  store_identities(e, split);
  elements_end(e, split, lanes);
  VEC_EACH (partial, split->partials) {
    partial->outer = map_get(&e->partials, partial->next);
    redirect(e, partial, partial);
  }
}

void split_end(Emitter *e, Split *split) {
  VEC_EACH (partial, split->partials) redirect(e, partial, partial->outer);
}

// Where the accumulator is kept outside the split.
static Access total_access(const Emitter *e, const Partial *partial) {
  return partial->next->buffer ? write_access(e->plan, partial->next) : (Access){.result = partial->fby->results};
}

static void add_block(Emitter *e, Split *split, bool is_last) {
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

void split_add_block(Emitter *e, Split *split) { add_block(e, split, false); }
void split_add_last_block(Emitter *e, Split *split) { add_block(e, split, true); }

static Value *fold_lanes_at_once(Emitter *e, const Partial *partial, Value *total) {
  Builder *b = &e->b;
  const Reduction *reduction = partial->reduction;
  int rank = partial->array->extents.count;
  Value **indices = element_indices(e, partial->split, build_index(b, 0));
  Value **operands = ARENA_NEW(e->arena, Value *, 1 + rank);
  operands[0] = partial->array->memref;
  for (int dim = 0; dim < rank; dim++) operands[1 + dim] = indices[dim];
  const Type *vector = type_vector(e->context, reduction->type, VEC_LAST(partial->array->extents).size);
  Value *lanes = op_result(build_simple(b, OP_VECTOR_LOAD, operands, 1 + rank, vector), 0);

  // Without an accumulator, a sum would start at +0.
  if (!reduction->by_comparison) return build_vector_reduction(b, reduction->combine, lanes, total);
  return reduction_combine(b, reduction, total, build_vector_reduction(b, reduction->combine, lanes, NULL));
}

// Floats add up in `f64`, since there may be as many chunks as a block has terms.
static Value *fold_one_by_one(Emitter *e, const Partial *partial, Value *total, Value *count) {
  Builder *b = &e->b;
  const Type *type = total->type;
  const Type *wide = reduction_sums_floats(partial->reduction) ? type_float(e->context, TYPE_F64) : type;
  total = build_cast(b, OP_EXTF, total, wide);
  Op *loop = build_counted_loop(b, count, 1, &total, 1);
  Value *part = build_load(b, partial->array->memref, element_indices(e, partial->split, for_index(loop)));
  total = reduction_combine(b, partial->reduction, for_carried(loop, 0), build_cast(b, OP_EXTF, part, wide));
  build_for_end(b, loop, &total);
  return build_cast(b, OP_TRUNCF, op_result(loop, 0), type);
}

// A vector of `i1` does not lie in memory as its elements do.
static void combine_plain(Emitter *e, const Partial *partial, Value *count) {
  Value *total = access_load(e, total_access(e, partial));
  bool at_once = partial->split->kind == SPLIT_LANES && total->type->bits >= 8;
  total = at_once ? fold_lanes_at_once(e, partial, total) : fold_one_by_one(e, partial, total, count);
  access_store(e, total_access(e, partial), total);
}

// Whether a partial result replaces the total. Both are a key followed by its moments.
static Value *build_replaces(Builder *b, const Partial *key, Value *const *total, Value *const *part) {
  Value *wins = build_bool(b, false);
  for (int i = key->moments.count; i >= 0; i--) {
    bool is_float = type_is_float(part[i]->type);
    Value *ties = build_compare(b, is_float ? CMPF_OEQ : CMPI_EQ, part[i], total[i]);
    Value *wins_here = i == 0
                           ? reduction_improves(b, key->reduction, total[0], part[0])
                           : build_compare(b, key->reduction->last_tie_wins ? CMPI_SGT : CMPI_SLT, part[i], total[i]);
    wins = build_binary(b, OP_ORI, wins_here, build_binary(b, OP_ANDI, ties, wins));
  }
  return wins;
}

// An array that is combined along with a key, and the accumulator that it stands for; null for a moment.
typedef struct {
  const Temporary *array;
  const Partial *partial;
} Column;
typedef VEC(Column) ColumnList;

static ColumnList columns_of(Emitter *e, const Partial *key) {
  ColumnList columns = {0};
  VEC_PUSH(e->arena, &columns, (Column){key->array, key});
  VEC_EACH (moments, key->moments) VEC_PUSH(e->arena, &columns, (Column){*moments, NULL});
  VEC_EACH (partial, key->split->partials)
    if (partial->reduction->kind == REDUCTION_PAYLOAD && partial->reduction->key == key->next->index)
      VEC_PUSH(e->arena, &columns, (Column){partial->array, partial});
  return columns;
}

static void combine_key(Emitter *e, const Partial *key, Value *count) {
  Builder *b = &e->b;
  ColumnList columns = columns_of(e, key);
  Value **total = ARENA_NEW(e->arena, Value *, columns.count), **part = ARENA_NEW(e->arena, Value *, columns.count);
  for (int i = 0; i < columns.count; i++)
    total[i] =
        columns.items[i].partial ? access_load(e, total_access(e, columns.items[i].partial)) : build_index(b, NEVER);

  Op *loop = build_counted_loop(b, count, 1, total, columns.count);
  Value **indices = element_indices(e, key->split, for_index(loop));
  for (int i = 0; i < columns.count; i++) {
    total[i] = for_carried(loop, i);
    part[i] = build_load(b, columns.items[i].array->memref, indices);
  }
  Value *replaces = build_replaces(b, key, total, part);
  for (int i = 0; i < columns.count; i++) total[i] = build_select(b, replaces, part[i], total[i]);
  build_for_end(b, loop, total);

  for (int i = 0; i < columns.count; i++)
    if (columns.items[i].partial) access_store(e, total_access(e, columns.items[i].partial), op_result(loop, i));
  if (key->outer)
    record_moment(e, key->outer, build_compare(b, CMPI_EQ, op_result(loop, 1), build_index(b, NEVER)), false);
}

void split_combine(Emitter *e, Split *split, Value *count) {
  e->b.loc = split->map->op->loc;
  sweep_begin(e, &split->inner, NULL);
  VEC_EACH (partial, split->partials) {
    if (partial->reduction->kind == REDUCTION_PLAIN) combine_plain(e, partial, count);
    if (partial->reduction->kind == REDUCTION_KEY) combine_key(e, partial, count);
  }
  sweep_end(e, &split->inner, NULL);
}
