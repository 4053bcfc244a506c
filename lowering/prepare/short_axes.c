// Unrolls the short fixed axis of a computation over all pairs, such as the three coordinates of a position, so that
// nothing over the pairs reaches memory. It rewrites plain loops, before they are raised.
//   d[i, j, c] = X[j, c] - X[i, c];   r[i, j] = Σ_c d[i, j, c]²;   F[i, c] = Σ_j d[i, j, c] / r[i, j]
// 1. A cheap temporary over pairs and that axis is computed where it is read:   d is gone.
// 2. A sum along the axis is written out:                                       r is a plain map.
// 3. The reductions for its points run as one, which shares what they can:      F[i, 0…2] is one loop over j.
#include "lowering/fuser/fuser.h"
#include "lowering/prepare/prepare.h"
#include "lowering/rewrite/rewrite.h"

enum { MAX_SHORT_TRIPS = 4, MAX_RECOMPUTATIONS = 16, MAX_UNROLLED_OPS = 400 };

static bool counts_by_one(const Op *op) {
  return op->kind == OP_FOR && !op->attrs && value_equals(for_step(op), 1) && for_index(op)->type->kind == TYPE_INDEX;
}

// The trips of a short loop from 0; for any other op, 0.
static int short_trips(const Op *op) {
  Scalar trips;
  if (!counts_by_one(op) || !value_equals(for_lower(op), 0) || !value_constant(for_upper(op), &trips)) return 0;
  return trips >= 2 && trips <= MAX_SHORT_TRIPS ? (int)trips : 0;
}

static bool is_subscript(const Op *access, const Value *index) {
  for (int dim = 0; dim < access_memref(access)->type->rank; dim++)
    if (access_index(access, dim) == index) return true;
  return false;
}

static bool is_long(const Op *op) { return op->kind == OP_FOR && !short_trips(op); }

// Whether `op` computes over all pairs: it lies in two long loops, and has loads along each, but none along both.
static bool pairs_rows(const Op *op) {
  const Op *loops[2];
  int count = 0;
  for (const Op *outer = op_parent(op); count < 2 && outer->kind == OP_FOR; outer = op_parent(outer))
    if (is_long(outer)) loops[count++] = outer;
  unsigned seen = 0;
  for (const Op *load = op->block->first; count == 2 && load; load = walk_next(op_parent(op), load))
    if (load->kind == OP_LOAD && (op->kind == OP_STORE || op_contains(op, load)))
      seen |= 1U << (is_subscript(load, for_index(loops[0])) + 2 * is_subscript(load, for_index(loops[1])));
  return (seen | 1) == 7;
}

// Recomputing

// The outermost of the perfectly nested loops whose indices are the subscripts of `store`, and which do nothing else.
static Op *find_definition(Op *store) {
  Op *nest = store;
  bool has_short_axis = false;
  for (int dim = 0; dim < access_memref(store)->type->rank; dim++) {
    nest = op_parent(nest);
    if (!counts_by_one(nest) || nest->result_count || !is_subscript(store, for_index(nest))) return NULL;
    has_short_axis |= short_trips(nest) != 0;
  }
  if (!has_short_axis || !pairs_rows(store)) return NULL;
  WALK_OPS (op, nest) {
    if (op == store || op_contains(op, store) || op_has(op, TERMINATOR)) continue;
    if (op->region_count || (op->kind != OP_LOAD && op_effects(op))) return NULL;
  }
  return nest;
}

// The temporary has an element for each pair, so its sources are small beside it.
static bool recomputing_pays(const Machine *machine, const Op *store, int load_count) {
  double pairs = (double)GUESSED_SIZE * GUESSED_SIZE * MAX_SHORT_TRIPS;
  Inlining inlining = {pairs, pairs * load_count, pairs * load_count,
                       .element_bytes = type_bytes(access_memref(store)->type->element)};
  FOR_EACH_OP (op, store->block) inlining.work += op_cost(op).instructions;
  return fusion_pays(price_inlining(machine, &inlining));
}

// Whether each subscript of `load` has the same range as that of `store`, so that it reads what was stored.
static bool reads_within(const Op *load, const Op *store) {
  for (int dim = 0; dim < access_memref(store)->type->rank; dim++) {
    const Op *written = loop_of_index(access_index(store, dim)), *read = loop_of_index(access_index(load, dim));
    Scalar constant;
    if (short_trips(written) && value_constant(access_index(load, dim), &constant)) {
      if (constant < 0 || constant >= short_trips(written)) return false;
    } else if (!read || !counts_by_one(read) || for_lower(read) != for_lower(written) ||
               for_upper(read) != for_upper(written)) {
      return false;
    }
  }
  return true;
}

// Whether all `loads` come after `nest` in its block, and the arrays that `nest` reads do not change until then.
static bool sources_stay_unchanged(const Op *nest, OpList loads) {
  int waiting = loads.count;
  for (const Op *top = nest; top && waiting; top = top->next) {
    WALK_OPS (load, nest)
      if (load->kind == OP_LOAD && op_may_access(top, access_memref(load), WRITES)) return false;
    VEC_EACH (load, loads) waiting -= top != nest && op_contains(top, *load);
  }
  return !waiting;
}

static void recompute_at(Context *context, Arena *arena, const Op *nest, const Op *store, Op *load) {
  Builder b = builder_before(context, load);
  Map copies = {.arena = arena};
  for (int dim = 0; dim < access_memref(store)->type->rank; dim++)
    map_put(&copies, access_index(store, dim), access_index(load, dim));
  for (const Op *op = walk_next(nest, nest); op != store; op = walk_next(nest, op))
    if (!op->region_count) build_clone(&b, op, &copies);
  op_replace(load, (Value *[]){value_copy(&copies, store_value(store))});
}

static bool precedes(const Op *op, const Op *later) {
  while (op && op != later) op = op->next;
  return op;
}

// Merges equal loads, so that `d * d` is still seen to be a square.
static void share_equal_loads(OpList *loads) {
  for (int i = loads->count - 1; i > 0; i--)
    for (int j = 0; j < i; j++) {
      Op *a = loads->items[j], *b = loads->items[i];
      bool is_equal = a->block == b->block;
      for (int k = 0; k < a->operand_count; k++) is_equal &= op_operand(a, k) == op_operand(b, k);
      if (!is_equal) continue;
      if (!precedes(a, b)) op_move(a, b->block, b);
      op_replace(b, (Value *[]){a->results});
      loads->items[i] = VEC_POP(loads);
      break;
    }
}

static void recompute_temporary(Context *context, Arena *arena, const Machine *machine, Op *alloc) {
  OpList loads = {0}, stores = {0};
  FOR_EACH_USE (use, alloc->results) {
    Op *user = use->owner;
    if (user->kind != OP_LOAD && user->kind != OP_DEALLOC && (user->kind != OP_STORE || use_index(use) != 1)) return;
    if (user->kind != OP_DEALLOC) VEC_PUSH(arena, user->kind == OP_LOAD ? &loads : &stores, user);
  }
  Op *nest = stores.count == 1 && loads.count <= MAX_RECOMPUTATIONS ? find_definition(stores.items[0]) : NULL;
  if (!nest || !sources_stay_unchanged(nest, loads)) return;
  VEC_EACH (load, loads)
    if (!reads_within(*load, stores.items[0])) return;
  share_equal_loads(&loads);
  if (!recomputing_pays(machine, stores.items[0], loads.count)) return;
  VEC_EACH (load, loads) recompute_at(context, arena, nest, stores.items[0], *load);
  op_erase(nest);
  FOR_EACH_USE (use, alloc->results) op_erase(use->owner);
  op_erase(alloc);
}

// Unrolling

static bool is_small(Op *loop) { return short_trips(loop) * op_number(loop).ops <= MAX_UNROLLED_OPS; }

// Whether the result goes on into a reduction or a temporary. A product that fills an output is best left as one.
static bool is_passed_on(const Op *loop) {
  const Op *parent = op_parent(loop);
  if (parent->result_count) return for_init(loop, 0)->block != loop->block;
  FOR_EACH_OP (op, loop->block)
    if (op->kind == OP_STORE && !value_is_allocation(access_memref(op))) return false;
  return true;
}

static bool is_short_sum_over_pairs(Op *op) {
  return short_trips(op) && op->result_count && !op_holds(op, OP_FOR) && !(op_effects(op) & (WRITES | ALLOCATES)) &&
         pairs_rows(op) && is_passed_on(op) && is_small(op);
}

// The additions are marked first, so that their products are still fused with them.
static void unroll_sum(Context *context, Arena *arena, Op *loop) {
  CarriedSum sum;
  for (int i = 0; i < loop->result_count; i++)
    if (loop_carries_sum(arena, loop, i, &sum)) mark_accumulations(context, &sum.body);
  loop_unroll(context, arena, loop, short_trips(loop));
}

// Unroll-and-jam

// Whether each trip of `loop` keeps to elements of its own in all that it writes. A view that the loop makes may move
// against its own subscripts.
static bool trips_are_apart(const Op *loop) {
  WALK_OPS (store, loop) {
    if (!op_has(store, WRITES | ALLOCATES)) continue;
    if (store->kind != OP_STORE || !is_subscript(store, for_index(loop)) ||
        op_defines_inside(loop, access_memref(store)) || !memref_is_one_to_one(access_memref(store)))
      return false;
    int dim = 0;
    while (access_index(store, dim) != for_index(loop)) dim++;
    WALK_OPS (op, loop) {
      if (!op_has(op, READS | WRITES)) continue;
      if (op->kind != OP_LOAD && op->kind != OP_STORE) return false;
      if (memrefs_may_overlap(access_memref(op), access_memref(store)) &&
          (access_memref(op) != access_memref(store) || access_index(op, dim) != for_index(loop)))
        return false;
    }
  }
  return true;
}

// The values that may differ between the trips of `loop`. False if the bounds of a loop inside it do.
static bool find_differing(const Op *loop, Map *differing) {
  map_put(differing, for_index(loop), loop);
  WALK_OPS (op, loop) {
    bool differs = op->region_count;
    for (int i = 0; i < op->operand_count; i++) {
      if (!map_get(differing, op_operand(op, i))) continue;
      if (op->kind == OP_FOR && i < 3) return false;
      differs = true;
    }
    for (int i = 0; i < op->result_count && differs; i++) map_put(differing, op_result(op, i), op);
    for (int i = 0; i < op->result_count && op->kind == OP_FOR; i++) map_put(differing, for_carried(op, i), op);
  }
  return true;
}

// Whether, in each step of a long reduction, all trips need the same slow result or the same element of a temporary.
static bool trips_share_work(const Op *loop, const Map *differing) {
  WALK_OPS (op, loop) {
    const Op *reduction = op_enclosing(op, OP_FOR);
    if (!op->result_count || map_get(differing, op->results) || !reduction->result_count || !is_long(reduction))
      continue;
    if (op_cost(op).instructions >= costs.division.instructions) return true;
    if (op->kind == OP_LOAD && value_is_allocation(access_memref(op)) && access_memref(op)->type->rank > 1 &&
        is_subscript(op, for_index(reduction)))
      return true;
  }
  return false;
}

static void jam_block(Builder *b, const Block *block, Map *trips, int count);

static void jam_loop(Builder *b, const Op *loop, Map *trips, int count) {
  int carried = loop->result_count;
  Value **values = ARENA_NEW(trips->arena, Value *, (size_t)(count * carried));
  for (int i = 0; i < count * carried; i++) values[i] = value_copy(&trips[i / carried], for_init(loop, i % carried));
  Op *joint = build_for_begin(b, value_copy(trips, for_lower(loop)), value_copy(trips, for_upper(loop)),
                              value_copy(trips, for_step(loop)), values, count * carried);
  for_index(joint)->name = for_index(loop)->name;
  for (int trip = 0; trip < count; trip++) map_put(&trips[trip], for_index(loop), for_index(joint));
  for (int i = 0; i < count * carried; i++)
    map_put(&trips[i / carried], for_carried(loop, i % carried), for_carried(joint, i));
  jam_block(b, op_body(loop), trips, count);
  for (int i = 0; i < count * carried; i++) values[i] = value_copy(&trips[i / carried], for_yielded(loop, i % carried));
  build_for_end(b, joint, values);
  for (int i = 0; i < count * carried; i++)
    map_put(&trips[i / carried], op_result(loop, i % carried), op_result(joint, i));
}

static bool is_the_same_in_all(const Op *op, const Map *trips) {
  for (int i = 0; i < op->operand_count; i++)
    if (value_copy(&trips[0], op_operand(op, i)) != value_copy(&trips[1], op_operand(op, i))) return false;
  return !op->region_count && op->result_count == 1;
}

// Emits each op for all trips before the next op. An op with the same operands in all trips is emitted once.
static void jam_block(Builder *b, const Block *block, Map *trips, int count) {
  for (const Op *op = block->first; op != block->last; op = op->next) {
    b->loc = op->loc;
    if (op->kind == OP_FOR && !op->attrs) {
      jam_loop(b, op, trips, count);
      continue;
    }
    bool is_shared = is_the_same_in_all(op, trips);
    for (int trip = 0; trip < count; trip++)
      if (trip && is_shared)
        map_put(&trips[trip], op->results, value_copy(trips, op->results));
      else
        build_clone(b, op, &trips[trip]);
  }
}

static void try_jam(Context *context, Arena *arena, Op *loop) {
  Map differing = {.arena = arena}, trips[MAX_SHORT_TRIPS];
  if (!short_trips(loop) || loop->result_count || !is_small(loop) || !find_differing(loop, &differing) ||
      !trips_share_work(loop, &differing) || !trips_are_apart(loop))
    return;
  Builder b = builder_before(context, loop);
  for (int trip = 0; trip < short_trips(loop); trip++) {
    trips[trip] = (Map){.arena = arena};
    map_put(&trips[trip], for_index(loop), build_index(&b, trip));
  }
  jam_block(&b, op_body(loop), trips, short_trips(loop));
  op_erase(loop);
}

static bool has_short_loop(const Op *module) {
  WALK_OPS (op, module)
    if (short_trips(op)) return true;
  return false;
}

void unroll_short_axes(Context *context, Op *module, const Machine *machine) {
  if (!has_short_loop(module)) return;
  Arena *scratch = arena_child(context->arena);
  OpList allocs = op_collect(scratch, module, OP_ALLOC);
  VEC_EACH (alloc, allocs) recompute_temporary(context, scratch, machine, *alloc);
  OpList loops = op_collect(scratch, module, OP_FOR);
  VEC_EACH (loop, loops)
    if (is_short_sum_over_pairs(*loop)) unroll_sum(context, scratch, *loop);
  loops = op_collect(scratch, module, OP_FOR);
  while (loops.count) try_jam(context, scratch, VEC_POP(&loops));
  arena_destroy(scratch);
}
