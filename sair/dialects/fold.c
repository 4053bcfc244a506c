#include "sair/dialects/fold.h"

#include "sair/dialects/evaluate.h"
#include "sair/dialects/slice.h"

enum { MAX_FOLDED_OPERANDS = 3 };

static int state_predicate(const OpState *state) {
  const Attr *predicate = dict_get(state->attrs, "predicate");
  return predicate ? (int)predicate->integer : 0;
}

// The result as a constant. A tensor of dynamic size has none.
static Value *constant_result(Builder *b, const OpState *state, Scalar bits) {
  const Type *type = state->result_types[0];
  return type_is_shaped(type) && type_element_count(type) == DYNAMIC ? NULL : build_constant(b, type, bits);
}

static Value *fold_constants(Builder *b, const OpState *state) {
  if (kind_has_formula(state->kind)) return NULL;
  Scalar operands[MAX_FOLDED_OPERANDS] = {0}, result;
  for (int i = 0; i < state->operand_count; i++)
    if (!value_constant(state->operands[i], &operands[i])) return NULL;
  const Type *operand_type = type_element(state->operands[state->operand_count - 1]->type);
  Calculation calculation = {state->kind, state_predicate(state), operand_type, type_element(state->result_types[0])};
  return calculation_evaluate(&calculation, operands, &result) ? constant_result(b, state, result) : NULL;
}

static Value *fold_equal_operands(Builder *b, const OpState *state) {
  switch (state->kind) {
  case OP_ANDI:
  case OP_ORI:
  case OP_MINSI:
  case OP_MAXSI:
  case OP_MINUI:
  case OP_MAXUI: return state->operands[0];
  case OP_SUBI:
  case OP_XORI: return constant_result(b, state, 0);
  case OP_CMPI: {
    int predicate = state_predicate(state);
    bool holds = predicate == CMPI_EQ || predicate == CMPI_SLE || predicate == CMPI_SGE || predicate == CMPI_ULE ||
                 predicate == CMPI_UGE;
    return constant_result(b, state, holds);
  }
  default: return NULL;
  }
}

// x + 0  →  x      x * 0  →  0
static Value *fold_identity(Builder *b, const OpState *state, Value *left, Scalar right) {
  switch (state->kind) {
  case OP_ADDI:
  case OP_SUBI:
  case OP_XORI:
  case OP_SHLI:
  case OP_SHRSI:
  case OP_SHRUI: return right == 0 ? left : NULL;
  case OP_MULI: return right == 0 ? constant_result(b, state, 0) : right == 1 ? left : NULL;
  case OP_ANDI: return right == 0 ? constant_result(b, state, 0) : right == -1 ? left : NULL;
  case OP_ORI: return right == -1 ? constant_result(b, state, -1) : right == 0 ? left : NULL;
  case OP_DIVSI:
  case OP_DIVUI:
  case OP_CEILDIVSI:
  case OP_CEILDIVUI:
  case OP_FLOORDIVSI: return right == 1 ? left : NULL;
  case OP_REMSI:
  case OP_REMUI: return right == 1 ? constant_result(b, state, 0) : NULL;
  default: return NULL;
  }
}

// (x + 1) + 2  →  x + 3, and likewise for the other associative integer ops.
static Value *fold_chain(Builder *b, const OpState *state, Value *left, Value *constant) {
  const OpInfo *info = &op_infos[state->kind];
  if (info->types != TYPES_INTEGER || !(info->traits & COMMUTES) || !value_is(left, state->kind)) return NULL;
  Scalar bits;
  if (!value_constant(op_operand(left->op, 1), &bits)) return NULL;
  return build_binary(b, state->kind, op_operand(left->op, 0),
                      build_binary(b, state->kind, op_operand(left->op, 1), constant));
}

// (x + y) - x  →  y      (x - y) + y  →  x
static Value *fold_cancellation(OpKind kind, Value *left, Value *right) {
  if (kind == OP_SUBI && value_is(left, OP_ADDI)) {
    if (op_operand(left->op, 0) == right) return op_operand(left->op, 1);
    if (op_operand(left->op, 1) == right) return op_operand(left->op, 0);
  }
  if (kind == OP_ADDI && value_is(left, OP_SUBI) && op_operand(left->op, 1) == right) return op_operand(left->op, 0);
  if (kind == OP_ADDI && value_is(right, OP_SUBI) && op_operand(right->op, 1) == left) return op_operand(right->op, 0);
  return NULL;
}

// Floats are left alone: even `x + 0` changes the bits of -0.
static Value *fold_integer_binary(Builder *b, const OpState *state) {
  Value *left = state->operands[0], *right = state->operands[1];
  if (left == right) return fold_equal_operands(b, state);
  Scalar bits;
  if (value_constant(right, &bits)) {
    Value *folded = fold_identity(b, state, left, bits);
    if (!folded) folded = fold_chain(b, state, left, right);
    if (folded) return folded;
  } else if ((op_infos[state->kind].traits & COMMUTES) && value_constant(left, &bits)) {
    return build_binary(b, state->kind, right, left);
  }
  return fold_cancellation(state->kind, left, right);
}

static Value *fold_select(const OpState *state) {
  Value *condition = state->operands[0], *if_true = state->operands[1], *if_false = state->operands[2];
  Scalar bits;
  if (value_constant(condition, &bits)) return bits ? if_true : if_false;
  return if_true == if_false ? if_true : NULL;
}

// A cast back to where a lossless cast came from.
static Value *fold_round_trip(const OpState *state) {
  const Op *inner = state->operands[0]->op;
  if (!inner || inner->operand_count != 1 || op_operand(inner, 0)->type != state->result_types[0]) return NULL;
  bool is_lossless = type_element(state->operands[0]->type)->bits >= type_element(state->result_types[0])->bits;
  bool undoes =
      state->kind == OP_TRUNCI ? inner->kind == OP_EXTSI || inner->kind == OP_EXTUI : inner->kind == state->kind;
  return is_lossless && undoes ? op_operand(inner, 0) : NULL;
}

static Value *fold_elementwise(Builder *b, const OpState *state) {
  Value *constant = fold_constants(b, state);
  if (constant) return constant;
  switch (state->kind) {
  case OP_SELECT: return fold_select(state);
  case OP_TRUNCI:
  case OP_BITCAST:
  case OP_INDEX_CAST: return fold_round_trip(state);
  default:
    return op_infos[state->kind].types == TYPES_INTEGER && state->operand_count == 2 ? fold_integer_binary(b, state)
                                                                                     : NULL;
  }
}

static Value *fold_dim(Builder *b, Value *memref, const Value *dim_value) {
  Scalar dim;
  if (!value_constant(dim_value, &dim) || dim < 0 || dim >= memref->type->rank) return NULL;
  const int64_t *sizes = memref->type->sizes;
  if (sizes[dim] != DYNAMIC) return build_index(b, sizes[dim]);
  if (value_is(memref, OP_REINTERPRET_CAST)) return op_slice(memref->op).sizes[dim].value;
  if (!value_is_allocation(memref)) return NULL;
  int position = 0;
  for (int i = 0; i < dim; i++) position += sizes[i] == DYNAMIC;
  return op_operand(memref->op, position);
}

static Value *fold_broadcast(Builder *b, const OpState *state) {
  Scalar bits;
  if (state->operands[0]->type == state->result_types[0]) return state->operands[0];
  return value_constant(state->operands[0], &bits) ? constant_result(b, state, bits) : NULL;
}

Value *fold_state(Builder *b, const OpState *state) {
  if (op_infos[state->kind].traits & ELEMENTWISE) return fold_elementwise(b, state);
  switch (state->kind) {
  case OP_DIM: return fold_dim(b, state->operands[0], state->operands[1]);
  case OP_VECTOR_BROADCAST: return fold_broadcast(b, state);
  case OP_MEMREF_CAST: return state->operands[0]->type == state->result_types[0] ? state->operands[0] : NULL;
  default: return NULL;
  }
}

static bool is_asserted(const Value *condition) {
  FOR_EACH_USE (use, condition)
    if (use->owner->kind == OP_ASSERT) return true;
  return false;
}

Value *op_fold(Context *context, Op *op) {
  if (op->result_count != 1 || op->operand_count < 1 || op->operand_count > MAX_FOLDED_OPERANDS) return NULL;
  Value *operands[MAX_FOLDED_OPERANDS] = {0};
  for (int i = 0; i < op->operand_count; i++) operands[i] = op_operand(op, i);
  Builder b = builder_before(context, op);
  Value *folded = fold_state(&b, &(OpState){.kind = op->kind,
                                            .operands = operands,
                                            .operand_count = op->operand_count,
                                            .result_types = &op->results[0].type,
                                            .result_count = 1,
                                            .attrs = op->attrs});
  // The message of a failed assertion shows the two sides of its comparison.
  bool fails = folded && op->kind == OP_CMPI && value_equals(folded, 0) && is_asserted(op_result(op, 0));
  return fails ? NULL : folded;
}
