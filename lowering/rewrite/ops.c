// Queries and small edits that apply to ops of any dialect.
#include "lowering/rewrite/ops.h"

#include <string.h>

OpList ops_where(Arena *arena, const Op *root, bool (*wanted)(const Op *)) {
  OpList ops = {0};
  WALK_OPS (op, root)
    if (wanted(op)) VEC_PUSH(arena, &ops, op);
  return ops;
}

static bool any_type(const Type *const *types, int count, bool (*wanted)(const Type *)) {
  for (int i = 0; i < count; i++)
    if (wanted(types[i])) return true;
  return false;
}

bool op_mentions(const Op *op, bool (*wanted)(const Type *)) {
  for (int i = 0; i < op->operand_count; i++)
    if (wanted(op_operand(op, i)->type)) return true;
  for (int i = 0; i < op->result_count; i++)
    if (wanted(op_result(op, i)->type)) return true;
  FOR_EACH_CHILD_BLOCK (block, op)
    VEC_EACH (argument, block->arguments)
      if (wanted((*argument)->type)) return true;
  if (op->kind != OP_FUNC) return false;
  const Type *type = func_type(op);
  return any_type(type->inputs, type->input_count, wanted) || any_type(type->results, type->result_count, wanted);
}

static bool is_tensor(const Type *type) { return type->kind == TYPE_TENSOR; }
bool op_mentions_tensor(const Op *op) { return op_mentions(op, is_tensor); }

void convert_signature(Context *context, Op *func, const Type *(*convert)(Context *, const Type *)) {
  const Type *old = func_type(func);
  const Type **types = ARENA_NEW(context->arena, const Type *, old->input_count + old->result_count);
  const Type **results = types + old->input_count;
  for (int i = 0; i < old->input_count; i++) types[i] = convert(context, old->inputs[i]);
  for (int i = 0; i < old->result_count; i++) results[i] = convert(context, old->results[i]);
  const Type *type = type_function(context, types, old->input_count, results, old->result_count);
  op_set_attr(context, func, "function_type", attr_type(context, type));
}

void op_set_kind(Op *op, OpKind kind) {
  op->kind = kind;
  op->name = op_infos[kind].name;
}

void op_inherit_attrs(Context *context, Op *op, const Op *old) {
  for (int i = 0; i < old->attrs->count; i++) {
    NamedAttr entry = old->attrs->entries[i];
    bool is_decision = !strcmp(entry.name, "instances") || !strcmp(entry.name, "copies");
    if (!is_decision && !op_attr(op, entry.name)) op_set_attr(context, op, entry.name, entry.value);
  }
}

Op *ancestor_in(const Block *block, Op *op) {
  while (op && op->block != block) op = op_parent(op);
  return op;
}

bool op_asks_shape(const Op *op) {
  return op->kind == OP_DIM || op->kind == OP_RANK || op->kind == OP_TENSOR_DIM || op->kind == OP_TENSOR_RANK;
}

bool keeps_no_reference(const Use *use) {
  const Op *op = use->owner;
  if (op->kind == OP_STORE) return use_index(use) == access_memref_position(op);
  return op_asks_shape(op) || (op_has(op, READS | WRITES) && op->kind != OP_CALL && op->kind != OP_DEALLOC);
}

void mark_accumulations(Context *context, const Reduction *sum) {
  VEC_EACH (link, sum->links) op_set_attr(context, *link, MARK_ACCUMULATES, attr_unit(context));
}

void access_redirect(Context *context, Op *access, Value *memref, Value *const *indices) {
  Value *operands[2 + MAX_RANK];
  int count = 0;
  if (access_memref_position(access)) operands[count++] = store_value(access);
  operands[count++] = memref;
  for (int dim = 0; dim < memref->type->rank; dim++) operands[count++] = indices[dim];
  op_set_operands(context, access, operands, count);
}
