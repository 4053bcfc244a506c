// Deep copies of ops. An op may use a value that is defined after it, so the structure is copied first, and the
// operands are set once every copy exists. Nothing inside the original is written, so threads can share it.
#include "sair/ir/op.h"

Value *value_copy(const Map *copies, Value *value) {
  Value *copy = map_get(copies, value);
  return copy ? copy : value;
}

static void record_copy(Map *copies, const Value *value, Value *copy) {
  copy->name = value->name;
  copy->loc = value->loc;
  map_put(copies, value, copy);
}

static void copy_blocks(Context *context, Region *to, const Region *from, Map *copies);

static Op *copy_structure(Context *context, const Op *op, Map *copies) {
  const Type **types = ARENA_NEW(context->arena, const Type *, op->result_count);
  for (int i = 0; i < op->result_count; i++) types[i] = op->results[i].type;
  Op *copy = op_create(context, &(OpState){.kind = op->kind,
                                           .loc = op->loc,
                                           .result_types = types,
                                           .successors = op->successors,
                                           .operand_count = op->operand_count,
                                           .result_count = op->result_count,
                                           .region_count = op->region_count,
                                           .successor_count = op->successor_count,
                                           .attrs = op->attrs});
  copy->name = op->name;
  copy->is_in_bounds = op->is_in_bounds;
  for (int i = 0; i < op->result_count; i++) record_copy(copies, op_result(op, i), op_result(copy, i));
  for (int i = 0; i < op->region_count; i++) copy_blocks(context, &copy->regions[i], &op->regions[i], copies);
  return copy;
}

static void copy_blocks(Context *context, Region *to, const Region *from, Map *copies) {
  FOR_EACH_BLOCK (block, from) {
    Block *copy = block_append(context, to);
    map_put(copies, block, copy);
    VEC_EACH (argument, block->arguments)
      record_copy(copies, *argument, block_add_argument(context, copy, (*argument)->type));
    FOR_EACH_OP (op, block) op_move(copy_structure(context, op, copies), copy, NULL);
  }
}

static void connect(Op *root, const Op *original, const Map *copies) {
  const Op *old = original;
  for (Op *op = root; op; op = walk_next(root, op), old = walk_next(original, old)) {
    for (int i = 0; i < op->operand_count; i++) use_set(&op->operands[i], value_copy(copies, op_operand(old, i)));
    for (int i = 0; i < op->successor_count; i++) {
      Block *copy = map_get(copies, op->successors[i]);
      if (copy) op->successors[i] = copy;
    }
  }
}

Op *op_clone(Context *context, const Op *op, Map *copies) {
  Op *copy = copy_structure(context, op, copies);
  connect(copy, op, copies);
  return copy;
}
