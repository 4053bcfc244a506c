#include "lowering/rewrite/hulls.h"

#include "sair/analysis/analysis.h"

enum { MAX_DEPTH = 8, MAX_CONSTANT_BOUND = 1 << 20 };

static Value *hoist(Hulls *hulls, Value *value, int depth) {
  if (!op_defines_inside(hulls->loop, value) || map_get(&hulls->copies, value))
    return value_copy(&hulls->copies, value);
  const Op *op = value->op;
  bool is_cheap = op && (op_has(op, ELEMENTWISE) || op->kind == OP_CONSTANT || op->kind == OP_GET_GLOBAL ||
                         (op->kind == OP_DIM && value_is(op_operand(op, 1), OP_CONSTANT)));
  if (!is_cheap || op_own_effects(op) || depth == MAX_DEPTH) return NULL;
  for (int i = 0; i < op->operand_count; i++)
    if (!hoist(hulls, op_operand(op, i), depth + 1)) return NULL;
  return build_clone(&hulls->b, op, &hulls->copies)->results + value->index;
}

static Value *bound(Hulls *hulls, Value *value, bool is_upper, int depth);

static Value *bound_by_operands(Hulls *hulls, Value *value, bool is_upper, int depth) {
  const Op *op = value->op;
  if (loop_of_index(value)) {
    Value *end = bound(hulls, is_upper ? induction_of(value).upper : induction_of(value).lower, is_upper, depth);
    return end && is_upper ? build_binary_int(&hulls->b, OP_SUBI, end, 1) : end;
  }
  Scalar factor;
  bool is_scaled = value_is(value, OP_MULI) && value_constant(op_operand(op, 1), &factor);
  bool is_extremum = value_is(value, OP_MINSI) || value_is(value, OP_MAXSI);
  if (!is_scaled && !is_extremum && !value_is(value, OP_ADDI) && !value_is(value, OP_SUBI)) return NULL;
  Value *left = bound(hulls, op_operand(op, 0), is_upper != (is_scaled && factor < 0), depth);
  Value *right = bound(hulls, op_operand(op, 1), is_upper != (op->kind == OP_SUBI), depth);
  if (left && right) return build_binary(&hulls->b, op->kind, left, right);
  return op->kind != (is_upper ? OP_MINSI : OP_MAXSI) ? NULL : left ? left : right;
}

static Value *bound(Hulls *hulls, Value *value, bool is_upper, int depth) {
  Value *found = hoist(hulls, value, 0);
  if (!found && depth < MAX_DEPTH) found = bound_by_operands(hulls, value, is_upper, depth + 1);
  if (found) return found;
  int64_t limit = is_upper ? value_max(value) : value_min(value);
  return -MAX_CONSTANT_BOUND <= limit && limit <= MAX_CONSTANT_BOUND ? build_index(&hulls->b, limit) : NULL;
}

Value *hull_exact(Hulls *hulls, Value *value) { return hoist(hulls, value, 0); }
Value *hull_least(Hulls *hulls, Value *value) { return bound(hulls, value, false, 0); }
Value *hull_greatest(Hulls *hulls, Value *value) { return bound(hulls, value, true, 0); }
