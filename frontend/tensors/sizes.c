// The algebra of INDEX. A sum is a `Linear` whose variables are other numbers, so sair/index proves its range, and a
// product is a list of factors, so a division can cancel them:
//   batch · (2·length + 2) · 384 / (batch · 12)      →      64·length + 64
#include "frontend/tensors/internal.h"

#include "sair/index/index.h"

#include <stdlib.h>

Linear index_linear(Number x) {
  if (number_is_constant(x)) return linear_constant(x->key.constant);
  if (x->key.kind != NUMBER_SUM) return linear_variable(x);
  Linear sum = linear_constant(x->key.constant);
  for (; sum.count < x->key.count; sum.count++)
    sum.terms[sum.count] = (LinearTerm){{number_operand(x, sum.count)}, x->key.coefficients[sum.count]};
  return sum;
}

static int by_age(const void *a, const void *b) {
  Number left = *(const Number *)a, right = *(const Number *)b;
  return (left->id > right->id) - (left->id < right->id);
}

static Number index_of_linear(TensorBuilder *t, const Linear *sum) {
  if (!sum->count) return number_index(t, sum->constant);
  if (sum->count == 1 && !sum->constant && sum->terms[0].coefficient == 1) return sum->terms[0].variable;
  Number operands[MAX_LINEAR_TERMS];
  int64_t coefficients[MAX_LINEAR_TERMS];
  for (int i = 0; i < sum->count; i++) operands[i] = sum->terms[i].variable;
  qsort(operands, sum->count, sizeof(Number), by_age);
  for (int i = 0; i < sum->count; i++) coefficients[i] = linear_coefficient(sum, operands[i]);
  NumberKey key = {NUMBER_SUM, INDEX, .count = sum->count, sum->constant, operands, coefficients};
  return number_intern(t, key, ANY_INTEGER);
}

// a + scale · b
static Number index_add(Number a, Number b, int64_t scale) {
  Linear sum = index_linear(a), addend = index_linear(b);
  if (sum.count + addend.count > MAX_LINEAR_TERMS)
    return number_raw(OP_ADDI, 0, INDEX, (Number[]){a, mul(b, scale)}, 2);
  if (!linear_add(&sum, &addend, scale)) refuse(a->t, "computes a size that does not fit 64 bits");
  return index_of_linear(a->t, &sum);
}

// Products

enum { MAX_PRODUCT_FACTORS = 2 * MAX_RANK };

typedef struct {
  int64_t constant;
  int count;
  Number items[2 * MAX_PRODUCT_FACTORS];
} Factors;

// 0 for a sum that has the least integer in it, which has no magnitude.
static int64_t common_divisor(const Linear *sum) {
  if (sum->constant == INT64_MIN) return 0;
  int64_t common = llabs(sum->constant);
  FOR_EACH_TERM (term, sum) {
    if (term->coefficient == INT64_MIN) return 0;
    common = greatest_common_divisor(common, llabs(term->coefficient));
  }
  return common;
}

static Factors factors_of(Number x) {
  if (number_is_constant(x)) return (Factors){.constant = x->key.constant};
  Linear sum = index_linear(x);
  Factors factors = {.constant = max_int(common_divisor(&sum), 1)};
  sum.constant /= factors.constant;
  for (int i = 0; i < sum.count; i++) sum.terms[i].coefficient /= factors.constant;
  Number rest = index_of_linear(x->t, &sum);
  if (rest->key.kind != NUMBER_PRODUCT) factors.items[factors.count++] = rest;
  for (; rest->key.kind == NUMBER_PRODUCT && factors.count < rest->key.count; factors.count++)
    factors.items[factors.count] = number_operand(rest, factors.count);
  return factors;
}

// Without the facts, which hold only in places.
static bool is_always_at_least(Number x, int64_t least) {
  Space space = index_space(x->t, false);
  Linear sum = index_linear(x);
  return range_is_at_least(&space, &sum, least);
}

static Range range_from(bool is_nonnegative) { return (Range){is_nonnegative ? 0 : INT64_MIN, INT64_MAX}; }

static Number product_of(TensorBuilder *t, Factors factors) {
  if (!factors.count) return number_index(t, factors.constant);
  if (factors.count > MAX_PRODUCT_FACTORS) refuse(t, "computes a size of more than %d factors", MAX_PRODUCT_FACTORS);
  Number product = factors.items[0];
  if (factors.count > 1) {
    bool is_nonnegative = true;
    for (int i = 0; i < factors.count; i++) is_nonnegative &= is_always_at_least(factors.items[i], 0);
    qsort(factors.items, factors.count, sizeof(Number), by_age);
    NumberKey key = {NUMBER_PRODUCT, INDEX, .count = factors.count, .operands = factors.items};
    product = number_intern(t, key, range_from(is_nonnegative));
  }
  return index_add(number_index(t, 0), product, factors.constant);
}

static Number index_multiply(Number a, Number b) {
  if (number_is_constant(b)) return index_add(number_index(a->t, 0), a, b->key.constant);
  if (number_is_constant(a)) return index_multiply(b, a);
  Factors factors = factors_of(a), more = factors_of(b);
  for (int i = 0; i < more.count; i++) factors.items[factors.count++] = more.items[i];
  return mul(product_of(a->t, factors), more.constant);
}

// Quotients

static void cancel_common_factors(Factors *a, Factors *b) {
  for (int j = b->count - 1; j >= 0; j--) {
    int i = 0;
    while (i < a->count && a->items[i] != b->items[j]) i++;
    if (i == a->count || !index_is_at_least(b->items[j], 0)) continue;
    a->items[i] = a->items[--a->count];
    b->items[j] = b->items[--b->count];
  }
}

Number index_exact_quotient(Number a, Number b) {
  Factors above = factors_of(a), below = factors_of(b);
  cancel_common_factors(&above, &below);
  if (below.count || below.constant <= 0 || above.constant % below.constant) return NULL;
  above.constant /= below.constant;
  return product_of(a->t, above);
}

// A divisor of 0 counts as 1, so that a quotient can be computed early, outside the branch that needs it.
static Number safe_divisor(Number b) {
  if (number_is_constant(b) && b->key.constant <= 0) refuse(b->t, "divides a size by %lld", (long long)b->key.constant);
  return is_always_at_least(b, 1) ? b : number_raw(OP_MAXSI, 0, INDEX, (Number[]){b, number_index(b->t, 1)}, 2);
}

static Number raw_quotient(Number a, Number b) {
  NumberKey key = {NUMBER_OP, INDEX, OP_FLOORDIVSI, .count = 2, .operands = (Number[]){a, safe_divisor(b)}};
  return number_intern(a->t, key, range_from(is_always_at_least(a, 0)));
}

// (6·i + j + 7) / 3  →  2·i + 2 + (j + 1) / 3
static Number divide_by_constant(Number a, Number b) {
  int64_t divisor = safe_divisor(b)->key.constant;
  Linear sum = index_linear(a), whole = linear_constant(floor_div(sum.constant, divisor));
  Linear rest = linear_constant(sum.constant % divisor + (sum.constant % divisor < 0 ? divisor : 0));
  FOR_EACH_TERM (term, &sum) {
    bool divides = term->coefficient % divisor == 0;
    linear_add_term(divides ? &whole : &rest, term->variable, term->coefficient / (divides ? divisor : 1));
  }
  Number quotient = index_of_linear(a->t, &whole), remainder = index_of_linear(a->t, &rest);
  bool is_small = index_is_at_least(remainder, 0) && number_is(less(remainder, b), true);
  return is_small ? quotient : add(quotient, raw_quotient(remainder, b));
}

static Number index_divide(Number a, Number b) {
  if (number_is(a, 0)) return a;
  if (number_is_constant(b)) return divide_by_constant(a, b);
  Factors above = factors_of(a), below = factors_of(b);
  cancel_common_factors(&above, &below);
  Number dividend = product_of(a->t, above), divisor = product_of(a->t, below);
  return number_is_constant(divisor) ? divide_by_constant(dividend, divisor) : raw_quotient(dividend, divisor);
}

static Number index_modulo(Number a, Number b) {
  if (index_exact_quotient(a, b)) return number_index(a->t, 0);
  bool is_nonnegative = index_is_at_least(a, 0);
  if (is_nonnegative && number_is(less(a, b), true)) return a;
  Number remainder = number_raw(OP_REMSI, 0, INDEX, (Number[]){a, safe_divisor(b)}, 2);
  return is_nonnegative ? remainder : choose(less(remainder, 0), add(remainder, b), remainder);
}

Number divide_up(Number dividend, Number divisor) {
  Number exact = index_exact_quotient(dividend, divisor);
  return exact ? exact : add(divide(sub(dividend, 1), divisor), 1);
}

// Comparisons

// Whether `a + gap <= b` is proved, for a gap of 0 or 1.
static bool is_proved_below(Number a, Number b, int gap) {
  Space space = index_space(a->t, true);
  Linear low = index_linear(a), high = index_linear(b), difference;
  if (!high.count) return high.constant >= INT64_MIN + gap && range_is_at_most(&space, &low, high.constant - gap);
  if (!low.count) return low.constant <= INT64_MAX - gap && range_is_at_least(&space, &high, low.constant + gap);
  return linear_difference(&high, &low, 0, &difference) && range_is_at_least(&space, &difference, gap);
}

static Number index_compare(IntPredicate predicate, Number a, Number b) {
  int gap = predicate == CMPI_SLT;
  Number left = number_leader(a), right = number_leader(b);
  if (predicate == CMPI_EQ ? left == right : is_proved_below(left, right, gap)) return number_integer(a->t, BOOL, true);
  if (is_proved_below(right, left, !gap) || (predicate == CMPI_EQ && is_proved_below(left, right, 1)))
    return number_failed(a, b);
  Number comparison = number_raw(OP_CMPI, predicate, BOOL, (Number[]){a, b}, 2);
  return block_is_open(a->t, comparison->state->holds_in) ? number_integer(a->t, BOOL, true) : comparison;
}

static Number index_extreme(OpKind op, Number a, Number b) {
  if (is_proved_below(a, b, 0)) return op == OP_MINSI ? a : b;
  if (is_proved_below(b, a, 0)) return op == OP_MINSI ? b : a;
  bool swaps = number_is_constant(a) || (!number_is_constant(b) && b->id < a->id);
  return number_raw(op, 0, INDEX, (Number[]){swaps ? b : a, swaps ? a : b}, 2);
}

Number index_operate(Operator op, Number a, Number b) {
  switch (op) {
  case ADD: return index_add(a, b, 1);
  case SUB: return index_add(a, b, -1);
  case MUL: return index_multiply(a, b);
  case DIVIDE: return index_divide(a, b);
  case MODULO: return index_modulo(a, b);
  case MINIMUM: return index_extreme(OP_MINSI, a, b);
  case MAXIMUM: return index_extreme(OP_MAXSI, a, b);
  default: return index_compare(op == EQUAL ? CMPI_EQ : op == LESS ? CMPI_SLT : CMPI_SLE, a, b);
  }
}

// Integers that hold sizes

Number index_behind(Number x) {
  if (x->key.element != I64 && x->key.element != I32) return NULL;
  if (number_is_constant(x)) return number_index(x->t, x->key.constant);
  if (number_is_op(x, OP_INDEX_CAST)) return number_operand(x, 0);
  Number wide = number_is_op(x, OP_TRUNCI) ? index_behind(number_operand(x, 0)) : NULL;
  return wide && index_is_at_least(wide, INT32_MIN) && number_is(at_most(wide, INT32_MAX), true) ? wide : NULL;
}

// An integer wraps round, and an INDEX does not, so only numbers on the scale of sizes may pass for one.
static bool is_moderate(Number x) {
  Linear sum = index_linear(x);
  bool fits = sum.constant == (int32_t)sum.constant;
  FOR_EACH_TERM (term, &sum) fits &= term->coefficient == (int32_t)term->coefficient;
  return fits && factors_of(x).count <= MAX_RANK / 2;
}

Number index_lift(Operator op, Number a, Number b) {
  Number left = index_behind(a), right = index_behind(b);
  if (!left || !right || (number_is_constant(a) && number_is_constant(b))) return NULL;
  if (op <= MODULO && !(is_moderate(left) && is_moderate(right))) return NULL;
  if ((op == DIVIDE || op == MODULO) && !index_exact_quotient(left, right) &&
      !(index_is_at_least(left, 0) && index_is_at_least(right, 1)))
    return NULL;
  Number result = index_operate(op, left, right);
  return op >= EQUAL ? result : convert(a->key.element, result);
}

// The space of numbers

static void define_op(Number x, Definition *definition) {
  bool is_choice = x->key.op == OP_SELECT;
  switch (x->key.op) {
  case OP_MINSI: definition->kind = VARIABLE_MIN; break;
  case OP_MAXSI: definition->kind = VARIABLE_MAX; break;
  case OP_SELECT: definition->kind = VARIABLE_CHOICE; break;
  case OP_REMSI:
    definition->kind = VARIABLE_REMAINDER;
    definition->division = DIVISION_TRUNCATED;
    break;
  case OP_FLOORDIVSI:
    if (!number_is_constant(number_operand(x, 1))) return;
    definition->kind = VARIABLE_QUOTIENT;
    break;
  default: return;
  }
  definition->left = index_linear(number_operand(x, is_choice));
  definition->right = index_linear(number_operand(x, is_choice + 1));
  definition->has_condition = is_choice && index_condition(number_operand(x, 0), &definition->condition);
}

bool index_condition(Number condition, Linear *sum) {
  if (!number_is_op(condition, OP_CMPI) || number_operand(condition, 0)->key.element != INDEX ||
      condition->key.predicate == CMPI_EQ)
    return false;
  Linear low = index_linear(number_operand(condition, 0)), high = index_linear(number_operand(condition, 1));
  return linear_difference(&high, &low, -(condition->key.predicate == CMPI_SLT), sum);
}

static void define_number(const Space *space, const void *variable, Definition *definition) {
  (void)space;
  Number x = variable;
  definition->range = x->range;
  if (x->key.kind == NUMBER_OP) define_op(x, definition);
  if (x->key.kind == NUMBER_PRODUCT && x->key.count == 2) {
    definition->kind = VARIABLE_PRODUCT;
    definition->left = index_linear(number_operand(x, 0));
    definition->right = index_linear(number_operand(x, 1));
  }
  if ((x->key.kind == NUMBER_LOOP || x->key.kind == NUMBER_VALUE) && x->key.count) {
    definition->kind = VARIABLE_INDEX;
    definition->right = index_linear(number_operand(x, 0));
    definition->step = 1;
  }
}

static int number_depth(const Space *space, const void *variable) {
  (void)space;
  return ((Number)variable)->depth;
}

Space index_space(TensorBuilder *t, bool has_facts) {
  while (t->fact_count && !block_is_open(t, t->fact_blocks[t->fact_count - 1])) t->fact_count--;
  return (Space){number_depth, define_number, t->facts, has_facts ? t->fact_count : 0};
}

bool index_is_at_least(Number x, int64_t least) { return is_proved_below(number_index(x->t, least), x, 0); }
