#include "sair/analysis/guards.h"

#include "sair/analysis/indices.h"

enum { MAX_CONDITION_DEPTH = 8, MAX_SEARCHED_OPS = 64, MAX_ASSERTED_FACTS = 8 };

// `low` is below `high`, or at most `high`.
typedef struct {
  Linear low, high;
  bool is_strict, is_unsigned;
} Order;

static bool order_sum(const Order *order, Linear *sum) {
  return linear_difference(&order->high, &order->low, -order->is_strict, sum);
}

// What a comparison says where its result is `holds`. An equality has the first half of that, and an inequality too.
static Order order_of(const Op *compare, bool holds) {
  IntPredicate predicate = compare_predicate(compare);
  bool descends = predicate == CMPI_SGT || predicate == CMPI_SGE || predicate == CMPI_UGT || predicate == CMPI_UGE;
  bool is_strict = predicate == CMPI_NE || predicate == CMPI_SLT || predicate == CMPI_SGT || predicate == CMPI_ULT ||
                   predicate == CMPI_UGT;
  int low = descends == holds || predicate <= CMPI_NE;
  return (Order){linear_whole(op_operand(compare, low)), linear_whole(op_operand(compare, !low)), is_strict == holds,
                 predicate >= CMPI_ULT};
}

static bool is_scalar_comparison(const Value *condition) {
  return value_is(condition, OP_CMPI) && type_is_scalar(condition->type);
}

bool condition_as_sum(Value *condition, Linear *sum) {
  if (!is_scalar_comparison(condition) || compare_predicate(condition->op) <= CMPI_NE) return false;
  Order order = order_of(condition->op, true);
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

static bool add_order(Inequalities *list, const Order *order) {
  Linear sum;
  return order_sum(order, &sum) && add_sum(list, &sum);
}

static bool never_descends(const Order *order) {
  Linear excess;
  return linear_difference(&order->high, &order->low, 0, &excess) && range_is_at_least(&value_space, &excess, 0);
}

// As a need, `a ≠ b` is met by `a > b`. As a fact, it tells something only at an end of the range, as `i ≠ n - 1` does.
// An unsigned order is the signed one, once no sign is in the way.
static bool add_comparison(Inequalities *list, const Op *compare, bool holds, bool is_fact) {
  Order order = order_of(compare, holds);
  if (compare_predicate(compare) <= CMPI_NE) {
    if (order.is_strict) {
      if (!is_fact || never_descends(&order)) return add_order(list, &order);
      Order reverse = {order.high, order.low, .is_strict = true};
      return never_descends(&reverse) && add_order(list, &reverse);
    }
    return add_order(list, &order) && add_order(list, &(Order){.low = order.high, .high = order.low});
  }
  if (order.is_unsigned && is_fact && !range_is_at_least(&value_space, &order.high, 0)) return false;
  return (!order.is_unsigned || add_sum(list, &order.low)) && add_order(list, &order);
}

// Returns whether it has added all that the condition says.
static bool add_condition(Inequalities *list, Value *condition, bool holds, bool is_fact, int depth) {
  Scalar constant;
  if (value_constant(condition, &constant)) return (constant != 0) == holds;
  const Op *op = condition->op;
  if (is_scalar_comparison(condition)) return add_comparison(list, op, holds, is_fact);
  if (!op || depth == MAX_CONDITION_DEPTH) return false;
  if (op->kind == OP_XORI && value_equals(op_operand(op, 1), -1))
    return add_condition(list, op_operand(op, 0), !holds, is_fact, depth + 1);
  // `a && b` and `!(a || b)` have two parts. A select spells them `a ? b : false` and `a ? true : b`.
  bool selects = op->kind == OP_SELECT && value_equals(op_operand(op, holds ? 2 : 1), holds ? 0 : -1);
  if (op->kind != (holds ? OP_ANDI : OP_ORI) && !selects) return false;
  bool has_first = add_condition(list, op_operand(op, 0), holds, is_fact, depth + 1);
  return add_condition(list, op_operand(op, selects && !holds ? 2 : 1), holds, is_fact, depth + 1) && has_first;
}

bool condition_needs(Value *condition, Inequalities *needs) { return add_condition(needs, condition, true, false, 0); }

// Inside a loop, its lower bound is below its upper one.
void add_enclosure(Inequalities *facts, const Block *block) {
  const Op *parent = block_parent(block);
  if (parent->kind == OP_IF) add_condition(facts, op_operand(parent, 0), block == if_then(parent), true, 0);
  int rank = parent->kind == OP_FOR ? 1 : parent->kind == OP_PARALLEL ? parallel_rank(parent) : 0;
  for (int dim = 0; dim < rank; dim++)
    add_order(facts, &(Order){linear_whole(op_operand(parent, dim)), linear_whole(op_operand(parent, rank + dim)),
                              .is_strict = true});
}

Space space_at(const Op *op, Inequalities *facts) {
  facts->count = 0;
  for (const Op *inner = op; op_parent(inner); inner = op_parent(inner)) add_enclosure(facts, inner->block);
  int room = facts->count + MAX_ASSERTED_FACTS;
  for (int i = 0; i < MAX_SEARCHED_OPS && facts->count < room && op && !op_has(op, ISOLATED); i++) {
    if (i && op->kind == OP_ASSERT) add_condition(facts, op_operand(op, 0), true, true, 0);
    op = op->prev ? op->prev : op_parent(op);
  }
  Space space = value_space;
  space.facts = facts->sums;
  space.fact_count = facts->count;
  return space;
}
