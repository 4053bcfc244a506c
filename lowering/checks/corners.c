// The bounds are sums of the test's inputs. So that they are exact, the test also demands that each input is small.
#include "lowering/checks/corners.h"

#include "lowering/checks/skeleton.h"
#include "sair/analysis/analysis.h"

#include <stddef.h>
#include <stdlib.h>

enum { INPUT_BITS = 40, FACTOR_BITS = 31, MAX_COEFFICIENT = 1 << 17, VARIES = 32 };
// A greater constant in a bound comes from the width of a type, and then no test would pass.
enum { MAX_SHORTFALL = 1 << 30 };

// The bounding of one assertion. Whatever is invariant lies outside.
typedef struct {
  Space space;
  Outside outside;
  CornerTest *test;
  Value *holds;
  ValueList inputs;
} Attempt;

static Attempt *attempt_of(Outside *outside) { return (Attempt *)((char *)outside - offsetof(Attempt, outside)); }

// The longest chain of ops inside the loop that `value` comes from, counted from 1; VARIES if it is not invariant.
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

bool corner_test_is_invariant(CornerTest *test, const Value *value) {
  return invariant_height(test, value, 0) < VARIES;
}

// An invariant value, as it is before the loop.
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

// Null if it could overflow.
static Value *build_sum(Attempt *attempt, Linear sum) {
  for (LinearTerm *term = sum.terms; term < sum.terms + sum.count; term++) {
    if (term->coefficient > MAX_COEFFICIENT || term->coefficient < -MAX_COEFFICIENT) return NULL;
    VEC_PUSH(attempt->test->arena, &attempt->inputs, term->value);
    term->value = build_input(attempt->test, term->value);
  }
  return build_linear(&attempt->test->b, &sum);
}

// One comparison serves all: a value has at most `bits` bits and a sign if, moved up by 2^bits, it has one bit more.
static void demand_small(Builder *b, Value **holds, Value *const *values, int count, int bits) {
  Value *all = build_index(b, 0);
  for (int i = 0; i < count; i++)
    all = build_binary(b, OP_ORI, all, build_binary_int(b, OP_ADDI, values[i], INT64_C(1) << bits));
  *holds = build_binary(b, OP_ANDI, *holds, build_compare(b, CMPI_ULT, all, build_index(b, INT64_C(2) << bits)));
}

static const void *make_variable(Outside *outside, const Definition *definition) {
  static const OpKind kinds[] = {[VARIABLE_MIN] = OP_MINSI,
                                 [VARIABLE_MAX] = OP_MAXSI,
                                 [VARIABLE_PRODUCT] = OP_MULI,
                                 [VARIABLE_QUOTIENT] = OP_FLOORDIVSI};
  Attempt *attempt = attempt_of(outside);
  Value *operands[2];
  for (int i = 0; i < 2; i++)
    if (!(operands[i] = build_sum(attempt, definition->operands[i]))) return NULL;
  if (definition->kind == VARIABLE_PRODUCT) demand_small(&attempt->test->b, &attempt->holds, operands, 2, FACTOR_BITS);
  return build_binary(&attempt->test->b, kinds[definition->kind], operands[0], operands[1]);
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

static bool assume_at_most(Outside *outside, const Linear *sum, int64_t greatest) {
  Attempt *attempt = attempt_of(outside);
  Builder *b = &attempt->test->b;
  if (sum->constant - MAX_SHORTFALL > greatest) return false;
  Value *holds = build_plain_comparison(attempt->test, sum, greatest), *value = holds ? NULL : build_sum(attempt, *sum);
  if (value) holds = build_compare(b, CMPI_SLE, value, build_index(b, greatest));
  if (holds) attempt->holds = build_binary(b, OP_ANDI, attempt->holds, holds);
  return holds != NULL;
}

static int attempt_depth(const Space *space, const void *variable) {
  return corner_test_is_invariant(((const Attempt *)space)->test, variable)
             ? 0
             : 1 + value_space.depth(&value_space, variable);
}

// A proof may rely on an input being small, so asking for it makes it one.
static void attempt_define(const Space *space, const void *variable, Definition *definition) {
  Attempt *attempt = (Attempt *)space;
  Value *value = (Value *)variable;
  if (!corner_test_is_invariant(attempt->test, value)) {
    value_space.define(&value_space, value, definition);
  } else if (type_is_integer(value->type)) {
    VEC_PUSH(attempt->test->arena, &attempt->inputs, value);
    definition->range = (Range){max_int(value_min(value), -(INT64_C(1) << INPUT_BITS)),
                                min_int(value_max(value), INT64_C(1) << INPUT_BITS)};
  }
}

CornerTest corner_test_begin(Context *context, Arena *arena, Op *loop) {
  CornerTest test = {.b = builder_before(context, loop), .arena = arena, .loop = loop};
  test.holds = build_bool(&test.b, true);
  test.is_input = test.heights = test.copies = (Map){.arena = arena};
  return test;
}

// Those about the outside alone would only give the test more inputs.
static void keep_inner_facts(CornerTest *test, const Inequalities *all, Inequalities *inner) {
  inner->count = 0;
  for (const Linear *fact = all->sums; fact < all->sums + all->count; fact++) {
    bool varies = false;
    FOR_EACH_TERM (term, fact) varies |= !corner_test_is_invariant(test, term->value);
    if (varies) inner->sums[inner->count++] = *fact;
  }
}

bool corner_test_add(CornerTest *test, const Op *assertion) {
  Inequalities facts, inner, needs;
  needs.count = 0;
  if (!condition_needs(op_operand(assertion, 0), &needs)) return false;
  Space plain = space_at(assertion, &facts);
  keep_inner_facts(test, &facts, &inner);
  Attempt attempt = {{attempt_depth, attempt_define, inner.sums, inner.count},
                     {1, make_variable, assume_at_most},
                     test,
                     test->holds,
                     {0}};
  for (const Linear *need = needs.sums; need < needs.sums + needs.count; need++) {
    Linear shortfall = linear_constant(0), bound;
    if (range_is_at_least(&plain, need, 0)) continue;
    if (!linear_add(&shortfall, need, -1) ||
        !range_bound_outside(&attempt.space, &attempt.outside, &shortfall, &bound) ||
        !assume_at_most(&attempt.outside, &bound, 0))
      return false;
  }
  if (value_equals(attempt.holds, 0)) return false;
  test->holds = attempt.holds;
  VEC_EACH (input, attempt.inputs) {
    if (!map_get(&test->is_input, *input)) VEC_PUSH(test->arena, &test->inputs, *input);
    map_put(&test->is_input, *input, *input);
  }
  return true;
}

Value *corner_test_end(CornerTest *test) {
  VEC_EACH (input, test->inputs) *input = build_input(test, *input);
  demand_small(&test->b, &test->holds, test->inputs.items, test->inputs.count, INPUT_BITS);
  return test->holds;
}
