// Simplifies numbers as they are made. Any operator picks the op that suits its element, and folds constants and
// identities. Numbers of type INDEX also have an exact algebra: a sum is a `Linear` whose variables are other numbers,
// so sair/index can prove its range, and a product is a list of factors, so a division can cancel them.
//   batch · (2·length + 2) · 384 / (batch · 12)      →      64·length + 64
// Models compute their shapes in I64, so an I64 that only wraps an INDEX takes part in that algebra too.
#include "frontend/tensors/internal.h"

#include <math.h>
#include <stdlib.h>

// Constants

Number number_index(TensorBuilder *t, int64_t value) { return number_constant(t, INDEX, value); }

Number number_integer(TensorBuilder *t, Element element, int64_t value) {
  if (elements[element].is_float) return number_real(t, element, (double)value);
  return number_constant(t, element, element == BOOL ? value != 0 : value);
}

Number number_real(TensorBuilder *t, Element element, double value) {
  if (!elements[element].is_float) return convert(element, number_real(t, F64, value));
  return number_constant(t, element, scalar_from_double(element_ir_type(t, element), value));
}

Number number_lowest(TensorBuilder *t, Element element) {
  if (elements[element].is_float) return number_real(t, element, -INFINITY);
  return number_constant(t, element, elements[element].is_unsigned ? 0 : INT64_MIN >> (64 - elements[element].bits));
}

Number number_highest(TensorBuilder *t, Element element) {
  const ElementInfo *info = &elements[element];
  if (info->is_float) return number_real(t, element, INFINITY);
  return number_constant(t, element, (Scalar)(UINT64_MAX >> (64 - info->bits + !info->is_unsigned)));
}

bool number_as_integer(Number x, int64_t *value) {
  const ElementInfo *info = &elements[x->key.element];
  if (!number_is_constant(x) || info->is_float) return false;
  *value = info->is_unsigned ? (int64_t)zero_extend(x->key.constant, info->bits) : x->key.constant;
  return true;
}

bool number_as_real(Number x, double *value) {
  if (!number_is_constant(x)) return false;
  *value = scalar_to_double(element_ir_type(x->t, F64), convert(F64, x)->key.constant);
  return true;
}

bool number_is(Number x, int64_t value) {
  int64_t integer;
  double real;
  return number_as_integer(x, &integer) ? integer == value : number_as_real(x, &real) && real == (double)value;
}

// Sums of INDEX

static int by_age(const void *a, const void *b) {
  Number left = *(const Number *)a, right = *(const Number *)b;
  return (left->id > right->id) - (left->id < right->id);
}

// The terms go in the order of their age, so that equal sums are one number.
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

// Returns a + scale · b.
static Number index_add(Number a, Number b, int64_t scale) {
  Linear sum = index_linear(a), addend = index_linear(b);
  if (sum.count + addend.count > MAX_LINEAR_TERMS)
    return number_raw(OP_ADDI, 0, INDEX, (Number[]){a, mul(b, scale)}, 2);
  if (!linear_add(&sum, &addend, scale)) refuse(a->t, "computes a size that does not fit 64 bits");
  return index_of_linear(a->t, &sum);
}

// Products of INDEX

enum { MAX_PRODUCT_FACTORS = 2 * MAX_RANK };

typedef struct {
  int64_t constant;
  int count;
  Number items[2 * MAX_PRODUCT_FACTORS];
} IndexFactors;

// The greatest common divisor of the constant and the coefficients. Returns 0 if one of them is INT64_MIN, whose
// magnitude does not fit.
static int64_t common_divisor(const Linear *sum) {
  if (sum->constant == INT64_MIN) return 0;
  int64_t common = llabs(sum->constant);
  FOR_EACH_TERM (term, sum) {
    if (term->coefficient == INT64_MIN) return 0;
    common = greatest_common_divisor(common, llabs(term->coefficient));
  }
  return common;
}

// 6·n·m has the factors 6, n and m; 4·n + 2 has 2 and 2·n + 1.
static IndexFactors factors_of(Number x) {
  if (number_is_constant(x)) return (IndexFactors){.constant = x->key.constant};
  Linear sum = index_linear(x);
  IndexFactors factors = {.constant = max_int(common_divisor(&sum), 1)};
  sum.constant /= factors.constant;
  for (int i = 0; i < sum.count; i++) sum.terms[i].coefficient /= factors.constant;
  Number rest = index_of_linear(x->t, &sum);
  if (rest->key.kind != NUMBER_PRODUCT) factors.items[factors.count++] = rest;
  for (; rest->key.kind == NUMBER_PRODUCT && factors.count < rest->key.count; factors.count++)
    factors.items[factors.count] = number_operand(rest, factors.count);
  return factors;
}

// This proof leaves out the facts of checks, which hold only in some blocks, so its result may be kept in a node.
static bool is_always_at_least(Number x, int64_t least) {
  IndexSpace space = index_space(x->t, false);
  Linear sum = index_linear(x);
  return range_is_at_least(&space, &sum, least);
}

static Range range_from(bool is_nonnegative) { return (Range){is_nonnegative ? 0 : INT64_MIN, INT64_MAX}; }

static Number product_of(TensorBuilder *t, IndexFactors factors) {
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
  IndexFactors factors = factors_of(a), more = factors_of(b);
  for (int i = 0; i < more.count; i++) factors.items[factors.count++] = more.items[i];
  return mul(product_of(a->t, factors), more.constant);
}

// Quotients of INDEX

static void cancel_common_factors(IndexFactors *a, IndexFactors *b) {
  for (int j = b->count - 1; j >= 0; j--) {
    int i = 0;
    while (i < a->count && a->items[i] != b->items[j]) i++;
    if (i == a->count || !index_is_at_least(b->items[j], 0)) continue;
    a->items[i] = a->items[--a->count];
    b->items[j] = b->items[--b->count];
  }
}

Number index_exact_quotient(Number a, Number b) {
  IndexFactors above = factors_of(a), below = factors_of(b);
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
  IndexFactors above = factors_of(a), below = factors_of(b);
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

// Comparisons of INDEX

// Whether `a + gap <= b` is proved, for a gap of 0 or 1.
static bool is_proved_below(Number a, Number b, int gap) {
  IndexSpace space = index_space(a->t, true);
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

// A minimum or a maximum. Its operands go in a fixed order, so that `min(a, b)` and `min(b, a)` are one number.
static Number index_extreme(OpKind op, Number a, Number b) {
  if (is_proved_below(a, b, 0)) return op == OP_MINSI ? a : b;
  if (is_proved_below(b, a, 0)) return op == OP_MINSI ? b : a;
  bool swaps = number_is_constant(a) || (!number_is_constant(b) && b->id < a->id);
  return number_raw(op, 0, INDEX, (Number[]){swaps ? b : a, swaps ? a : b}, 2);
}

// Whether `index_operate` takes the operator. An INDEX is a plain integer to the others.
static bool has_index_rule(ScalarOperator op) {
  switch (op) {
  case SCALAR_AND:
  case SCALAR_OR:
  case SCALAR_XOR:
  case SCALAR_SHL:
  case SCALAR_SHR:
  case SCALAR_POW: return false;
  default: return true;
  }
}

static Number index_operate(ScalarOperator op, Number a, Number b) {
  switch (op) {
  case SCALAR_ADD: return index_add(a, b, 1);
  case SCALAR_SUB: return index_add(a, b, -1);
  case SCALAR_MUL: return index_multiply(a, b);
  case SCALAR_DIV: return index_divide(a, b);
  case SCALAR_REM: return index_modulo(a, b);
  case SCALAR_MIN: return index_extreme(OP_MINSI, a, b);
  case SCALAR_MAX: return index_extreme(OP_MAXSI, a, b);
  default: return index_compare(op == SCALAR_EQ ? CMPI_EQ : op == SCALAR_LT ? CMPI_SLT : CMPI_SLE, a, b);
  }
}

// Integers that hold sizes

// Returns the INDEX that an I64 or an I32 is a copy of, or null.
static Number index_behind(Number x) {
  if (x->key.element != I64 && x->key.element != I32) return NULL;
  if (number_is_constant(x)) return number_index(x->t, x->key.constant);
  if (number_is_op(x, OP_INDEX_CAST)) return number_operand(x, 0);
  Number wide = number_is_op(x, OP_TRUNCI) ? index_behind(number_operand(x, 0)) : NULL;
  return wide && index_is_at_least(wide, INT32_MIN) && number_is(at_most(wide, INT32_MAX), true) ? wide : NULL;
}

// An integer wraps round and an INDEX does not, so their arithmetic agrees only on numbers as small as sizes.
static bool is_moderate(Number x) {
  Linear sum = index_linear(x);
  bool fits = sum.constant == (int32_t)sum.constant;
  FOR_EACH_TERM (term, &sum) fits &= term->coefficient == (int32_t)term->coefficient;
  return fits && factors_of(x).count <= MAX_RANK / 2;
}

// Computes on the INDEX behind each integer, if that gives what the integers' own op would. Returns null otherwise.
//   i64(n) · 2      →      i64(2·n)
static Number index_lift(ScalarOperator op, Number a, Number b) {
  Number left = index_behind(a), right = index_behind(b);
  if (!left || !right || (number_is_constant(a) && number_is_constant(b))) return NULL;
  bool compares = overloads_compare(&scalar_overloads[op]),
       may_wrap = !compares && op != SCALAR_MIN && op != SCALAR_MAX;
  if (may_wrap && !(is_moderate(left) && is_moderate(right))) return NULL;
  if ((op == SCALAR_DIV || op == SCALAR_REM) && !index_exact_quotient(left, right) &&
      !(index_is_at_least(left, 0) && index_is_at_least(right, 1)))
    return NULL;
  Number result = index_operate(op, left, right);
  return compares ? result : convert(a->key.element, result);
}

// Numbers as the prover sees them

static void define_op(Number x, VariableDefinition *definition) {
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

static void define_number(const IndexSpace *space, const void *variable, VariableDefinition *definition) {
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

static int number_depth(const IndexSpace *space, const void *variable) {
  (void)space;
  return ((Number)variable)->depth;
}

IndexSpace index_space(TensorBuilder *t, bool has_facts) {
  while (t->fact_count && !block_is_open(t, t->fact_blocks[t->fact_count - 1])) t->fact_count--;
  return (IndexSpace){number_depth, define_number, t->facts, has_facts ? t->fact_count : 0};
}

bool index_is_at_least(Number x, int64_t least) { return is_proved_below(number_index(x->t, least), x, 0); }

// Conversions

static Number cast(OpKind op, Element element, Number x) {
  bool is_same = element_ir_type(x->t, element) == element_ir_type(x->t, x->key.element);
  if (is_same && number_is_constant(x)) return number_constant(x->t, element, x->key.constant);
  return number_raw(op, 0, element, &x, 1);
}

Number reinterpret(Element element, Number x) {
  if (elements[element].bits != elements[x->key.element].bits || element_is_sub_byte(element))
    refuse(x->t, "cannot read the bits of %s as %s", elements[x->key.element].name, elements[element].name);
  return element == x->key.element ? x : cast(OP_BITCAST, element, x);
}

// Keeps the low bits, and extends them to the byte that holds the element.
static Number convert_to_sub_byte(Element element, Number x) {
  int spare = 8 - elements[element].bits;
  Number high = apply2(OP_SHLI, convert(elements[element].computed, x), spare);
  return cast(OP_BITCAST, element, apply2(elements[element].is_unsigned ? OP_SHRUI : OP_SHRSI, high, spare));
}

// Whether `x` is a number of type `element`, converted without loss.
static bool is_widened(Number x, Element element) {
  bool is_lossless = number_is_op(x, OP_EXTF) || number_is_op(x, OP_EXTSI) || number_is_op(x, OP_EXTUI) ||
                     number_is_op(x, OP_INDEX_CAST) || (number_is_op(x, OP_BITCAST) && element_is_sub_byte(element));
  return is_lossless && number_operand(x, 0)->key.element == element;
}

Number convert(Element element, Number x) {
  Element from = x->key.element;
  const ElementInfo *old = &elements[from], *new = &elements[element];
  if (from == element) return x;
  if (is_widened(x, element)) return number_operand(x, 0);
  if (element_is_sub_byte(from)) return convert(element, cast(OP_BITCAST, old->computed, x));
  if (element_is_sub_byte(element)) return convert_to_sub_byte(element, x);
  if (element == BOOL) return inverse(equal(x, 0));
  if (from == I32 && index_behind(x)) return convert(element, index_behind(x));
  if (from == INDEX || element == INDEX)
    return from == I64 || element == I64 ? cast(OP_INDEX_CAST, element, x) : convert(element, convert(I64, x));
  if (old->is_float && new->is_float && old->bits == new->bits) return convert(element, convert(F32, x));
  const Type *source = element_ir_type(x->t, from), *target = element_ir_type(x->t, element);
  bool is_unsigned = old->is_float ? new->is_unsigned : old->is_unsigned;
  return cast(source == target ? OP_BITCAST : conversion_kind(source, target, is_unsigned), element, x);
}

// Operators

static Number operand_as(TensorBuilder *t, Element element, NumberOperand x) {
  if (!x.number) return x.is_real ? number_real(t, element, x.real) : number_integer(t, element, x.integer);
  if (x.number->key.element != element)
    refuse(t, "needs operands of one type, but has %s and %s", elements[element].name,
           elements[x.number->key.element].name);
  return x.number;
}

static void resolve_pair(NumberOperand left, NumberOperand right, Number pair[static 2]) {
  Number model = left.number ? left.number : right.number;
  pair[0] = operand_as(model->t, model->key.element, left);
  pair[1] = operand_as(model->t, model->key.element, right);
}

static Number checked_op(OpKind kind, const Number *operands, int count) {
  const ElementInfo *info = &elements[operands[0]->key.element];
  if (!kind || (op_infos[kind].types == TYPES_FLOAT) != info->is_float)
    refuse(operands[0]->t, "needs %s, but has %s", info->is_float ? "integers" : "floats", info->name);
  return number_raw(kind, 0, operands[0]->key.element, operands, count);
}

Number apply(OpKind kind, Number x) { return checked_op(kind, &x, 1); }

Number number_apply(OpKind kind, NumberOperand left, NumberOperand right) {
  Number pair[2];
  resolve_pair(left, right, pair);
  return checked_op(kind, pair, 2);
}

// Returns `a op b` if the constant `b` decides the result or leaves `a` as it is, and else null.
static Number fold_identity(ScalarOperator op, Number a, Number b) {
  if (!number_is_constant(b)) return NULL;
  if (a->key.element == BOOL && (op == SCALAR_AND || op == SCALAR_OR)) return number_is(b, op == SCALAR_AND) ? a : b;
  if (op == SCALAR_MUL || op == SCALAR_DIV) return number_is(b, 1) ? a : NULL;
  bool keeps = op == SCALAR_ADD || op == SCALAR_SUB || op == SCALAR_XOR;
  return keeps && !elements[a->key.element].is_float && number_is(b, 0) ? a : NULL;
}

// Comparisons are kept as `==`, `<` and `<=` alone, so that equal conditions are one number.
Number number_operate(ScalarOperator op, NumberOperand left, NumberOperand right) {
  if (op == SCALAR_GT || op == SCALAR_GE) return number_operate(op == SCALAR_GT ? SCALAR_LT : SCALAR_LE, right, left);
  if (op == SCALAR_NE) return inverse(number_operate(SCALAR_EQ, left, right));
  Number pair[2];
  resolve_pair(left, right, pair);
  Element element = pair[0]->key.element;
  if (element == INDEX && has_index_rule(op)) return index_operate(op, pair[0], pair[1]);
  Number simpler = fold_identity(op, pair[0], pair[1]);
  if (!simpler && op != SCALAR_SUB && op != SCALAR_DIV) simpler = fold_identity(op, pair[1], pair[0]);
  if (!simpler && has_index_rule(op)) simpler = index_lift(op, pair[0], pair[1]);
  if (simpler) return simpler;
  const Overloads *overloads = &scalar_overloads[op];
  ScalarFamily family = element_family(element);
  if (!overloads_compare(overloads)) return checked_op(overloads->kinds[family], pair, 2);
  Number result = number_raw(overloads->kinds[family], overloads->predicates[family], BOOL, pair, 2);
  return number_is(result, false) ? number_failed(pair[0], pair[1]) : result;
}

Number minus(Number x) { return elements[x->key.element].is_float ? apply(OP_NEGF, x) : sub(0, x); }

Number absolute(Number x) {
  const ElementInfo *info = &elements[x->key.element];
  return info->is_float ? apply(OP_ABSF, x) : info->is_unsigned ? x : maximum(x, minus(x));
}

Number inverse(Number bits) {
  Number ones = number_constant(bits->t, bits->key.element, -1);
  if (number_is_op(bits, OP_XORI) && number_operand(bits, 1) == ones) return number_operand(bits, 0);
  if (number_is_op(bits, OP_CMPI) && bits->key.predicate == CMPI_SLT)
    return at_most(number_operand(bits, 1), number_operand(bits, 0));
  if (number_is_op(bits, OP_CMPI) && bits->key.predicate == CMPI_SLE)
    return less(number_operand(bits, 1), number_operand(bits, 0));
  return number_operate(SCALAR_XOR, OPERAND(bits), OPERAND(ones));
}

Number is_nan(Number x) {
  if (!elements[x->key.element].is_float) return number_integer(x->t, BOOL, false);
  return number_raw(OP_CMPF, CMPF_UNO, BOOL, (Number[]){x, x}, 2);
}

Number number_choose(Number condition, NumberOperand if_true, NumberOperand if_false, bool is_lazy) {
  TensorBuilder *t = condition->t;
  if (condition->key.element != BOOL)
    refuse(t, "needs a condition of bool, but has %s", elements[condition->key.element].name);
  if (!if_true.number && !if_false.number) if_true.number = operand_as(t, INDEX, if_true);
  Number operands[3] = {condition};
  resolve_pair(if_true, if_false, operands + 1);
  if (number_is_constant(condition) || operands[1] == operands[2]) return operands[1 + number_is(condition, false)];
  Element element = operands[1]->key.element;
  if (is_lazy && (operands[1]->may_fault || operands[2]->may_fault))
    return number_intern(t, (NumberKey){NUMBER_GUARD, element, .count = 3, .operands = operands}, ANY_INTEGER);
  Number first = index_behind(operands[1]), second = index_behind(operands[2]);
  if (first && second && !condition->is_open) return convert(element, choose(condition, first, second));
  return number_raw(OP_SELECT, 0, element, operands, 3);
}

Number remake_op(Number x, const Number *operands) {
  const NumberKey *key = &x->key;
  if (key->op == OP_SELECT) return choose(operands[0], operands[1], operands[2]);
  if (key->op == OP_FLOORDIVSI) return divide(operands[0], operands[1]);
  if (key->op == OP_BITCAST) return cast(OP_BITCAST, key->element, operands[0]);
  if (op_infos[key->op].syntax == SYNTAX_CAST) return convert(key->element, operands[0]);
  ScalarFamily family = element_family(operands[0]->key.element);
  // The remainder of an INDEX that may be negative is not `modulo`.
  bool is_operator = key->count == 2 && !(key->op == OP_REMSI && key->element == INDEX);
  for (int op = 0; is_operator && op < SCALAR_OPERATOR_COUNT; op++)
    if (scalar_overloads[op].kinds[family] == key->op && scalar_overloads[op].predicates[family] == key->predicate)
      return number_operate(op, OPERAND(operands[0]), OPERAND(operands[1]));
  return number_raw(key->op, key->predicate, key->element, operands, (int)key->count);
}
