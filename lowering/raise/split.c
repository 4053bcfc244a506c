// Splits a loop's index set where one iteration writes an element that all the others read.
//   for j in 0..n { D[i, j] = min(D[i, j], D[i, k] + …) }      →      for j in 0..k { … };  j = k;  for j in k + 1..n {
//   … }
#include "lowering/canonical/control_flow.h"
#include "lowering/raise/rewrites.h"

enum { MAX_SPLIT_OPS = 256, MAX_ATTEMPTS = 4 }; // A split triples the code.

static bool is_small(const Op *loop) {
  int count = 0;
  WALK_OPS (op, loop)
    if (++count > MAX_SPLIT_OPS) return false;
  return true;
}

// The index at which a subscript that moves with the loop equals one that does not.
static bool find_crossing(const Op *loop, const Linear *moving, const Linear *fixed, Linear *point) {
  if (linear_coefficient(moving, for_index(loop)) != 1 || !linear_difference(fixed, moving, 0, point)) return false;
  if (linear_remove(point, for_index(loop)) != -1) return false;
  FOR_EACH_TERM (term, point)
    if (op_defines_inside(loop, term->value)) return false;
  return linear_max(point) < INT64_MAX && linear_min(point) > INT64_MIN;
}

static bool is_free_on_both_sides(Accesses *accesses, const Op *loop, const Linear *point) {
  Linear index = linear_variable(for_index(loop)), before, after;
  return linear_difference(point, &index, -1, &before) && linear_difference(&index, point, -1, &after) &&
         !accesses_are_carried(accesses, loop, &before) && !accesses_are_carried(accesses, loop, &after);
}

static bool find_point(Accesses *accesses, const Op *loop, Linear *point) {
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

// `low + gap <= high`, as a constant if that is certain.
static Value *build_order(Builder *b, Value *low, int gap, Value *high) {
  Linear from = linear_whole(low), to = linear_whole(high), difference;
  bool is_certain = linear_difference(&to, &from, 0, &difference) && range_is_at_least(&value_space, &difference, gap);
  return is_certain ? build_bool(b, true) : build_compare(b, gap ? CMPI_SLT : CMPI_SLE, low, high);
}

Op *split_iteration_off(Rewriter *r, Op *loop) {
  Accesses accesses;
  Linear crossing;
  if (!loop_is_range(loop) || loop->result_count || !value_equals(for_step(loop), 1) || !is_small(loop) ||
      !accesses_find(r->arena, loop, &accesses) || !find_point(&accesses, loop, &crossing) || loop_is_short(loop))
    return NULL;
  Builder b = builder_before(r->context, loop);
  Value *lower = for_lower(loop), *upper = for_upper(loop), *point = build_linear(&b, &crossing);
  Value *has_begun = build_order(&b, lower, 0, point), *is_before_end = build_order(&b, point, 1, upper);
  Value *end = value_equals(is_before_end, -1) ? point : build_binary(&b, OP_MINSI, point, upper);
  Value *start = build_binary_int(&b, OP_ADDI, point, 1);
  if (!value_equals(has_begun, -1)) start = build_binary(&b, OP_MAXSI, start, lower);

  Op *before = build_clone(&b, loop, &(Map){.arena = r->arena});
  use_set(&before->operands[1], end);
  Value *is_reached = build_binary(&b, OP_ANDI, has_begun, is_before_end);
  Op *branch = value_equals(is_reached, -1) ? NULL : build_if_begin(&b, is_reached, NULL, 0);
  Map copies = {.arena = r->arena};
  map_put(&copies, for_index(loop), point);
  build_block_copy(&b, op_body(loop), &copies);
  if (branch) build_if_end(&b, branch, NULL);
  use_set(&loop->operands[0], start);
  return before;
}
