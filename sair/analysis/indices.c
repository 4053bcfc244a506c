// Describes the integers of the IR to sair/index. Each value is a variable, which its op defines in terms of its
// operands, and each branch, loop and assertion around a place adds a fact:
//   scf.for %i = 0 to %n { %j = arith.minsi %i, 8 }      0 ≤ %i < %n,   %j = min(%i, 8)
#include "sair/analysis/indices.h"

// Values as sums

enum { EXPANSION_BUDGET = 96 };

Linear linear_whole(Value *value) {
  Scalar constant;
  return value_constant(value, &constant) ? linear_constant(constant) : linear_variable(value);
}

static bool is_cast(const Op *op) {
  return op->kind == OP_INDEX_CAST || op->kind == OP_INDEX_CASTUI || op->kind == OP_EXTSI || op->kind == OP_EXTUI ||
         op->kind == OP_TRUNCI;
}

// If `op` gives a sum of multiples of its operands, but for wrapping round, sets their factors.
static bool find_factors(const Op *op, int64_t factors[static 2]) {
  Scalar constant;
  factors[0] = 1;
  factors[1] = op->kind == OP_ADDI ? 1 : op->kind == OP_SUBI ? -1 : 0;
  if (op->kind == OP_SHLI) {
    if (!value_constant(op_rhs(op), &constant) || constant < 0 || constant >= op->results->type->bits - 1) return false;
    factors[0] = INT64_C(1) << constant;
    return true;
  }
  for (int i = 0; op->kind == OP_MULI && i < 2; i++) {
    if (!value_constant(op_operand(op, 1 - i), &factors[i])) continue;
    factors[1 - i] = 0;
    return true;
  }
  return factors[1] || is_cast(op);
}

static bool is_word(const Value *value) { return type_is_integer(value->type) && value->type->bits == 64; }

// Adds `scale` times `value` to `sum`. False if a number, the terms or the budget run out.
static bool expand(Linear *sum, Value *value, int64_t scale, int *budget) {
  Scalar constant;
  if (value_constant(value, &constant))
    return !__builtin_mul_overflow(constant, scale, &constant) && linear_add_constant(sum, constant);
  const Op *op = value->op;
  int64_t factors[2];
  if (!op || !is_word(value) || !find_factors(op, factors) || !is_word(op_lhs(op)))
    return linear_add_term(sum, value, scale);
  for (int i = 0; i < 2; i++)
    if (factors[i] && (--*budget < 0 || __builtin_mul_overflow(factors[i], scale, &constant) ||
                       !expand(sum, op_operand(op, i), constant, budget)))
      return false;
  return true;
}

Linear linear_of(Value *value) {
  Linear linear = {0};
  int budget = 2 * EXPANSION_BUDGET;
  return expand(&linear, value, 1, &budget) ? linear : linear_variable(value);
}

bool value_distance(Value *from, Value *to, int64_t *distance) {
  if (from == to) {
    *distance = 0;
    return true;
  }
  Linear from_form = linear_of(from), to_form = linear_of(to);
  return linear_distance(&from_form, &to_form, distance);
}

Linear *access_subscripts(Arena *arena, const Op *access) {
  int rank = (int)access_memref(access)->type->rank;
  Linear *subscripts = ARENA_NEW(arena, Linear, rank);
  for (int dim = 0; dim < rank; dim++) subscripts[dim] = linear_of(access_index(access, dim));
  return subscripts;
}

Value *build_linear(Builder *b, const Linear *linear) {
  const Type *index = type_index(b->context);
  Value *sum = NULL;
  FOR_EACH_TERM (term, linear) {
    Value *value = term->value->type == index ? term->value : build_cast(b, OP_INDEX_CAST, term->value, index);
    if (sum && term->coefficient == -1) {
      sum = build_binary(b, OP_SUBI, sum, value);
      continue;
    }
    if (term->coefficient != 1) value = build_binary_int(b, OP_MULI, value, term->coefficient);
    sum = sum ? build_binary(b, OP_ADDI, sum, value) : value;
  }
  if (!sum) return build_index(b, linear->constant);
  return linear->constant ? build_binary_int(b, OP_ADDI, sum, linear->constant) : sum;
}

// The space of values

Op *loop_of_index(const Value *value) {
  Op *loop = value->op ? NULL : block_parent(value->block);
  return loop && (loop->kind == OP_PARALLEL || (loop->kind == OP_FOR && value->index == 0)) ? loop : NULL;
}

Induction induction_of(const Value *index) {
  const Op *loop = loop_of_index(index);
  if (loop->kind == OP_FOR) return (Induction){for_lower(loop), for_upper(loop), for_step(loop)};
  return (Induction){parallel_lower(loop, index->index), parallel_upper(loop, index->index),
                     parallel_step(loop, index->index)};
}

static Range signed_range(int bits) { return (Range){INT64_MIN >> (64 - bits), INT64_MAX >> (64 - bits)}; }

static void define_index(Induction induction, VariableDefinition *definition) {
  definition->kind = VARIABLE_INDEX;
  definition->left = linear_whole(induction.lower);
  definition->right = linear_whole(induction.upper);
  value_constant(induction.step, &definition->step);
}

static Linear mixed_whole(Mixed mixed) {
  return mixed.value ? linear_whole(mixed.value) : linear_constant(mixed.constant);
}

static void define_forall_argument(const Value *argument, const Op *forall, VariableDefinition *definition) {
  LoopNest nest = op_loop_nest(forall);
  definition->kind = VARIABLE_INDEX;
  definition->left = mixed_whole(nest.lower[argument->index]);
  definition->right = mixed_whole(nest.upper[argument->index]);
}

static void define_sum(const Op *op, const int64_t factors[static 2], VariableDefinition *definition) {
  for (int i = 0; i < 2; i++) {
    Linear operand = factors[i] ? linear_whole(op_operand(op, i)) : linear_constant(0);
    if (!linear_add(&definition->left, &operand, factors[i])) return;
  }
  definition->kind = VARIABLE_SUM;
  int bits = op_lhs(op)->type->bits;
  if ((op->kind == OP_EXTUI || op->kind == OP_INDEX_CASTUI) && bits < op->results->type->bits)
    definition->range = (Range){0, (int64_t)zero_extend(UINT64_MAX, bits)};
}

static void define_binary(const Op *op, VariableKind kind, VariableDefinition *definition) {
  definition->kind = kind;
  definition->left = linear_whole(op_operand(op, op->operand_count - 2));
  definition->right = linear_whole(op_operand(op, op->operand_count - 1));
}

static void define_quotient(const Op *op, Division division, VariableDefinition *definition) {
  Scalar divisor;
  int bits = op->results->type->bits;
  if (!value_constant(op_rhs(op), &divisor)) return;
  if (op->kind == OP_SHRSI || op->kind == OP_SHRUI)
    divisor = divisor >= 0 && divisor < bits - 1 ? INT64_C(1) << divisor : 0;
  Linear dividend = linear_whole(op_lhs(op));
  if (divisor <= 0 || (op->kind == OP_CEILDIVSI && !linear_add_constant(&dividend, divisor - 1))) return;
  definition->kind = VARIABLE_QUOTIENT;
  definition->division = division;
  definition->left = dividend;
  definition->right = linear_constant(divisor);
  if (division == DIVISION_UNSIGNED && divisor > 1)
    definition->range = (Range){0, (int64_t)(zero_extend(UINT64_MAX, bits) / (uint64_t)divisor)};
}

// `andi` and `minui` give no more than an operand that is not negative.
static void limit_to_constant_operand(const Op *op, VariableDefinition *definition) {
  Scalar limit;
  for (int i = 0; i < 2; i++)
    if (value_constant(op_operand(op, i), &limit) && limit >= 0) definition->range = (Range){0, limit};
}

static void define_result(const Op *op, VariableDefinition *definition) {
  int64_t factors[2];
  if (find_factors(op, factors)) {
    define_sum(op, factors, definition);
    return;
  }
  switch (op->kind) {
  case OP_DIM:
  case OP_TENSOR_DIM:
  case OP_RANK: definition->range.least = 0; break;
  case OP_MULI: define_binary(op, VARIABLE_PRODUCT, definition); break;
  case OP_MINSI: define_binary(op, VARIABLE_MIN, definition); break;
  case OP_MAXSI: define_binary(op, VARIABLE_MAX, definition); break;
  case OP_MAXUI: define_binary(op, VARIABLE_CHOICE, definition); break;
  case OP_MINUI:
    define_binary(op, VARIABLE_CHOICE, definition);
    limit_to_constant_operand(op, definition);
    break;
  case OP_ANDI: limit_to_constant_operand(op, definition); break;
  case OP_SELECT:
    define_binary(op, VARIABLE_CHOICE, definition);
    definition->has_condition = condition_as_sum(select_condition(op), &definition->condition);
    break;
  case OP_FLOORDIVSI:
  case OP_CEILDIVSI:
  case OP_SHRSI: define_quotient(op, DIVISION_FLOORED, definition); break;
  case OP_DIVSI: define_quotient(op, DIVISION_TRUNCATED, definition); break;
  case OP_DIVUI:
  case OP_SHRUI: define_quotient(op, DIVISION_UNSIGNED, definition); break;
  case OP_REMSI:
  case OP_REMUI:
    define_binary(op, VARIABLE_REMAINDER, definition);
    definition->division = op->kind == OP_REMSI ? DIVISION_TRUNCATED : DIVISION_UNSIGNED;
    break;
  default: break;
  }
}

static void value_define(const IndexSpace *space, const void *variable, VariableDefinition *definition) {
  (void)space;
  const Value *value = variable;
  if (!type_is_integer(value->type)) return;
  definition->range = signed_range(value->type->bits);
  const Op *owner = block_parent(value->block);
  if (loop_of_index(value)) define_index(induction_of(value), definition);
  if (owner && owner->kind == OP_FORALL) define_forall_argument(value, owner, definition);
  if (value->op) define_result(value->op, definition);
}

// The indices of one parallel loop count as loops inside one another.
static int levels_of(const Op *op) {
  return op->kind == OP_PARALLEL || op->kind == OP_FORALL ? (int)max_int(op_body(op)->arguments.count, 1) : 1;
}

int block_depth(const Block *block) {
  int depth = 0;
  for (const Op *op = block_parent(block); op; op = op_parent(op)) depth += levels_of(op);
  return depth;
}

static int value_depth(const IndexSpace *space, const void *variable) {
  (void)space;
  const Value *value = variable;
  const Op *owner = block_parent(value->block);
  return block_depth(value_block(value)) + (owner ? (int)min_int(value->index + 1 - levels_of(owner), 0) : 0);
}

const IndexSpace value_space = {.depth = value_depth, .define = value_define};

int64_t value_min(Value *value) {
  Linear whole = linear_whole(value);
  return linear_min(&whole);
}

int64_t value_max(Value *value) {
  Linear whole = linear_whole(value);
  return linear_max(&whole);
}

bool value_is_nonnegative(Value *value) {
  Linear whole = linear_whole(value);
  return range_is_at_least(&value_space, &whole, 0);
}

Linear for_extent(const Op *loop) {
  Linear upper = linear_whole(for_upper(loop)), lower = linear_whole(for_lower(loop)), extent;
  if (linear_difference(&upper, &lower, 0, &extent)) return extent;
  return (Linear){.count = 2, .terms = {{{for_upper(loop)}, 1}, {{for_lower(loop)}, -1}}};
}

// Conditions

enum { MAX_CONDITION_DEPTH = 8, MAX_SEARCHED_OPS = 64, MAX_ASSERTED_FACTS = 8 };

// `low` is below `high`, or at most `high`.
typedef struct {
  Linear low, high;
  bool is_strict, is_unsigned;
} LinearOrder;

static bool order_sum(const LinearOrder *order, Linear *sum) {
  return linear_difference(&order->high, &order->low, -order->is_strict, sum);
}

// The order that a comparison states if its result is `holds`. For `a == b` that is b ≤ a, and for `a != b` it is b <
// a; the caller sees to the other direction.
static LinearOrder order_of(const Op *compare, bool holds) {
  IntPredicate predicate = compare_predicate(compare);
  bool descends = predicate == CMPI_SGT || predicate == CMPI_SGE || predicate == CMPI_UGT || predicate == CMPI_UGE;
  bool is_strict = predicate == CMPI_NE || predicate == CMPI_SLT || predicate == CMPI_SGT || predicate == CMPI_ULT ||
                   predicate == CMPI_UGT;
  int low = descends == holds || predicate <= CMPI_NE;
  return (LinearOrder){linear_whole(op_operand(compare, low)), linear_whole(op_operand(compare, !low)),
                       is_strict == holds, predicate >= CMPI_ULT};
}

static bool is_scalar_comparison(const Value *condition) {
  return value_is(condition, OP_CMPI) && type_is_scalar(condition->type);
}

bool condition_as_sum(Value *condition, Linear *sum) {
  if (!is_scalar_comparison(condition) || compare_predicate(condition->op) <= CMPI_NE) return false;
  LinearOrder order = order_of(condition->op, true);
  return !order.is_unsigned && order_sum(&order, sum);
}

static bool add_sum(Inequalities *list, const Linear *sum) {
  if (!sum->count && sum->constant >= 0) return true;
  for (int i = 0; i < list->count; i++)
    if (linear_equals(&list->sums[i], sum)) return true;
  if (list->count == MAX_SPACE_FACTS) return false;
  list->sums[list->count++] = *sum;
  return true;
}

static bool add_order(Inequalities *list, const LinearOrder *order) {
  Linear sum;
  return order_sum(order, &sum) && add_sum(list, &sum);
}

static bool never_descends(const LinearOrder *order) {
  Linear excess;
  return linear_difference(&order->high, &order->low, 0, &excess) && range_is_at_least(&value_space, &excess, 0);
}

// As a need, `a ≠ b` is met by `a > b`. As a fact, it tells something only at an end of the range, as `i ≠ n - 1` does.
// An unsigned order equals the signed one if neither side is negative.
static bool add_comparison(Inequalities *list, const Op *compare, bool holds, bool is_fact) {
  LinearOrder order = order_of(compare, holds);
  if (compare_predicate(compare) <= CMPI_NE) {
    if (order.is_strict) {
      if (!is_fact || never_descends(&order)) return add_order(list, &order);
      LinearOrder reverse = {order.high, order.low, .is_strict = true};
      return never_descends(&reverse) && add_order(list, &reverse);
    }
    return add_order(list, &order) && add_order(list, &(LinearOrder){.low = order.high, .high = order.low});
  }
  if (order.is_unsigned && is_fact && !range_is_at_least(&value_space, &order.high, 0)) return false;
  return (!order.is_unsigned || add_sum(list, &order.low)) && add_order(list, &order);
}

// Adds the inequalities that say that `condition` is `holds`. Returns whether they say all of that.
static bool add_condition(Inequalities *list, Value *condition, bool holds, bool is_fact, int depth) {
  Scalar constant;
  if (value_constant(condition, &constant)) return (constant != 0) == holds;
  const Op *op = condition->op;
  if (is_scalar_comparison(condition)) return add_comparison(list, op, holds, is_fact);
  if (!op || depth == MAX_CONDITION_DEPTH) return false;
  if (op->kind == OP_XORI && value_equals(op_rhs(op), -1))
    return add_condition(list, op_lhs(op), !holds, is_fact, depth + 1);
  // `a && b` and `!(a || b)` have two parts. A select spells them `a ? b : false` and `a ? true : b`.
  bool selects = op->kind == OP_SELECT && value_equals(select_arm(op, !holds), holds ? 0 : -1);
  if (op->kind != (holds ? OP_ANDI : OP_ORI) && !selects) return false;
  bool has_first = add_condition(list, selects ? select_condition(op) : op_lhs(op), holds, is_fact, depth + 1);
  return add_condition(list, selects ? select_arm(op, holds) : op_rhs(op), holds, is_fact, depth + 1) && has_first;
}

bool condition_needs(Value *condition, Inequalities *needs) { return add_condition(needs, condition, true, false, 0); }

// Inside a loop, its lower bound is below its upper one.
void add_block_facts(Inequalities *facts, const Block *block) {
  const Op *parent = block_parent(block);
  if (parent->kind == OP_IF) add_condition(facts, if_condition(parent), block == if_then(parent), true, 0);
  int rank = parent->kind == OP_FOR ? 1 : parent->kind == OP_PARALLEL ? parallel_rank(parent) : 0;
  for (int dim = 0; dim < rank; dim++)
    add_order(facts, &(LinearOrder){linear_whole(op_operand(parent, dim)), linear_whole(op_operand(parent, rank + dim)),
                                    .is_strict = true});
}

IndexSpace space_at(const Op *op, Inequalities *facts) {
  facts->count = 0;
  for (const Op *inner = op; op_parent(inner); inner = op_parent(inner)) add_block_facts(facts, inner->block);
  int room = facts->count + MAX_ASSERTED_FACTS;
  for (int i = 0; i < MAX_SEARCHED_OPS && facts->count < room && op && !op_has(op, ISOLATED); i++) {
    if (i && op->kind == OP_ASSERT) add_condition(facts, assert_condition(op), true, true, 0);
    op = op->prev ? op->prev : op_parent(op);
  }
  IndexSpace space = value_space;
  space.facts = facts->sums;
  space.fact_count = facts->count;
  return space;
}
