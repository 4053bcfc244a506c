#include "sair/dialects/standard.h"

#include <string.h>

bool value_constant(const Value *value, Scalar *bits) {
  // The verifier asks this of constants that it has yet to check.
  const Attr *attr = value_is(value, OP_CONSTANT) ? op_attr(value->op, "value") : NULL;
  if (!attr) return false;
  if (attr->kind == ATTR_SCALAR)
    *bits = attr->integer;
  else if (attr->kind == ATTR_DENSE && dense_is_splat(attr) && !type_is_complex(attr->type->element))
    *bits = dense_element(attr, 0);
  else
    return false;
  return true;
}

bool value_equals(const Value *value, Scalar bits) {
  Scalar actual;
  return value_constant(value, &actual) && actual == bits;
}

bool symbol_is_public(const Op *op) {
  const Attr *visibility = op_attr(op, "sym_visibility");
  return !visibility || !strcmp(visibility->string, "public");
}

Map module_symbols(Arena *arena, const Op *module) {
  Map symbols = {.arena = arena};
  FOR_EACH_OP (op, op_body(module))
    if (op->kind == OP_FUNC || op->kind == OP_GLOBAL || op->kind == OP_TENSOR_GLOBAL)
      map_put(&symbols, symbol_name(op), op);
  return symbols;
}

Value *memref_root(Value *memref) {
  while (memref->op && op_has(memref->op, VIEW)) memref = op_operand(memref->op, 0);
  return memref;
}

unsigned op_own_effects(const Op *op) {
  Scalar divisor;
  bool is_division = op_has(op, ELEMENTWISE) && op_has(op, MAY_FAIL);
  if (is_division && value_constant(op_operand(op, 1), &divisor) && divisor > 0) return 0;
  return op_infos[op->kind].traits & (READS | WRITES | ALLOCATES | MAY_FAIL);
}

unsigned op_effects(const Op *op) {
  unsigned effects = op_own_effects(op);
  WALK_OPS (inner, op) effects |= op_own_effects(inner);
  return effects;
}
