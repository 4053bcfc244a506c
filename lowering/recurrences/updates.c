// Blocks an elimination, as LU factorisation is blocked. The updates of elements that the next steps will not read are
// delayed, and those of a block of steps become one product. Each element still meets its terms in order.
//   for k { …;  A[i > k, j > k] -= A[i, k] · A[k, j] }
//   →  for b step 16 { for k in the block { …;  the same, where i or j lies in the block };
//                      A[i, j beyond the block] -= Σ_k A[i, k] · A[k, j] }
#include "lowering/raise/raise.h"
#include "lowering/recurrences/nests.h"

enum { DELAYED_STEPS = 16, MAX_TERM_OPS = 64 };

typedef struct {
  const Restructuring *pass;
  Op *steps; // The loop over k.
  PlainAccesses accesses;
  LoopChain chain; // The loops of the update.
  const PlainAccess *store, *own_load;
  bool shrinks[MAX_RANK];    // By loop of the chain: its lower bound follows the step.
  int64_t margins[MAX_RANK]; // By which the lower bound of such a loop exceeds the step.
  Map needed;                // The ops that the stored value comes from.
} PendingUpdate;

static bool is_fixed(const PendingUpdate *u, Value *bound) {
  Linear sum = linear_of(bound);
  for (int level = 0; level < u->chain.count; level++) linear_remove(&sum, for_index(u->chain.loops[level]));
  return sum_is_invariant(u->steps, &sum);
}

static bool find_shrinking_loops(PendingUpdate *u) {
  bool any = false;
  for (int level = 0; level < u->chain.count; level++) {
    const Op *loop = u->chain.loops[level];
    u->shrinks[level] = value_distance(for_index(u->steps), for_lower(loop), &u->margins[level]) &&
                        u->margins[level] >= 0 && u->margins[level] <= DELAYED_STEPS;
    if (!is_counted_loop(loop) || !is_fixed(u, for_upper(loop)) ||
        (!u->shrinks[level] && !is_fixed(u, for_lower(loop))))
      return false;
    any |= u->shrinks[level];
  }
  return any;
}

// Whether each loop of the chain has a subscript of the store to itself, and the step has none.
static bool stores_own_elements(const PendingUpdate *u) {
  uint32_t levels = 0;
  for (int dim = 0; dim < u->store->rank; dim++) {
    Linear rest = u->store->at[dim];
    for (int level = 0; level < u->chain.count; level++) {
      if (!linear_remove(&rest, for_index(u->chain.loops[level]))) continue;
      levels |= UINT32_C(1) << level;
      break;
    }
    if (!sum_is_invariant(u->steps, &rest)) return false;
  }
  return __builtin_popcount(levels) == u->chain.count && memref_is_one_to_one(u->store->memref);
}

static bool have_equal_subscripts(const PlainAccess *a, const PlainAccess *b) {
  for (int dim = 0; a->memref == b->memref && dim < a->rank; dim++)
    if (!linear_equals(&a->at[dim], &b->at[dim])) return false;
  return a->memref == b->memref;
}

static bool find_store(PendingUpdate *u) {
  VEC_EACH (access, u->accesses) {
    if (!access->writes || !op_contains(u->chain.loops[0], access->op)) continue;
    if (u->store || access->op->block != chain_body(&u->chain)) return false;
    u->store = access;
  }
  VEC_EACH (access, u->accesses)
    if (u->store && !access->writes && access->op->block == u->store->op->block &&
        have_equal_subscripts(access, u->store))
      u->own_load = access;
  return u->own_load && stores_own_elements(u);
}

static bool add_needed(PendingUpdate *u, const Value *value) {
  const Op *op = value->op;
  if (!op_defines_inside(u->steps, value) || loop_of_index(value) || (op && map_get(&u->needed, op))) return true;
  if (!op || op->region_count || (op->kind != OP_LOAD && op_effects(op)) || u->needed.count == MAX_TERM_OPS)
    return false;
  map_put(&u->needed, op, op);
  for (int i = 0; i < op->operand_count; i++)
    if (!add_needed(u, op_operand(op, i))) return false;
  return true;
}

// Whether each element that `access` shares with the update lies before a shrinking bound, at the step of `access`.
static bool keeps_to_margin(const PendingUpdate *u, const PlainAccess *access) {
  for (int level = 0; level < u->chain.count; level++) {
    if (!u->shrinks[level]) continue;
    Distance behind = {linear_variable(for_index(u->chain.loops[level])), linear_variable(for_index(u->steps)),
                       .is_rough = true};
    Range distance = distance_between(u->store, access, u->steps, behind, NULL, 0);
    if (range_is_empty(distance) || distance.least > -u->margins[level]) return true;
  }
  return false;
}

// Whether the element that `load` reads may change before the delayed update would read it.
static bool is_overwritten(const PendingUpdate *u, const PlainAccess *load) {
  VEC_EACH (store, u->accesses) {
    bool comes_first = store < load && store != u->store;
    Distance later = distance_along(u->steps, (Range){comes_first, INT64_MAX});
    if (store->writes && !range_is_empty(distance_between(load, store, u->steps, (Distance){0}, &later, 1)))
      return true;
  }
  return false;
}

static bool may_be_delayed(PendingUpdate *u) {
  if (!find_store(u) || !add_needed(u, store_value(u->store->op))) return false;
  VEC_EACH (access, u->accesses) {
    if (access == u->store || access == u->own_load) continue;
    if (!keeps_to_margin(u, access) || (map_get(&u->needed, access->op) && is_overwritten(u, access))) return false;
  }
  return true;
}

// Rewriting

// Rebuilds `value`, a sum of invariants and indices, with the indices that `copies` gives.
static Value *build_renamed(Builder *b, Value *value, const Map *copies) {
  Linear sum = linear_of(value);
  for (int i = 0; i < sum.count; i++) sum.terms[i].value = value_copy(copies, sum.terms[i].value);
  return build_linear(b, &sum);
}

static void build_product(Builder *b, const PendingUpdate *u, Value *const *cuts) {
  Map copies = {.arena = u->pass->arena};
  Op *loops[MAX_RANK];
  for (int level = 0; level < u->chain.count; level++) {
    const Op *loop = u->chain.loops[level];
    Value *first = cuts[level] ? cuts[level] : build_renamed(b, for_lower(loop), &copies);
    loops[level] =
        build_loop_begin(b, (Interval){first, build_renamed(b, for_upper(loop), &copies)}, for_index(loop)->name);
    map_put(&copies, for_index(loop), for_index(loops[level]));
  }
  Value *subscripts[MAX_RANK];
  for (int dim = 0; dim < u->store->rank; dim++)
    subscripts[dim] = build_renamed(b, access_index(u->store->op, dim), &copies);
  Value *element = build_load(b, u->store->memref, subscripts);
  Op *fold = build_for_begin(b, for_lower(u->steps), for_upper(u->steps), for_step(u->steps), &element, 1);
  for_index(fold)->name = for_index(u->steps)->name;
  map_put(&copies, for_index(u->steps), for_index(fold));
  map_put(&copies, u->own_load->op->results, for_carried(fold, 0));
  WALK_OPS (op, u->steps)
    if (map_get(&u->needed, op) && op != u->own_load->op) build_clone(b, op, &copies);
  build_for_end(b, fold, (Value *[]){value_copy(&copies, store_value(u->store->op))});
  Op *store = build_store(b, fold->results, u->store->memref, subscripts);
  element->op->is_in_bounds = store->is_in_bounds = u->store->op->is_in_bounds;
  for (int level = u->chain.count; level--;) build_for_end(b, loops[level], NULL);
}

// What must still be updated at once is a slab for each shrinking loop: the part before its cut, and beyond the cuts of
// the outer loops.
static void leave_slabs(const PendingUpdate *u, Value *const *cuts) {
  Context *context = u->pass->context;
  Op *root = u->chain.loops[0];
  for (int level = 0; level < u->chain.count; level++) {
    if (!cuts[level]) continue;
    LoopChain slab = chain_of(op_duplicate(context, root));
    Builder b = builder_before(context, slab.loops[level]);
    use_set(for_upper_use(slab.loops[level]), build_binary(&b, OP_MINSI, cuts[level], for_upper(slab.loops[level])));
    use_set(for_lower_use(u->chain.loops[level]), cuts[level]);
  }
  op_erase(root);
}

static Op *rewrite(const PendingUpdate *u) {
  Builder b = builder_before(u->pass->context, u->steps);
  Op *blocks = loop_begin_blocks(&b, u->pass->arena, u->steps, build_index(&b, DELAYED_STEPS));
  for_index(blocks)->name = for_index(u->steps)->name;
  Builder before = builder_before(b.context, u->steps);
  Value *cuts[MAX_RANK] = {0};
  for (int level = 0; level < u->chain.count; level++)
    if (u->shrinks[level]) cuts[level] = build_binary_int(&before, OP_ADDI, for_upper(u->steps), u->margins[level] - 1);
  build_product(&b, u, cuts);
  build_for_end(&b, blocks, op_result_values(u->pass->arena, u->steps));
  leave_slabs(u, cuts);
  return blocks;
}

Op *delay_updates(const Restructuring *pass, Op *loop) {
  for (Op *root = loop; is_counted_loop(op_parent(root)) && !root->result_count; root = op_parent(root)) {
    PendingUpdate u = {pass, op_parent(root), .chain = chain_of(root), .needed = {.arena = pass->arena}};
    Linear extent = for_extent(u.steps);
    if (!u.chain.count || u.chain.loops[u.chain.count - 1] != loop) break;
    if (find_shrinking_loops(&u) && linear_max(&extent) > 2 * DELAYED_STEPS && !op_holds(u.steps, OP_ASSERT) &&
        nest_accesses(pass->arena, u.steps, &u.accesses) && may_be_delayed(&u))
      return rewrite(&u);
  }
  return NULL;
}
