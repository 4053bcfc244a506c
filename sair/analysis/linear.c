// Linear forms of indices, and their bounds. Both searches have a fixed budget, so each query takes constant time.
#include "sair/analysis/linear.h"

#include "sair/support/integers.h"

#include <string.h>

enum { EXPANSION_BUDGET = 96, BOUND_BUDGET = 48 };
// A larger factor makes ordinary values wrap round, as in a hash, and so gives no bound.
enum { MAX_BOUNDED_FACTOR = INT32_MAX };

static int64_t wrapping_add(int64_t a, int64_t b) { return (int64_t)((uint64_t)a + (uint64_t)b); }
static int64_t wrapping_mul(int64_t a, int64_t b) { return (int64_t)((uint64_t)a * (uint64_t)b); }

static int find_term(const Linear *linear, const Value *value) {
  int i = 0;
  while (i < linear->count && linear->terms[i].value != value) i++;
  return i;
}

int64_t linear_coefficient(const Linear *linear, const Value *value) {
  int i = find_term(linear, value);
  return i < linear->count ? linear->terms[i].coefficient : 0;
}

int64_t linear_remove(Linear *linear, const Value *value) {
  int i = find_term(linear, value);
  if (i == linear->count) return 0;
  int64_t coefficient = linear->terms[i].coefficient;
  linear->count--;
  memmove(&linear->terms[i], &linear->terms[i + 1], (size_t)(linear->count - i) * sizeof(LinearTerm));
  return coefficient;
}

static bool add_term(Linear *linear, Value *value, int64_t coefficient) {
  int i = find_term(linear, value);
  if (i == MAX_LINEAR_TERMS) return false;
  if (i == linear->count) linear->terms[linear->count++] = (LinearTerm){value, 0};
  linear->terms[i].coefficient = wrapping_add(linear->terms[i].coefficient, coefficient);
  if (linear->terms[i].coefficient == 0) linear_remove(linear, value);
  return true;
}

bool linear_add(Linear *sum, const Linear *addend, int64_t scale) {
  Linear result = *sum;
  result.constant = wrapping_add(sum->constant, wrapping_mul(addend->constant, scale));
  for (int i = 0; i < addend->count; i++)
    if (!add_term(&result, addend->terms[i].value, wrapping_mul(addend->terms[i].coefficient, scale))) return false;
  *sum = result;
  return true;
}

static bool is_word(const Value *value) { return type_is_integer(value->type) && value->type->bits == 64; }

// Adds `scale` times `value` to `sum`. False if the terms or the budget run out.
static bool expand(Linear *sum, Value *value, int64_t scale, int *budget) {
  Scalar constant;
  if (value_constant(value, &constant)) {
    sum->constant = wrapping_add(sum->constant, wrapping_mul(constant, scale));
    return true;
  }
  const Op *op = value->op;
  if (!op || !is_word(value)) return add_term(sum, value, scale);
  if (--*budget < 0) return false;
  switch (op->kind) {
  case OP_ADDI:
  case OP_SUBI:
    return expand(sum, op_operand(op, 0), scale, budget) &&
           expand(sum, op_operand(op, 1), wrapping_mul(scale, op->kind == OP_ADDI ? 1 : -1), budget);
  case OP_MULI:
    for (int i = 0; i < 2; i++)
      if (value_constant(op_operand(op, i), &constant))
        return expand(sum, op_operand(op, 1 - i), wrapping_mul(scale, constant), budget);
    break;
  case OP_SHLI:
    if (value_constant(op_operand(op, 1), &constant) && constant >= 0 && constant < 63)
      return expand(sum, op_operand(op, 0), wrapping_mul(scale, INT64_C(1) << constant), budget);
    break;
  case OP_INDEX_CAST:
  case OP_INDEX_CASTUI:
    if (is_word(op_operand(op, 0))) return expand(sum, op_operand(op, 0), scale, budget);
    break;
  default: break;
  }
  return add_term(sum, value, scale);
}

Linear linear_of(Value *value) {
  Linear linear = {0};
  int budget = EXPANSION_BUDGET;
  if (expand(&linear, value, 1, &budget)) return linear;
  return (Linear){.count = 1, .terms = {{value, 1}}};
}

bool linear_distance(const Linear *from, const Linear *to, int64_t *distance) {
  if (from->count != to->count) return false;
  for (int i = 0; i < from->count; i++)
    if (linear_coefficient(to, from->terms[i].value) != from->terms[i].coefficient) return false;
  *distance = wrapping_add(to->constant, wrapping_mul(from->constant, -1));
  return true;
}

bool value_distance(Value *from, Value *to, int64_t *distance) {
  if (from == to) {
    *distance = 0;
    return true;
  }
  Linear from_form = linear_of(from), to_form = linear_of(to);
  return linear_distance(&from_form, &to_form, distance);
}

Value *build_linear(Builder *b, const Linear *linear) {
  const Type *index = type_index(b->context);
  Value *sum = NULL;
  for (int i = 0; i < linear->count; i++) {
    LinearTerm term = linear->terms[i];
    Value *value = term.value->type == index ? term.value : build_cast(b, OP_INDEX_CAST, term.value, index);
    if (sum && term.coefficient == -1) {
      sum = build_binary(b, OP_SUBI, sum, value);
      continue;
    }
    if (term.coefficient != 1) value = build_binary_int(b, OP_MULI, value, term.coefficient);
    sum = sum ? build_binary(b, OP_ADDI, sum, value) : value;
  }
  if (!sum) return build_index(b, linear->constant);
  return linear->constant ? build_binary_int(b, OP_ADDI, sum, linear->constant) : sum;
}

// The range of a loop index.
typedef struct {
  Value *lower, *upper;
} IndexRange;

static IndexRange index_range(const Value *value) {
  const Op *loop = value->op ? NULL : block_parent(value->block);
  if (loop && loop->kind == OP_FOR && value->index == 0) return (IndexRange){for_lower(loop), for_upper(loop)};
  if (loop && loop->kind == OP_PARALLEL)
    return (IndexRange){parallel_lower(loop, value->index), parallel_upper(loop, value->index)};
  return (IndexRange){0};
}

// A term is bounded by values from further out, which may cancel other terms: so the innermost goes first.
static LinearTerm innermost_term(const Linear *linear) {
  LinearTerm innermost = {0};
  int best = -1;
  for (int i = 0; i < linear->count; i++) {
    const Value *value = linear->terms[i].value;
    int depth = value_is(value, OP_CEILDIVSI) ? 2 : value_is(value, OP_MINSI) || value_is(value, OP_MAXSI);
    for (const Op *op = block_parent(value_block(value)); op; op = op_parent(op)) depth += 3;
    if (depth < best) continue;
    best = depth;
    innermost = linear->terms[i];
  }
  return innermost;
}

static int64_t upper_bound(Linear linear, int *budget);

// The bound of `rest + coefficient · (value + offset)`.
static int64_t bound_with(Linear rest, int64_t coefficient, Value *value, int64_t offset, int *budget) {
  Linear replacement = linear_of(value);
  if (__builtin_add_overflow(replacement.constant, offset, &replacement.constant)) return INT64_MAX;
  int64_t constant;
  if (__builtin_mul_overflow(replacement.constant, coefficient, &constant) ||
      __builtin_add_overflow(constant, rest.constant, &constant) || !linear_add(&rest, &replacement, coefficient))
    return INT64_MAX;
  return upper_bound(rest, budget);
}

// T · ceildiv(n, T) lies between n and n + T - 1, which shows that the last tile of a loop is not empty.
static int64_t bound_with_tile_count(Linear rest, int64_t coefficient, const Op *division, int *budget) {
  Scalar divisor;
  if (!value_constant(op_operand(division, 1), &divisor) || divisor <= 0 || coefficient % divisor) return INT64_MAX;
  return bound_with(rest, coefficient / divisor, op_operand(division, 0), coefficient > 0 ? divisor - 1 : 0, budget);
}

static int64_t upper_bound(Linear linear, int *budget) {
  if (linear.count == 0) return linear.constant;
  if (--*budget < 0) return INT64_MAX;
  LinearTerm term = innermost_term(&linear);
  if (term.coefficient > MAX_BOUNDED_FACTOR || term.coefficient < -MAX_BOUNDED_FACTOR) return INT64_MAX;
  linear_remove(&linear, term.value);
  bool rises = term.coefficient > 0;
  IndexRange range = index_range(term.value);
  if (range.lower) return bound_with(linear, term.coefficient, rises ? range.upper : range.lower, -rises, budget);

  if (value_is(term.value, OP_CEILDIVSI))
    return bound_with_tile_count(linear, term.coefficient, term.value->op, budget);
  if (value_is(term.value, OP_DIM) && !rises) return upper_bound(linear, budget);
  if (!value_is(term.value, OP_MINSI) && !value_is(term.value, OP_MAXSI)) return INT64_MAX;
  int64_t left = bound_with(linear, term.coefficient, op_operand(term.value->op, 0), 0, budget);
  int64_t right = bound_with(linear, term.coefficient, op_operand(term.value->op, 1), 0, budget);
  return value_is(term.value, OP_MINSI) == rises ? min_int(left, right) : max_int(left, right);
}

int64_t linear_max(const Linear *linear) {
  int budget = BOUND_BUDGET;
  return upper_bound(*linear, &budget);
}

int64_t linear_min(const Linear *linear) {
  if (linear->constant == INT64_MIN) return INT64_MIN;
  Linear negated = {0};
  linear_add(&negated, linear, -1);
  int64_t bound = linear_max(&negated);
  return bound == INT64_MAX || bound == INT64_MIN ? INT64_MIN : -bound;
}

int64_t value_min(Value *value) {
  Linear linear = linear_of(value);
  return linear_min(&linear);
}

int64_t value_max(Value *value) {
  Linear linear = linear_of(value);
  return linear_max(&linear);
}
