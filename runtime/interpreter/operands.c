// Operands and results that several dialects have in common: lists of indices, slices, and destinations.
#include "runtime/interpreter/operands.h"

const View *operand_destination(Interpreter *in, const Instruction *self, int index, int result) {
  if (op_operand(self->op, index)->type->kind == TYPE_MEMREF) return operand_view(in, self, index);
  Array *array = array_unshare(in, register_take(in, self->operands.items[index]).array);
  register_move(in, self->results.items[result], (Slot){.array = array});
  return &array->view;
}

static Scalar operand_with_value(Interpreter *in, const Instruction *self, const Value *value) {
  int index = 0;
  while (op_operand(self->op, index) != value) index++;
  return operand(in, self, index).scalar;
}

void operand_mixed(Interpreter *in, const Instruction *self, const Mixed *list, int count, int64_t *scalars) {
  for (int i = 0; i < count; i++)
    scalars[i] = list[i].value ? operand_with_value(in, self, list[i].value) : list[i].constant;
}

int operand_list(Interpreter *in, const Instruction *self, const char *name, int first, int64_t *scalars) {
  Mixed list[MAX_RANK];
  int count = mixed_list_read(self->op, name, first, list);
  operand_mixed(in, self, list, count, scalars);
  return count;
}

Box operand_box(Interpreter *in, const Instruction *self) {
  Slice slice = op_slice(self->op);
  Box box = {.rank = slice.rank};
  operand_mixed(in, self, slice.offsets, MAX_RANK, box.offsets);
  operand_mixed(in, self, slice.sizes, MAX_RANK, box.sizes);
  operand_mixed(in, self, slice.strides, MAX_RANK, box.strides);
  return box;
}

View operand_part(Interpreter *in, const Instruction *self, const View *whole, const Type *type) {
  Box box = operand_box(in, self);
  Slice slice = op_slice(self->op);
  uint32_t dropped = slice_dropped_dims(&slice, type);
  View part = view_slice(in, whole, &box);
  part.rank = 0;
  for (int dim = 0; dim < box.rank; dim++) {
    if (dropped >> dim & 1) continue;
    part.sizes[part.rank] = part.sizes[dim];
    part.strides[part.rank++] = part.strides[dim];
  }
  return part;
}

void register_write(Interpreter *in, Register from, const View *part) {
  Slot value = in->slots[from.slot];
  if (from.is_object)
    view_copy(in, part, array_view(in, value.array));
  else
    view_fill(in, part, value);
}

void return_part(Interpreter *in, const Instruction *self, const View *part) {
  const Type *type = result_type(self);
  if (type_is_shaped(type))
    return_array(in, self, type->kind == TYPE_MEMREF ? array_of_view(in, part) : array_duplicate(in, part));
  else
    return_scalar(in, self, view_load_at(in, part, part->offset).scalar);
}

void return_reshaped(Interpreter *in, const Instruction *self, const View *view) {
  view_check_type(in, view, result_type(self));
  return_array(in, self, array_of_view(in, view));
}
