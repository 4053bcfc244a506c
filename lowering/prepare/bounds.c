#include "lowering/prepare/bounds.h"

Value *outer_scalar(const Value *value) { return value_is(value, OP_FROM_SCALAR) ? op_operand(value->op, 0) : NULL; }

static bool input_bound(const Op *range, int index, Linear *bound) {
  Value *scalar = outer_scalar(op_input(range, index).value);
  if (scalar) *bound = linear_of(scalar);
  return scalar;
}

bool range_bounds(const Value *range, Linear *lower, Linear *upper) {
  *lower = *upper = (Linear){0};
  if (value_is(range, OP_STATIC_RANGE)) {
    upper->constant = range->type->bound;
    return range->type->step == 1;
  }
  if (!value_is(range, OP_DYN_RANGE) || dyn_range_step(range->op) != 1) return false;
  int last = input_count(range->op) - 1;
  return input_bound(range->op, last, upper) && (last == 0 || input_bound(range->op, 0, lower));
}

Value *build_range_extent(Builder *b, const Value *range) {
  Linear lower, upper;
  return range_bounds(range, &lower, &upper) && linear_add(&upper, &lower, -1) ? build_linear(b, &upper) : NULL;
}
