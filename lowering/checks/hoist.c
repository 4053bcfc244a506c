// Takes assertions out of loops. One that the guards around it prove is erased. One that depends on index arithmetic
// alone gives way to a test of the nest's corners. Only if that fails does a skeleton of the nest look for the culprit,
// so the test need not be exact, and a fault names the element that the program would have reached.
//   for %i = 0 to %n { cf.assert (%i + 1 <u %size);  A(%i) }
//   →  if %n ≥ %size { for %i = 0 to %n { cf.assert (%i + 1 <u %size) } };  for %i = 0 to %n { A(%i) }
#include "lowering/checks/checks.h"

#include "lowering/checks/corners.h"
#include "lowering/checks/skeleton.h"
#include "sair/analysis/analysis.h"

enum { MAX_EXACT_PROOFS = 64, MAX_ARITHMETIC_DEPTH = 64, MAX_ATTEMPTS = 4 };

// The assertions that leave one loop.
typedef struct {
  Op *loop;
  bool is_visible; // It prints or calls, so a fault may not come any earlier.
  CornerTest test;
  Skeleton skeleton;
  OpList assertions;
} Nest;

typedef struct {
  Context *context;
  Arena *arena;
  const Op *root; // If it is a loop, assertions leave no other.
  Map floors, nest_of;
  VEC(Nest *) nests;
  int exact_proofs;
} Hoister;

static bool is_loop(const Op *op) { return op->kind == OP_FOR || op->kind == OP_PARALLEL; }

// The depth of the deepest block with something that `value` needs, and that a skeleton cannot compute again.
static int floor_of(Hoister *h, const Value *value, int depth) {
  if (loop_of_index(value)) return 0;
  if (map_get_int(&h->floors, value)) return (int)map_get_int(&h->floors, value) - 1;
  int floor = 0;
  if (!value->op || !is_index_arithmetic(value->op) || depth == MAX_ARITHMETIC_DEPTH)
    floor = block_depth(value_block(value));
  else
    for (int i = 0; i < value->op->operand_count; i++)
      floor = (int)max_int(floor, floor_of(h, op_operand(value->op, i), depth + 1));
  map_put_int(&h->floors, value, floor + 1);
  return floor;
}

static Nest *nest_of(Hoister *h, Op *loop) {
  Nest *nest = map_get(&h->nest_of, loop);
  if (nest) return nest;
  nest = ARENA_NEW(h->arena, Nest, 1);
  *nest = (Nest){loop, op_holds(loop, OP_CALL) || op_holds(loop, OP_VECTOR_PRINT),
                 corner_test_begin(h->context, h->arena, loop), .skeleton = {loop, {.arena = h->arena}}};
  map_put(&h->nest_of, loop, nest);
  VEC_PUSH(h->arena, &h->nests, nest);
  return nest;
}

// In lanes, and before a loop that is just one vector long, a test of the corners would cost as much as the assertion.
static bool is_worth_leaving(const Op *loop) {
  for (const Op *outer = op_parent(loop); outer; outer = op_parent(outer))
    if (op_attr(outer, MARK_VECTORIZE)) return false;
  if (!op_attr(loop, MARK_VECTORIZE)) return true;
  Linear extent = for_extent(loop);
  return linear_max(&extent) > op_int_attr(loop, MARK_VECTORIZE, 0);
}

// The loops that `assertion` could leave, innermost first. Returns their number.
static int list_loops(Hoister *h, const Op *assertion, Op **loops) {
  int count = 0, floor = floor_of(h, op_operand(assertion, 0), 0);
  for (Op *op = op_parent(assertion); (is_loop(op) || op->kind == OP_IF) && block_depth(op->block) >= floor;
       op = op_parent(op)) {
    if (is_loop(op) && count < MAX_LOOPS) loops[count++] = op;
    for (int i = 0; i < control_operand_count(op); i++) floor = (int)max_int(floor, floor_of(h, op_operand(op, i), 0));
  }
  return count;
}

// Then its skeleton has no loops, and is as quick as any test.
static bool is_the_same_at_every_point(Nest *nest, const Op *assertion) {
  for (const Op *op = assertion; op != nest->loop; op = op_parent(op))
    for (int i = 0; i < control_operand_count(op); i++)
      if (!corner_test_is_invariant(&nest->test, op_operand(op, i))) return false;
  return true;
}

static bool leave(Hoister *h, Op *assertion, Op *loop) {
  Nest *nest = is_worth_leaving(loop) ? nest_of(h, loop) : NULL;
  if (!nest || nest->is_visible) return false;
  if (!corner_test_add(&nest->test, assertion)) {
    if (!is_the_same_at_every_point(nest, assertion)) return false;
    Builder *b = &nest->test.b;
    Skeleton own = {loop, {.arena = h->arena}};
    skeleton_add(&own, assertion);
    build_skeleton(b, &own, loop, &(Map){.arena = h->arena});
    op_erase(assertion);
    return true;
  }
  skeleton_add(&nest->skeleton, assertion);
  VEC_PUSH(h->arena, &nest->assertions, assertion);
  return true;
}

static bool is_proved(const Op *assertion, bool asks_isl) {
  Inequalities facts, needs;
  needs.count = 0;
  if (!condition_needs(op_operand(assertion, 0), &needs)) return false;
  Space space = space_at(assertion, &facts);
  for (const Linear *need = needs.sums; need < needs.sums + needs.count; need++)
    if (asks_isl ? !exact_is_nonnegative(&space, need) : !range_is_at_least(&space, need, 0)) return false;
  return true;
}

static void settle(Hoister *h, Op *assertion) {
  if (is_proved(assertion, false)) {
    op_erase(assertion);
    return;
  }
  Op *loops[MAX_LOOPS];
  int count = list_loops(h, assertion, loops);
  for (int i = count - 1; i >= 0; i--)
    if ((is_loop(h->root) ? loops[i] == h->root : i >= count - MAX_ATTEMPTS) && leave(h, assertion, loops[i])) return;
  if (count && h->exact_proofs++ < MAX_EXACT_PROOFS && is_proved(assertion, true)) op_erase(assertion);
}

static void finish_nest(Hoister *h, Nest *nest) {
  if (!nest->assertions.count) return;
  Builder *b = &nest->test.b;
  Op *branch = build_if_begin(b, build_binary_int(b, OP_XORI, corner_test_end(&nest->test), -1), NULL, 0);
  op_set_attr(b->context, branch, MARK_RARE, attr_unit(b->context));
  build_skeleton(b, &nest->skeleton, nest->loop, &(Map){.arena = h->arena});
  build_if_end(b, branch, NULL);
  VEC_EACH (assertion, nest->assertions) op_erase(*assertion);
}

// A check doubles the branches of a short scalar loop, which then limit its speed. Unrolling wins that back.
static void unroll_if_tight(Context *context, Op *loop) {
  enum { MAX_TIGHT_OPS = 12, TIGHT_UNROLL = 4 };
  if (loop->kind != OP_FOR || loop->result_count || loop->attrs || !is_worth_leaving(loop)) return;
  int count = 0;
  bool works = false;
  FOR_EACH_OP (op, op_body(loop)) {
    if (op->region_count || op->kind == OP_CALL || ++count > MAX_TIGHT_OPS) return;
    works |= op->kind == OP_STORE;
  }
  Linear extent = for_extent(loop);
  if (works && linear_max(&extent) > TIGHT_UNROLL)
    op_set_attr(context, loop, MARK_UNROLL, attr_i64(context, TIGHT_UNROLL));
}

// Returns all that there were.
static OpList hoist_inside(Context *context, Arena *scratch, const Op *root) {
  Hoister h = {context, scratch, root, .floors = {.arena = scratch}, .nest_of = {.arena = scratch}};
  OpList assertions = op_collect(scratch, root, OP_ASSERT);
  VEC_EACH (assertion, assertions) settle(&h, *assertion);
  VEC_EACH (nest, h.nests) finish_nest(&h, *nest);
  return assertions;
}

void hoist_checks_out_of(Context *context, Arena *scratch, Op *loop) { hoist_inside(context, scratch, loop); }

bool hoist_checks(Context *context, Arena *scratch, Op *function) {
  OpList assertions = hoist_inside(context, scratch, function);
  VEC_EACH (assertion, assertions)
    if ((*assertion)->block) unroll_if_tight(context, op_parent(*assertion));
  return assertions.count;
}
