// Reads constants, symbols, effects and slices from the ops of the standard dialects.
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
  while (memref->op && op_has(memref->op, VIEW)) memref = op_source(memref->op);
  return memref;
}

unsigned op_own_effects(const Op *op) {
  Scalar divisor;
  bool is_division = op_has(op, ELEMENTWISE) && op_has(op, MAY_FAIL);
  if (is_division && value_constant(op_rhs(op), &divisor) && divisor > 0) return 0;
  return op_infos[op->kind].traits & (READS | WRITES | ALLOCATES | MAY_FAIL);
}

unsigned op_effects(const Op *op) {
  unsigned effects = op_own_effects(op);
  WALK_OPS (inner, op) effects |= op_own_effects(inner);
  return effects;
}

int mixed_list_read(const Op *op, const char *name, int first, Mixed *list) {
  const Attr *entries = op_attr(op, name);
  for (int i = 0; i < entries->count; i++)
    list[i] = (Mixed){entries->ints[i] == DYNAMIC ? op_operand(op, first++) : NULL, entries->ints[i]};
  return entries->count;
}

Slice op_slice(const Op *op) {
  int segment = op->kind == OP_INSERT_SLICE || op->kind == OP_PARALLEL_INSERT_SLICE ? 2 : 1;
  Slice slice = {0};
  slice.rank = mixed_list_read(op, "static_offsets", op_segment(op, segment).first, slice.offsets);
  mixed_list_read(op, "static_sizes", op_segment(op, segment + 1).first, slice.sizes);
  mixed_list_read(op, "static_strides", op_segment(op, segment + 2).first, slice.strides);
  return slice;
}

uint32_t slice_dropped_dims(const Slice *slice, const Type *part) {
  uint32_t dropped = 0;
  for (int dim = 0, kept = 0; dim < slice->rank; dim++) {
    bool is_unit = !slice->sizes[dim].value && slice->sizes[dim].constant == 1;
    if (is_unit && (kept == part->rank || part->sizes[kept] != 1))
      dropped |= 1U << dim;
    else
      kept++;
  }
  return dropped;
}
