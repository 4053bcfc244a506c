// Takes assertions out of loops. An assertion that its loops and guards prove is erased. One that depends on index
// arithmetic alone is replaced by a test of the nest's corners. Only if that test fails does a skeleton of the nest
// look for the culprit, so the test need not be exact, and a fault names the element that the program would have
// reached.
//   for %i = 0 to %n { cf.assert (%i + 1 <u %size);  A(%i) }
//   →  if %n ≥ %size { for %i = 0 to %n { cf.assert (%i + 1 <u %size) } };  for %i = 0 to %n { A(%i) }
#include "lowering/checks/checks.h"
#include "sair/analysis/analysis.h"
#include "sair/dialects/dialects.h"

#include <stddef.h>
#include <stdlib.h>

bool is_index_arithmetic(const Op *op) {
  if (op->kind == OP_DIM || op->kind == OP_RANK) return true;
  if (!op_has(op, ELEMENTWISE) && op->kind != OP_CONSTANT) return false;
  return type_is_integer(op->results->type) &&
         (!op->operand_count || type_is_integer(op_operand(op, op->operand_count - 1)->type));
}

static int loop_rank(const Op *op) { return op->kind == OP_FOR ? 1 : op->kind == OP_PARALLEL ? parallel_rank(op) : 0; }

void skeleton_add(LoopSkeleton *skeleton, const Op *assertion) {
  VEC(const Op *) pending = {0};
  for (const Op *op = assertion; op != skeleton->root; op = op_parent(op))
    VEC_PUSH(skeleton->needed.arena, &pending, op);
  while (pending.count) {
    const Op *op = VEC_POP(&pending);
    if (skeleton_needs(skeleton, op)) continue;
    map_put(&skeleton->needed, op, op);
    for (int i = 0; i < control_operand_count(op); i++) {
      const Value *value = op_operand(op, i);
      if (!op_defines_inside(skeleton->root, value)) continue;
      map_put(&skeleton->needed, value, value);
      if (value->op) VEC_PUSH(skeleton->needed.arena, &pending, value->op);
    }
  }
}

// Copies the dimensions of `loop` from `dim` on. A dimension whose index is not needed becomes a test that it is not
// empty.
static void build_loop_skeleton(Builder *b, const LoopSkeleton *skeleton, const Op *loop, int dim, Map *copies) {
  int rank = loop_rank(loop);
  if (dim == rank) {
    build_block_skeleton(b, skeleton, op_body(loop), copies);
    return;
  }
  Value *lower = value_copy(copies, op_operand(loop, dim)), *upper = value_copy(copies, op_operand(loop, rank + dim));
  const Value *index = block_argument(op_body(loop), dim);
  if (!skeleton_needs(skeleton, index)) {
    Op *branch = build_if_begin(b, build_compare(b, CMPI_SLT, lower, upper), NULL, 0);
    build_loop_skeleton(b, skeleton, loop, dim + 1, copies);
    build_if_end(b, branch, NULL);
    return;
  }
  Op *copy = build_for_begin(b, lower, upper, value_copy(copies, op_operand(loop, 2 * rank + dim)), NULL, 0);
  map_put(copies, index, for_index(copy));
  build_loop_skeleton(b, skeleton, loop, dim + 1, copies);
  build_for_end(b, copy, NULL);
}

// Copies the needed ops of a loop or a branch.
static void build_skeleton(Builder *b, const LoopSkeleton *skeleton, const Op *op, Map *copies) {
  b->loc = op->loc;
  if (op->kind != OP_IF) {
    build_loop_skeleton(b, skeleton, op, 0, copies);
    return;
  }
  Op *branch = build_if_begin(b, value_copy(copies, if_condition(op)), NULL, 0);
  build_block_skeleton(b, skeleton, if_then(op), copies);
  if (if_else(op)) {
    build_else(b, branch, NULL);
    build_block_skeleton(b, skeleton, if_else(op), copies);
  }
  build_if_end(b, branch, NULL);
}

void build_block_skeleton(Builder *b, const LoopSkeleton *skeleton, const Block *block, Map *copies) {
  FOR_EACH_OP (op, block) {
    if (!skeleton_needs(skeleton, op)) continue;
    if (op->region_count)
      build_skeleton(b, skeleton, op, copies);
    else
      build_clone(b, op, copies);
  }
}

// A corner test runs before a loop nest, and shows that some of the nest's assertions hold at every point. It may fail
// although they do. Its bounds are sums of its inputs; so that no sum overflows, it also demands that each input is
// small.
//   for %i = 0 to %n { for %j = 0 to %i { cf.assert (%i + %j <u %size) } }      →      2·%n - 3 < %size

typedef struct {
  Builder b; // Before `loop`.
  Arena *arena;
  const Op *loop;
  Value *holds;
  ValueList inputs; // The invariant values that the test computes with.
  Map is_input, heights, copies;
} CornerTest;

enum { INPUT_BITS = 40, FACTOR_BITS = 31, MAX_COEFFICIENT = 1 << 17, VARIES = 32 };
// A greater constant in a bound comes from the width of a type, and a test with it would never pass.
enum { MAX_SHORTFALL = 1 << 30 };

// The range prover's view of one assertion: invariant values lie outside, and may appear in the bounds.
typedef struct {
  IndexSpace space;
  Preheader outside;
  CornerTest *test;
  Value *holds;
  ValueList inputs;
} CornerProof;

static CornerProof *proof_of(Preheader *outside) {
  return (CornerProof *)((char *)outside - offsetof(CornerProof, outside));
}

// The length of the longest chain of ops inside the loop that leads to `value`, plus 1; VARIES if it is not invariant.
static int64_t invariant_height(CornerTest *test, const Value *value, int depth) {
  if (!op_defines_inside(test->loop, value)) return 1;
  int64_t height = map_get_int(&test->heights, value);
  if (height) return height;
  const Op *op = value->op;
  height = depth < VARIES && op && is_index_arithmetic(op) && !op_own_effects(op) ? 1 : VARIES;
  for (int i = 0; height < VARIES && i < op->operand_count; i++)
    height = min_int(max_int(height, invariant_height(test, op_operand(op, i), depth + 1) + 1), VARIES);
  map_put_int(&test->heights, value, height);
  return height;
}

// Whether `value` is the same throughout the loop.
static bool corner_test_is_invariant(CornerTest *test, const Value *value) {
  return invariant_height(test, value, 0) < VARIES;
}

// Computes an invariant value before the loop.
static Value *build_invariant(CornerTest *test, Value *value) {
  if (op_defines_inside(test->loop, value) && !map_get(&test->copies, value)) {
    for (int i = 0; i < value->op->operand_count; i++) build_invariant(test, op_operand(value->op, i));
    build_clone(&test->b, value->op, &test->copies);
  }
  return value_copy(&test->copies, value);
}

static Value *build_input(CornerTest *test, Value *value) {
  return build_conversion(&test->b, build_invariant(test, value), type_index(test->b.context), false);
}

// Returns null if the sum could overflow.
static Value *build_sum(CornerProof *proof, Linear sum) {
  for (LinearTerm *term = sum.terms; term < sum.terms + sum.count; term++) {
    if (term->coefficient > MAX_COEFFICIENT || term->coefficient < -MAX_COEFFICIENT) return NULL;
    VEC_PUSH(proof->test->arena, &proof->inputs, term->value);
    term->value = build_input(proof->test, term->value);
  }
  return build_linear(&proof->test->b, &sum);
}

// Adds to `holds` that each value fits in `bits` bits and a sign. One comparison serves all: the values are moved up by
// 2^bits and or-ed together.
static void demand_small(Builder *b, Value **holds, Value *const *values, int count, int bits) {
  Value *all = build_index(b, 0);
  for (int i = 0; i < count; i++)
    all = build_binary(b, OP_ORI, all, build_binary_int(b, OP_ADDI, values[i], INT64_C(1) << bits));
  *holds = build_binary(b, OP_ANDI, *holds, build_compare(b, CMPI_ULT, all, build_index(b, INT64_C(2) << bits)));
}

static const void *make_variable(Preheader *outside, const VariableDefinition *definition) {
  static const OpKind kinds[] = {[VARIABLE_MIN] = OP_MINSI,
                                 [VARIABLE_MAX] = OP_MAXSI,
                                 [VARIABLE_PRODUCT] = OP_MULI,
                                 [VARIABLE_QUOTIENT] = OP_FLOORDIVSI};
  CornerProof *proof = proof_of(outside);
  Value *operands[2];
  for (int i = 0; i < 2; i++)
    if (!(operands[i] = build_sum(proof, definition->operands[i]))) return NULL;
  if (definition->kind == VARIABLE_PRODUCT) demand_small(&proof->test->b, &proof->holds, operands, 2, FACTOR_BITS);
  return build_binary(&proof->test->b, kinds[definition->kind], operands[0], operands[1]);
}

// `a - b ≤ 0`, `a - b < 0` and `±a ≤ limit` need no arithmetic, and so no small inputs.
static Value *build_plain_comparison(CornerTest *test, const Linear *sum, int64_t greatest) {
  Value *sides[2] = {0};
  FOR_EACH_TERM (term, sum) {
    if (llabs(term->coefficient) != 1 || sides[term->coefficient < 0]) return NULL;
    sides[term->coefficient < 0] = build_input(test, term->value);
  }
  Builder *b = &test->b;
  int64_t limit;
  if (!sum->count || __builtin_sub_overflow(greatest, sum->constant, &limit) || limit == INT64_MIN) return NULL;
  if (!sides[1]) return build_compare(b, CMPI_SLE, sides[0], build_index(b, limit));
  if (!sides[0]) return build_compare(b, CMPI_SGE, sides[1], build_index(b, -limit));
  return limit == 0 || limit == -1 ? build_compare(b, limit ? CMPI_SLT : CMPI_SLE, sides[0], sides[1]) : NULL;
}

static bool assume_at_most(Preheader *outside, const Linear *sum, int64_t greatest) {
  CornerProof *proof = proof_of(outside);
  Builder *b = &proof->test->b;
  if (sum->constant - MAX_SHORTFALL > greatest) return false;
  Value *holds = build_plain_comparison(proof->test, sum, greatest), *value = holds ? NULL : build_sum(proof, *sum);
  if (value) holds = build_compare(b, CMPI_SLE, value, build_index(b, greatest));
  if (holds) proof->holds = build_binary(b, OP_ANDI, proof->holds, holds);
  return holds != NULL;
}

static int proof_depth(const IndexSpace *space, const void *variable) {
  return corner_test_is_invariant(((const CornerProof *)space)->test, variable)
             ? 0
             : 1 + value_space.depth(&value_space, variable);
}

// The prover may rely on an invariant value being small, so asking about it makes it an input of the test.
static void proof_define(const IndexSpace *space, const void *variable, VariableDefinition *definition) {
  CornerProof *proof = (CornerProof *)space;
  Value *value = (Value *)variable;
  if (!corner_test_is_invariant(proof->test, value)) {
    value_space.define(&value_space, value, definition);
  } else if (type_is_integer(value->type)) {
    VEC_PUSH(proof->test->arena, &proof->inputs, value);
    definition->range = (Range){max_int(value_min(value), -(INT64_C(1) << INPUT_BITS)),
                                min_int(value_max(value), INT64_C(1) << INPUT_BITS)};
  }
}

static CornerTest corner_test_begin(Context *context, Arena *arena, Op *loop) {
  CornerTest test = {.b = builder_before(context, loop), .arena = arena, .loop = loop};
  test.holds = build_bool(&test.b, true);
  test.is_input = test.heights = test.copies = (Map){.arena = arena};
  return test;
}

// Drops the facts about invariant values alone, which would only give the test more inputs.
static void keep_inner_facts(CornerTest *test, const Inequalities *all, Inequalities *inner) {
  inner->count = 0;
  for (const Linear *fact = all->sums; fact < all->sums + all->count; fact++) {
    bool varies = false;
    FOR_EACH_TERM (term, fact) varies |= !corner_test_is_invariant(test, term->value);
    if (varies) inner->sums[inner->count++] = *fact;
  }
}

// Makes the test cover `assertion` too. Returns false, with the test as it was, if no values from before the loop bound
// the assertion's operands.
static bool corner_test_add(CornerTest *test, const Op *assertion) {
  Inequalities facts, inner, needs;
  needs.count = 0;
  if (!condition_needs(assert_condition(assertion), &needs)) return false;
  IndexSpace plain = space_at(assertion, &facts);
  keep_inner_facts(test, &facts, &inner);
  CornerProof proof = {
      {proof_depth, proof_define, inner.sums, inner.count}, {1, make_variable, assume_at_most}, test, test->holds, {0}};
  for (const Linear *need = needs.sums; need < needs.sums + needs.count; need++) {
    Linear shortfall = linear_constant(0), bound;
    if (range_is_at_least(&plain, need, 0)) continue;
    if (!linear_add(&shortfall, need, -1) ||
        !range_bound_outside(test->arena, &proof.space, &proof.outside, &shortfall, &bound) ||
        !assume_at_most(&proof.outside, &bound, 0))
      return false;
  }
  if (value_equals(proof.holds, 0)) return false;
  test->holds = proof.holds;
  VEC_EACH (input, proof.inputs) {
    if (!map_get(&test->is_input, *input)) VEC_PUSH(test->arena, &test->inputs, *input);
    map_put(&test->is_input, *input, *input);
  }
  return true;
}

static Value *corner_test_end(CornerTest *test) {
  VEC_EACH (input, test->inputs) *input = build_input(test, *input);
  demand_small(&test->b, &test->holds, test->inputs.items, test->inputs.count, INPUT_BITS);
  return test->holds;
}

// Each assertion is proved, or else leaves the outermost loop that it can, or else stays.

enum { MAX_EXACT_PROOFS = 64, MAX_ARITHMETIC_DEPTH = 64, MAX_ATTEMPTS = 4 };

// The assertions that leave one loop.
typedef struct {
  Op *loop;
  bool has_output; // The loop prints or calls, so a fault may not come any earlier.
  CornerTest test;
  LoopSkeleton skeleton;
  OpList assertions;
} HoistedChecks;

typedef struct {
  Context *context;
  Arena *arena;
  const Op *root; // If the root is a loop, assertions leave it or none.
  Map pinned_depths, checks_of;
  VEC(HoistedChecks *) all_checks;
  int exact_proofs;
} Hoister;

static bool is_loop(const Op *op) { return op->kind == OP_FOR || op->kind == OP_PARALLEL; }

// The depth of the deepest block that defines something which `value` needs and a skeleton cannot compute again.
static int pinned_depth(Hoister *h, const Value *value, int depth) {
  if (loop_of_index(value)) return 0;
  if (map_get_int(&h->pinned_depths, value)) return (int)map_get_int(&h->pinned_depths, value) - 1;
  int pinned = 0;
  if (!value->op || !is_index_arithmetic(value->op) || depth == MAX_ARITHMETIC_DEPTH)
    pinned = block_depth(value_block(value));
  else
    for (int i = 0; i < value->op->operand_count; i++)
      pinned = (int)max_int(pinned, pinned_depth(h, op_operand(value->op, i), depth + 1));
  map_put_int(&h->pinned_depths, value, pinned + 1);
  return pinned;
}

static HoistedChecks *checks_of(Hoister *h, Op *loop) {
  HoistedChecks *checks = map_get(&h->checks_of, loop);
  if (checks) return checks;
  checks = ARENA_NEW(h->arena, HoistedChecks, 1);
  *checks = (HoistedChecks){loop, op_holds(loop, OP_CALL) || op_holds(loop, OP_VECTOR_PRINT),
                            corner_test_begin(h->context, h->arena, loop), .skeleton = {loop, {.arena = h->arena}}};
  map_put(&h->checks_of, loop, checks);
  VEC_PUSH(h->arena, &h->all_checks, checks);
  return checks;
}

// Inside a vectorised loop, and before a loop that is just one vector long, a corner test would cost as much as the
// assertion.
static bool is_worth_leaving(const Op *loop) {
  for (const Op *outer = op_parent(loop); outer; outer = op_parent(outer))
    if (op_attr(outer, MARK_VECTORIZE)) return false;
  if (!op_attr(loop, MARK_VECTORIZE)) return true;
  Linear extent = for_extent(loop);
  return linear_max(&extent) > op_int_attr(loop, MARK_VECTORIZE, 0);
}

// The loops that `assertion` could leave, innermost first. Returns their number.
static int list_loops(Hoister *h, const Op *assertion, Op **loops) {
  int count = 0, pinned = pinned_depth(h, assert_condition(assertion), 0);
  for (Op *op = op_parent(assertion); (is_loop(op) || op->kind == OP_IF) && block_depth(op->block) >= pinned;
       op = op_parent(op)) {
    if (is_loop(op) && count < MAX_LOOPS) loops[count++] = op;
    for (int i = 0; i < control_operand_count(op); i++)
      pinned = (int)max_int(pinned, pinned_depth(h, op_operand(op, i), 0));
  }
  return count;
}

// If so, the skeleton of the assertion has no loops, and is as quick as any test.
static bool is_the_same_at_every_point(HoistedChecks *checks, const Op *assertion) {
  for (const Op *op = assertion; op != checks->loop; op = op_parent(op))
    for (int i = 0; i < control_operand_count(op); i++)
      if (!corner_test_is_invariant(&checks->test, op_operand(op, i))) return false;
  return true;
}

static bool hoist_out_of(Hoister *h, Op *assertion, Op *loop) {
  HoistedChecks *checks = is_worth_leaving(loop) ? checks_of(h, loop) : NULL;
  if (!checks || checks->has_output) return false;
  if (!corner_test_add(&checks->test, assertion)) {
    if (!is_the_same_at_every_point(checks, assertion)) return false;
    Builder *b = &checks->test.b;
    LoopSkeleton own = {loop, {.arena = h->arena}};
    skeleton_add(&own, assertion);
    build_skeleton(b, &own, loop, &(Map){.arena = h->arena});
    op_erase(assertion);
    return true;
  }
  skeleton_add(&checks->skeleton, assertion);
  VEC_PUSH(h->arena, &checks->assertions, assertion);
  return true;
}

static bool is_proved(const Op *assertion, bool asks_isl) {
  Inequalities facts, needs;
  needs.count = 0;
  if (!condition_needs(assert_condition(assertion), &needs)) return false;
  IndexSpace space = space_at(assertion, &facts);
  for (const Linear *need = needs.sums; need < needs.sums + needs.count; need++)
    if (asks_isl ? !exact_is_nonnegative(&space, need) : !range_is_at_least(&space, need, 0)) return false;
  return true;
}

static void prove_or_hoist(Hoister *h, Op *assertion) {
  if (is_proved(assertion, false)) {
    op_erase(assertion);
    return;
  }
  Op *loops[MAX_LOOPS];
  int count = list_loops(h, assertion, loops);
  for (int i = count - 1; i >= 0; i--)
    if ((is_loop(h->root) ? loops[i] == h->root : i >= count - MAX_ATTEMPTS) && hoist_out_of(h, assertion, loops[i]))
      return;
  if (count && h->exact_proofs++ < MAX_EXACT_PROOFS && is_proved(assertion, true)) op_erase(assertion);
}

static void emit_hoisted_checks(Hoister *h, HoistedChecks *checks) {
  if (!checks->assertions.count) return;
  Builder *b = &checks->test.b;
  Op *branch = build_if_begin(b, build_binary_int(b, OP_XORI, corner_test_end(&checks->test), -1), NULL, 0);
  op_set_attr(b->context, branch, MARK_RARE, attr_unit(b->context));
  build_skeleton(b, &checks->skeleton, checks->loop, &(Map){.arena = h->arena});
  build_if_end(b, branch, NULL);
  VEC_EACH (assertion, checks->assertions) op_erase(*assertion);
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

// Returns the assertions that there were, including those that it has erased.
static OpList hoist_inside(Context *context, Arena *scratch, const Op *root) {
  Hoister h = {context, scratch, root, .pinned_depths = {.arena = scratch}, .checks_of = {.arena = scratch}};
  OpList assertions = op_collect(scratch, root, OP_ASSERT);
  VEC_EACH (assertion, assertions) prove_or_hoist(&h, *assertion);
  VEC_EACH (checks, h.all_checks) emit_hoisted_checks(&h, *checks);
  return assertions;
}

void hoist_checks_out_of(Context *context, Arena *scratch, Op *loop) { hoist_inside(context, scratch, loop); }

bool hoist_checks(Context *context, Arena *scratch, Op *function) {
  OpList assertions = hoist_inside(context, scratch, function);
  VEC_EACH (assertion, assertions)
    if ((*assertion)->block) unroll_if_tight(context, op_parent(*assertion));
  return assertions.count;
}
