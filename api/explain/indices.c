// Simplifies index arithmetic for display. The passes build bounds and subscripts piece by piece, and leave it to LLVM
// to collect their terms:
//   n - 1 - i + 2                      →   n - i + 1
//   min(j + min(n - j, 32), n)         →   min(n, j + 32)
//   max(m, 0), where m is a size       →   m
#include "api/explain/parts.h"

#include <string.h>

// The ops that one expression may look through. The values that remain are shown as they are.
enum { SIMPLIFIER_BUDGET = 128 };

// A product of two sums that both vary, which is a variable of the sum around it.
typedef struct {
  Linear left, right;
  const Value *value;
} IndexProduct;

typedef struct {
  Arena *arena;
  const PlanNode *node; // Null outside a program.
  int budget;
  VEC(IndexProduct) products;
} Simplifier;

bool range_is_one_point(const PlanResult *range) {
  return range->value->type->kind == TYPE_STATIC_RANGE && range->value->type->bound == 1;
}

static Linear simplify(Simplifier *s, const Value *value);

// An argument of the node's body is a coordinate, or an input, which may be a scalar from around the program.
static Linear simplify_argument(Simplifier *s, const Value *argument) {
  const PlanNode *node = s->node;
  if (!node || block_parent(argument->block) != node->op) return linear_variable(argument);
  if (argument->index < node->rank)
    return range_is_one_point(node->dims[argument->index].result) ? linear_constant(0) : linear_variable(argument);
  const Value *input = node->inputs[argument->index - node->rank].result->value;
  return value_is(input, OP_FROM_SCALAR) ? simplify(s, op_source(input->op)) : linear_variable(argument);
}

// Whether a minimum or maximum that has the operand `kept` has no need of `other`.
static bool supersedes(OpKind kind, const Linear *kept, const Linear *other) {
  Linear excess;
  if (!linear_difference(kept, other, 0, &excess)) return false;
  return kind == OP_MINSI ? range_is_at_most(&value_space, &excess, 0) : range_is_at_least(&value_space, &excess, 0);
}

// A size that several arrays share, as `n` in `f(X: f32[n], Y: f32[n])`, is read from each and asserted to equal the
// first. This gives the first.
static const Value *first_namesake(const Value *size) {
  FOR_EACH_USE (use, size) {
    const Op *test = use->owner;
    if (test->kind != OP_CMPI || compare_predicate(test) != CMPI_EQ || op_lhs(test) != size) continue;
    const Value *first = op_rhs(test);
    const Use *check = test->results->first_use;
    bool is_asserted = check && check->owner->kind == OP_ASSERT && check->owner->block == value_block(size);
    if (is_asserted && first->name && !strcmp(first->name, size->name)) return first;
  }
  return size;
}

// If `value` is a minimum or maximum of this kind, gives its two operands. An unsigned minimum counts as a signed one
// if neither operand is negative.
static bool open_extremum(Simplifier *s, const Value *value, OpKind kind, Linear *left, Linear *right) {
  bool is_unsigned = kind == OP_MINSI && value_is(value, OP_MINUI);
  if ((!is_unsigned && !value_is(value, kind)) || --s->budget < 0) return false;
  *left = simplify(s, op_lhs(value->op));
  *right = simplify(s, op_rhs(value->op));
  return !is_unsigned || (range_is_at_least(&value_space, left, 0) && range_is_at_least(&value_space, right, 0));
}

// Adds an operand to a minimum or maximum. An inner one of the same kind is spread: `j + min(a, b)` adds `j + a` and
// `j + b`.
static void add_operand(Simplifier *s, OpKind kind, Linear operand, SumList *operands) {
  FOR_EACH_TERM (term, &operand) {
    Linear rest = operand, left, right;
    if (term->coefficient != 1 || !open_extremum(s, term->value, kind, &left, &right)) continue;
    linear_remove(&rest, term->variable);
    if (!linear_add(&left, &rest, 1) || !linear_add(&right, &rest, 1)) continue;
    add_operand(s, kind, left, operands);
    add_operand(s, kind, right, operands);
    return;
  }
  VEC_EACH (earlier, *operands)
    if (supersedes(kind, earlier, &operand)) return;
  int count = 0;
  VEC_EACH (earlier, *operands)
    if (!supersedes(kind, &operand, earlier)) operands->items[count++] = *earlier;
  operands->count = count;
  VEC_PUSH(s->arena, operands, operand);
}

static SumList operands_of(Simplifier *s, const Op *extremum) {
  SumList operands = {0};
  add_operand(s, extremum->kind, simplify(s, op_lhs(extremum)), &operands);
  add_operand(s, extremum->kind, simplify(s, op_rhs(extremum)), &operands);
  return operands;
}

// Equal products become one variable, so that they cancel.
static const Value *first_product(Simplifier *s, IndexProduct product) {
  VEC_EACH (earlier, s->products)
    if (linear_equals(&earlier->left, &product.left) && linear_equals(&earlier->right, &product.right))
      return earlier->value;
  VEC_PUSH(s->arena, &s->products, product);
  return product.value;
}

// False if the result of `op` is no sum of other values.
static bool simplify_op(Simplifier *s, const Op *op, Linear *sum) {
  if (op->kind == OP_SELECT && value_equals(select_false(op), -FARTHEST_COORDINATE)) {
    *sum = simplify(s, select_true(op)); // The other arm only skips a stage that has no points.
    return true;
  }
  if (op->kind == OP_MINSI || op->kind == OP_MAXSI) {
    SumList operands = operands_of(s, op);
    *sum = operands.items[0];
    return operands.count == 1;
  }
  if (op->kind != OP_ADDI && op->kind != OP_SUBI && op->kind != OP_MULI) return false;
  Linear left = simplify(s, op_lhs(op)), right = simplify(s, op_rhs(op));
  *sum = op->kind == OP_MULI ? linear_constant(0) : left;
  if (op->kind != OP_MULI) return linear_add(sum, &right, op->kind == OP_ADDI ? 1 : -1);
  if (!left.count) return linear_add(sum, &right, left.constant);
  if (!right.count) return linear_add(sum, &left, right.constant);
  return linear_add_term(sum, first_product(s, (IndexProduct){left, right, op->results}), 1);
}

static Linear simplify(Simplifier *s, const Value *value) {
  Scalar constant;
  if (value_constant(value, &constant)) return linear_constant(constant);
  if (--s->budget < 0) return linear_variable(value);
  if (!value->op) return simplify_argument(s, value);
  if (value_is(value, OP_DIM) && value->name) return linear_variable(first_namesake(value));
  Linear sum;
  return simplify_op(s, value->op, &sum) ? sum : linear_variable(value);
}

Linear simplified_index(Arena *arena, const PlanNode *node, const Value *index) {
  return simplify(&(Simplifier){arena, node, .budget = SIMPLIFIER_BUDGET}, index);
}

SumList simplified_operands(Arena *arena, const PlanNode *node, const Op *extremum) {
  return operands_of(&(Simplifier){arena, node, .budget = SIMPLIFIER_BUDGET}, extremum);
}

bool compares_equal_indices(Arena *arena, const PlanNode *node, const Value *condition, bool *holds) {
  if (!value_is(condition, OP_CMPI) || op_lhs(condition->op)->type->kind != TYPE_INDEX) return false;
  Simplifier s = {arena, node, .budget = SIMPLIFIER_BUDGET};
  Linear left = simplify(&s, op_lhs(condition->op)), right = simplify(&s, op_rhs(condition->op));
  Calculation comparison = calculation_of(condition->op);
  Scalar outcome;
  if (!linear_equals(&left, &right) || !calculation_evaluate(&comparison, (Scalar[3]){0}, &outcome)) return false;
  *holds = outcome != 0;
  return true;
}
