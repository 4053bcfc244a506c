// Privatises an array that a loop updates through a computed index. Each chunk of a threaded loop has a copy of its
// own, and the iterations of any other loop take turns among the copies, so that an update seldom waits for the one
// before.
//   for i { H[X[i]] += 1 }   →   P[0…4, :] = 0;   for i { P[i mod 4, X[i]] += 1 };   H[b] += Σ_c P[c, b]
// The copies live around as many loops as do nothing else with the array.
#include "lowering/loops/emitter.h"

struct PrivateCopies {
  Value *array;
  Reduction reduction;
  int64_t chunks, turns; // There is a copy for each pair of a chunk and a turn.
  Value *memref;
};

static bool can_copy(PlanEmitter *e, const BodyAccess *scatter) {
  ScatterUpdate update = update_of(e->arena, scatter->op);
  return update.load && scatter->array && scatter->input && read_producer(scatter->input)->kind == OP_FROM_SCALAR &&
         access_memref(scatter->op)->type->rank < MAX_RANK &&
         !(e->machine->strict_fp && reduction_is_inexact(&update.reduction));
}

bool loop_can_keep_copies(PlanEmitter *e, const PlanLoop *loop) {
  BodyAccessList uses = body_accesses_in(e->plan, loop);
  VEC_EACH (use, uses)
    if (body_access_is_scatter(use) && !can_copy(e, use)) return false;
  return true;
}

// The copies of `array` that live around `loop`, or null.
static PrivateCopies *copies_of(const PlanEmitter *e, const PlanLoop *loop, const void *array) {
  for (; loop->depth >= 0; loop = loop->parent)
    VEC_EACH (copies, loop_state(e, loop)->copies)
      if ((*copies)->array == array) return *copies;
  return NULL;
}

static PrivateCopies *add_copies(PlanEmitter *e, const PlanLoop *loop, const BodyAccess *scatter) {
  while (loop->depth > 0 && loop_only_updates(e->plan, loop->parent, scatter)) loop = loop->parent;
  PrivateCopies *copies = ARENA_NEW(e->arena, PrivateCopies, 1);
  *copies = (PrivateCopies){op_source(read_producer(scatter->input)->op), update_of(e->arena, scatter->op).reduction,
                            .chunks = 1, .turns = 1};
  VEC_PUSH(e->arena, &loop_state(e, loop)->copies, copies);
  return copies;
}

static bool takes_turns(const PlanLoop *loop) { return loop->private_copies && !loop->parallel; }

static void plan_copies_of_loop(PlanEmitter *e, const PlanLoop *loop) {
  LoopState *state = loop_state(e, loop);
  BodyAccessList uses = body_accesses_in(e->plan, loop);
  VEC_EACH (use, uses) {
    if (!body_access_is_scatter(use)) continue;
    state->lanes_may_conflict = state->lanes;
    if (!loop->private_copies || !can_copy(e, use)) continue;
    PrivateCopies *copies = copies_of(e, loop, use->array);
    if (!copies) copies = add_copies(e, loop, use);
    if (state->is_threaded) copies->chunks = max_int(copies->chunks, loop->private_copies);
    if (takes_turns(loop)) copies->turns = max_int(copies->turns, loop->private_copies);
    if (takes_turns(loop) && state->lanes) state->has_lane_arrays = true;
  }
  if (state->lanes_may_conflict) state->lanes_may_conflict = body_accesses_conflict(e->plan, uses, loop).write;
}

void plan_private_copies(PlanEmitter *e) {
  VEC_EACH (loop, e->plan->loops)
    if ((*loop)->private_copies || loop_state(e, *loop)->lanes) plan_copies_of_loop(e, *loop);
}

// Shorter floats add up in `f64`, which keeps a long sum accurate.
static const Type *element_of(Context *context, const PrivateCopies *copies) {
  return copies->reduction.combine == OP_ADDF ? type_float(context, TYPE_F64) : copies->reduction.type;
}

static Value *build_widened(Builder *b, const PrivateCopies *copies, Value *value) {
  return type_is_float(value->type) ? build_cast(b, OP_EXTF, value, element_of(b->context, copies)) : value;
}

static Value *build_identity(Builder *b, const PrivateCopies *copies) {
  return build_widened(b, copies, build_constant(b, copies->reduction.type, copies->reduction.identity));
}

// A cache line lies between one copy and the next, so that threads share none, and equal bins fall into different sets.
static Value *build_copies(Builder *b, const PrivateCopies *copies) {
  const Type *element = element_of(b->context, copies);
  int rank = (int)copies->array->type->rank, dynamic_count = 0;
  Value *sizes[MAX_RANK] = {build_index(b, copies->chunks * copies->turns)}, *row = build_index(b, 1);
  for (int dim = 0; dim < rank; dim++) sizes[1 + dim] = build_dim(b, copies->array, dim);
  for (int dim = 1; dim < rank; dim++) row = build_binary(b, OP_MULI, row, sizes[1 + dim]);
  Value *line = build_index(b, CACHE_LINE_BYTES / type_bytes(element));
  Value *gap = build_binary(b, OP_CEILDIVSI, line, build_binary_int(b, OP_MAXSI, row, 1));
  sizes[1] = build_binary(b, OP_ADDI, sizes[1], gap);
  int64_t shape[MAX_RANK];
  for (int dim = 0; dim <= rank; dim++) {
    if (value_constant(sizes[dim], &shape[dim])) continue;
    shape[dim] = DYNAMIC;
    sizes[dynamic_count++] = sizes[dim];
  }
  return build_alloc(b, OP_ALLOC, type_memref(b->context, element, shape, rank + 1), sizes);
}

// Opens loops over the elements of the array. Their indices go into `indices`, after a place for the number of a copy.
static void elements_begin(PlanEmitter *e, const PrivateCopies *copies, Value **indices) {
  Builder *b = &e->b;
  int rank = (int)copies->array->type->rank;
  for (int dim = 0; dim < rank; dim++)
    indices[1 + dim] = for_index(build_counted_loop(b, build_dim(b, copies->array, dim), 1, NULL, 0));
  int lanes = e->machine->vector_bits / 8 / type_bytes(element_of(e->context, copies));
  if (memref_is_one_to_one(copies->array)) mark_loop(e->context, block_parent(b->block), 0, lanes);
}

static void elements_end(PlanEmitter *e, const PrivateCopies *copies) {
  for (int dim = 0; dim < copies->array->type->rank; dim++) build_for_end(&e->b, block_parent(e->b.block), NULL);
}

static void create_copies(PlanEmitter *e, PrivateCopies *copies) {
  Builder *b = &e->b;
  copies->memref = build_copies(b, copies);
  Op *loop = build_counted_loop(b, build_dim(b, copies->memref, 0), 1, NULL, 0);
  Value *indices[MAX_RANK] = {for_index(loop)};
  elements_begin(e, copies, indices);
  build_store(b, build_identity(b, copies), copies->memref, indices);
  elements_end(e, copies);
  build_for_end(b, loop, NULL);
}

static Value *build_differs(Builder *b, Value *left, Value *right) {
  const Type *bits = type_is_float(left->type) ? type_integer(b->context, left->type->bits) : left->type;
  left = build_cast(b, OP_BITCAST, left, bits);
  return build_compare(b, CMPI_NE, left, build_cast(b, OP_BITCAST, right, bits));
}

// An element that no update has reached is not accessed, since another thread may be using it.
static void combine_copies(PlanEmitter *e, const PrivateCopies *copies) {
  Builder *b = &e->b;
  Value *indices[MAX_RANK], *identity = build_identity(b, copies);
  elements_begin(e, copies, indices);
  Op *loop = build_counted_loop(b, build_dim(b, copies->memref, 0), 1, &identity, 1);
  indices[0] = for_index(loop);
  Value *part = build_load(b, copies->memref, indices);
  build_for_end(b, loop, (Value *[]){reduction_combine(b, &copies->reduction, for_carried(loop, 0), part)});

  Op *branch = build_if_begin(b, build_differs(b, loop->results, identity), NULL, 0);
  Value *held = build_widened(b, copies, build_load(b, copies->array, indices + 1));
  Value *total = reduction_combine(b, &copies->reduction, held, loop->results);
  if (type_is_float(total->type)) total = build_cast(b, OP_TRUNCF, total, copies->reduction.type);
  build_store(b, total, copies->array, indices + 1);
  build_if_end(b, branch, NULL);
  elements_end(e, copies);
  build_simple(b, OP_DEALLOC, &copies->memref, 1, NULL);
}

void copies_begin(PlanEmitter *e, const PlanLoop *loop) {
  VEC_EACH (copies, loop_state(e, loop)->copies) create_copies(e, *copies);
}

void copies_end(PlanEmitter *e, const PlanLoop *loop) {
  VEC_EACH (copies, loop_state(e, loop)->copies) combine_copies(e, *copies);
}

static Value *build_copy_number(PlanEmitter *e, Builder *b, const PlanNode *map, const PrivateCopies *copies) {
  Value *chunk = build_index(b, 0), *turn = chunk;
  for (int depth = 0; depth < map->loop_count; depth++) {
    const PlanLoop *loop = map->loops[depth];
    const LoopState *state = loop_state(e, loop);
    if (!loop->private_copies || copies_of(e, loop, copies->array) != copies) continue;
    Value *position = state->lanes ? state->lane : e->axes[depth].position;
    if (state->is_threaded && copies->chunks >= loop->private_copies) chunk = state->chunk;
    if (takes_turns(loop)) turn = build_binary_int(b, OP_REMUI, position, min_int(loop->private_copies, copies->turns));
  }
  return build_binary(b, OP_ADDI, build_binary_int(b, OP_MULI, chunk, copies->turns), turn);
}

// Replaces the update's load by the identity, so that the body computes just the term, and adds that to a copy. Returns
// the new store.
static Op *redirect_update(PlanEmitter *e, const PlanNode *map, const PrivateCopies *copies, Op *load, Op *store) {
  Builder b = builder_before(e->context, load);
  op_replace(load, (Value *[]){build_constant(&b, copies->reduction.type, copies->reduction.identity)});
  b = builder_before(e->context, store);
  Value *indices[MAX_RANK] = {build_copy_number(e, &b, map, copies)};
  for (int dim = 0; dim < copies->array->type->rank; dim++) indices[1 + dim] = access_index(store, dim);
  Value *term = build_widened(&b, copies, store_value(store));
  Value *total = reduction_combine(&b, &copies->reduction, build_load(&b, copies->memref, indices), term);
  Op *redirected = build_store(&b, total, copies->memref, indices);
  op_erase(store);
  return redirected;
}

void emit_scatters(PlanEmitter *e, const PlanNode *map, const Map *clones) {
  if (!map->loop_count || !op_holds(map->op, OP_STORE)) return;
  PlanLoop *innermost = map->loops[map->loop_count - 1], *lanes = vector_loop_around(e, innermost);
  BodyAccessList uses = {0};
  body_accesses_collect(e->plan, map, &uses);
  VEC_EACH (use, uses) {
    if (use->op->kind != OP_STORE) continue;
    Op *store = map_get(clones, use->op);
    const PrivateCopies *copies = use->array ? copies_of(e, innermost, use->array) : NULL;
    const Op *load = copies ? update_of(e->arena, use->op).load : NULL;
    if (load) store = redirect_update(e, map, copies, map_get(clones, load), store);
    if (lanes && loop_state(e, lanes)->lanes_may_conflict && (load || body_access_is_scatter(use)))
      op_set_attr(e->context, store, MARK_IN_ORDER, attr_unit(e->context));
  }
}
