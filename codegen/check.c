// Refuses, at its place, whatever is not loop IR, so that the translation itself cannot fail.
#include "codegen/translator.h"
#include "sair/ir/ir.h"

static bool is_loop_ir(const Op *op) {
#define AS_CASE(kind, ...) case OP_##kind:
  switch (op->kind) {
    STANDARD_OPS(AS_CASE)
    SCALAR_OPS(AS_CASE) return op->kind != OP_MODULE && op->kind != OP_FUNC && op->kind != OP_GLOBAL;
  default: return false;
  }
#undef AS_CASE
}

static bool is_supported(const Type *type, int64_t max_lanes) {
  if (type->kind == TYPE_MEMREF) return is_supported(type->element, 0);
  if (type->kind != TYPE_VECTOR) return type_is_scalar(type) && type->bits > 0 && type->bits <= 64;
  int64_t lanes = type_element_count(type);
  return lanes > 0 && lanes <= max_lanes && is_supported(type->element, 0);
}

static bool check_type_is_supported(Context *context, Location loc, const Type *type, int64_t max_lanes) {
  if (is_supported(type, max_lanes)) return true;
  if (type->kind == TYPE_VECTOR && type_element_count(type) > max_lanes)
    return diag_error(context->diags, loc, "cannot compile %s: the limit is %d elements", type_spelling(context, type),
                      (int)max_lanes);
  return diag_error(context->diags, loc, "cannot compile a value of type %s", type_spelling(context, type));
}

static bool stays_in_memory(const Value *vector) {
  FOR_EACH_USE (use, vector)
    if (use->owner->kind != OP_VECTOR_PRINT && use->owner->kind != OP_VECTOR_TRANSFER_WRITE) return false;
  return value_is(vector, OP_VECTOR_TRANSFER_READ);
}

static bool check_values(Context *context, const Op *op) {
  for (int i = 0; i < op->result_count; i++) {
    const Value *result = op_result(op, i);
    if (!check_type_is_supported(context, op->loc, result->type,
                                 stays_in_memory(result) ? MAX_VECTOR_ELEMENTS : MAX_COMPILED_LANES))
      return false;
  }
  FOR_EACH_CHILD_BLOCK (block, op)
    VEC_EACH (argument, block->arguments)
      if (!check_type_is_supported(context, op->loc, (*argument)->type, MAX_COMPILED_LANES)) return false;
  return true;
}

static bool check_op(Context *context, const Op *op) {
  if (!is_loop_ir(op) || (op->kind == OP_PARALLEL && op->result_count))
    return diag_error(context->diags, op->loc, "cannot compile '%s' here", op->name);
  if (op->kind == OP_VECTOR_LOAD || op->kind == OP_VECTOR_STORE) {
    const Type *type = op->result_count ? op_result(op, 0)->type : op_operand(op, 0)->type;
    if (type->rank > 1)
      return diag_error(context->diags, op->loc, "cannot compile '%s' on a vector of rank %d; use a transfer", op->name,
                        (int)type->rank);
  }
  return check_values(context, op);
}

bool check_translatable(Context *context, const Op *func) {
  const Type *type = func_type(func);
  for (int i = 0; i < type->result_count; i++)
    if (!check_type_is_supported(context, func->loc, type->results[i], MAX_COMPILED_LANES)) return false;
  if (!check_values(context, func)) return false;
  WALK_OPS (op, func)
    if (!check_op(context, op)) return false;
  return true;
}
