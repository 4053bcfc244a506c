// Index-set splitting. Where one iteration, the *pivot*, writes an element that all the others read, the iterations
// before it are independent, and so are those after it.
//   for j in 0..n { D[i, j] = min(D[i, j], D[i, k] + …) }
//   →  for j in 0..k { … };  j = k;  for j in k + 1..n { … }
#include "lowering/raise/rewrites.h"
#include "lowering/rewrite/rewrite.h"

enum { MAX_SPLIT_OPS = 256, MAX_ATTEMPTS = 4 }; // A split triples the code.

static bool is_small(const Op *loop) {
  int count = 0;
  WALK_OPS (op, loop)
    if (++count > MAX_SPLIT_OPS) return false;
  return true;
}

// Finds the index at which a subscript that moves with the loop equals one that does not.
static bool find_crossing(const Op *loop, const Linear *moving, const Linear *fixed, Linear *point) {
  if (linear_coefficient(moving, for_index(loop)) != 1 || !linear_difference(fixed, moving, 0, point)) return false;
  if (linear_remove(point, for_index(loop)) != -1) return false;
  FOR_EACH_TERM (term, point)
    if (op_defines_inside(loop, term->value)) return false;
  return linear_max(point) < INT64_MAX && linear_min(point) > INT64_MIN;
}

// Whether the loop carries no dependence among the iterations before `point`, nor among those after it.
static bool is_free_on_both_sides(ArrayAccesses *accesses, const Op *loop, const Linear *point) {
  Linear index = linear_variable(for_index(loop)), before, after;
  return linear_difference(point, &index, -1, &before) && linear_difference(&index, point, -1, &after) &&
         !accesses_are_carried(accesses, loop, &before) && !accesses_are_carried(accesses, loop, &after);
}

static bool find_point(ArrayAccesses *accesses, const Op *loop, Linear *point) {
  int attempts = 0;
  Linear tried = linear_variable(loop);
  VEC_EACH (store, accesses->all)
    VEC_EACH (other, accesses->all) {
      if (!access_writes(store) || store->memref != other->memref) continue;
      for (int dim = 0; dim < store->reference.rank; dim++) {
        if (!find_crossing(loop, &store->reference.first[dim], &other->reference.first[dim], point)) continue;
        if (linear_equals(point, &tried)) continue;
        if (attempts == MAX_ATTEMPTS || (!attempts++ && !accesses_are_carried(accesses, loop, NULL))) return false;
        if (is_free_on_both_sides(accesses, loop, point)) return true;
        tried = *point;
      }
    }
  return false;
}

static bool loads_element_at(const ArrayAccess *load, const ArrayAccess *store, const Op *loop, const Linear *point) {
  for (int dim = 0; load->memref == store->memref && dim < store->reference.rank; dim++) {
    Linear element = store->reference.first[dim];
    if (!linear_add(&element, point, linear_remove(&element, for_index(loop))) ||
        !linear_equals(&element, &load->reference.first[dim]))
      return false;
  }
  return load->memref == store->memref;
}

// The loads of the element that the pivot writes. There are none unless the body ends in its only store, and no other
// load reads what another iteration has written.
static OpList find_pivot_loads(ArrayAccesses *accesses, const Op *loop, const Linear *point) {
  OpList loads = {0}, none = {0};
  ArrayAccess *store = &VEC_LAST(accesses->all);
  if (store->op != for_yield(loop)->prev || op_holds(loop, OP_FOR) || op_holds(loop, OP_WHILE)) return none;
  VEC_EACH (load, accesses->all) {
    if (load == store) continue;
    if (access_writes(load)) return none;
    if (load->op->block == op_body(loop) && loads_element_at(load, store, loop, point)) {
      VEC_PUSH(accesses->arena, &loads, load->op);
      continue;
    }
    if (distances_are_carried(accesses_distances(accesses, store, load, loop))) return none;
  }
  return loads;
}

static Value *build_bits(Builder *b, Value *value) {
  if (!type_is_float(value->type)) return value;
  return build_cast(b, OP_BITCAST, value, type_integer(b->context, value->type->bits));
}

// The pivot usually stores the value that its element already had. The loop may then stay whole, and so has one partial
// vector instead of two.
//   if (min(D[i, k], …) == D[i, k]) { for j in 0..n { … } } else { the loop, to be split }
static void keep_whole_if_unchanged(LoopRewriter *r, Op *loop, Value *point, OpList loads) {
  Builder b = builder_before(r->context, loop);
  Map at_point = {.arena = r->arena}, whole = {.arena = r->arena};
  map_put(&at_point, for_index(loop), point);
  const Op *store = for_yield(loop)->prev;
  for (const Op *op = op_body(loop)->first; op != store; op = op->next) build_clone(&b, op, &at_point);
  Value *pivot = value_copy(&at_point, loads.items[0]->results), *before = build_bits(&b, pivot);
  Value *after = build_bits(&b, value_copy(&at_point, store_value(store)));
  Op *branch = build_if_begin(&b, build_compare(&b, CMPI_EQ, before, after), NULL, 0);
  build_clone(&b, loop, &whole);
  VEC_EACH (load, loads) op_replace(value_copy(&whole, (*load)->results)->op, &pivot);
  build_else(&b, branch, NULL);
  op_move(loop, b.block, NULL);
  build_if_end(&b, branch, NULL);
}

Op *split_iteration_off(LoopRewriter *r, Op *loop) {
  ArrayAccesses accesses;
  Linear crossing;
  if (!loop_is_range(loop) || loop->result_count || !value_equals(for_step(loop), 1) || !is_small(loop) ||
      !accesses_find(r->arena, loop, &accesses) || !find_point(&accesses, loop, &crossing) || loop_is_short(loop))
    return NULL;
  Builder b = builder_before(r->context, loop);
  Value *lower = for_lower(loop), *upper = for_upper(loop), *point = build_linear(&b, &crossing);
  Value *has_begun = build_order(&b, lower, 0, point), *is_before_end = build_order(&b, point, 1, upper);
  bool is_inside = value_equals(has_begun, -1) && value_equals(is_before_end, -1);
  OpList pivot_loads = is_inside ? find_pivot_loads(&accesses, loop, &crossing) : (OpList){0};
  if (pivot_loads.count) keep_whole_if_unchanged(r, loop, point, pivot_loads);
  b = builder_before(r->context, loop);
  Value *end = value_equals(is_before_end, -1) ? point : build_binary(&b, OP_MINSI, point, upper);
  Value *start = build_binary_int(&b, OP_ADDI, point, 1);
  if (!value_equals(has_begun, -1)) start = build_binary(&b, OP_MAXSI, start, lower);

  Op *before = build_clone(&b, loop, &(Map){.arena = r->arena});
  use_set(for_upper_use(before), end);
  Value *is_reached = build_binary(&b, OP_ANDI, has_begun, is_before_end);
  Op *branch = value_equals(is_reached, -1) ? NULL : build_if_begin(&b, is_reached, NULL, 0);
  Map copies = {.arena = r->arena};
  map_put(&copies, for_index(loop), point);
  build_block_copy(&b, op_body(loop), &copies);
  if (branch) build_if_end(&b, branch, NULL);
  use_set(for_lower_use(loop), start);
  return before;
}
