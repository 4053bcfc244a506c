// What the instructions of all dialects build on: the slots and symbols that they ask of the decoder, and the operands
// and results that several have in common, such as lists of indices, slices and destinations.
#include "runtime/interpreter/instructions.h"

// Decoding

const Op *decoder_symbol(const Decoder *decoder, const Op *op, const char *attribute) {
  return map_get(&decoder->symbols, op_attr(op, attribute)->string);
}

const DecodedFunction *decoder_function(Decoder *decoder, const Op *func) {
  DecodedFunction *function = map_get(&decoder->functions, func);
  if (function) return function;
  function = ARENA_NEW(decoder->arena, DecodedFunction, 1);
  function->op = func;
  map_put(&decoder->functions, func, function);
  VEC_PUSH(decoder->arena, &decoder->pending, function);
  return function;
}

Register new_register(Decoder *decoder, const Type *type) {
  Register place = {.slot = decoder->function->slot_count++, .is_object = type_is_object(type)};
  if (place.is_object) VEC_PUSH(decoder->arena, &decoder->function->object_slots, place.slot);
  return place;
}

DecodedVariable *variable_of(Decoder *decoder, const Value *value) {
  DecodedVariable *variable = map_get(&decoder->variables, value);
  if (variable) return variable;
  variable = ARENA_NEW(decoder->arena, DecodedVariable, 1);
  *variable = (DecodedVariable){.value = value, .place = new_register(decoder, value->type)};
  map_put(&decoder->variables, value, variable);
  return variable;
}

Register decoder_register(Decoder *decoder, const Value *value) { return variable_of(decoder, value)->place; }

int decoder_counters(Decoder *decoder, const Op *linalg) {
  if (!map_get_int(&decoder->counter_ends, linalg))
    map_put_int(&decoder->counter_ends, linalg, decoder->function->slot_count += MAX_RANK);
  return (int)map_get_int(&decoder->counter_ends, linalg) - MAX_RANK;
}

// Operands and results

const StridedView *operand_destination(Interpreter *in, const Instruction *self, int index, int result) {
  if (op_operand(self->op, index)->type->kind == TYPE_MEMREF) return operand_view(in, self, index);
  ArrayObject *array = array_unshare(in, register_take(in, self->operands.items[index]).array);
  register_move(in, self->results.items[result], (RuntimeValue){.array = array});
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

IndexBox operand_box(Interpreter *in, const Instruction *self) {
  Slice slice = op_slice(self->op);
  IndexBox box = {.rank = slice.rank};
  operand_mixed(in, self, slice.offsets, MAX_RANK, box.offsets);
  operand_mixed(in, self, slice.sizes, MAX_RANK, box.sizes);
  operand_mixed(in, self, slice.strides, MAX_RANK, box.strides);
  return box;
}

StridedView operand_part(Interpreter *in, const Instruction *self, const StridedView *whole, const Type *type) {
  IndexBox box = operand_box(in, self);
  Slice slice = op_slice(self->op);
  uint32_t dropped = slice_dropped_dims(&slice, type);
  StridedView part = view_slice(in, whole, &box);
  part.rank = 0;
  for (int dim = 0; dim < box.rank; dim++) {
    if (dropped >> dim & 1) continue;
    part.sizes[part.rank] = part.sizes[dim];
    part.strides[part.rank++] = part.strides[dim];
  }
  return part;
}

void register_write(Interpreter *in, Register from, const StridedView *part) {
  RuntimeValue value = in->slots[from.slot];
  if (from.is_object)
    view_copy(in, part, array_view(in, value.array));
  else
    view_fill(in, part, value);
}

void return_part(Interpreter *in, const Instruction *self, const StridedView *part) {
  const Type *type = result_type(self);
  if (type_is_shaped(type))
    return_array(in, self, type->kind == TYPE_MEMREF ? array_of_view(in, part) : array_duplicate(in, part));
  else
    return_scalar(in, self, view_load_at(in, part, part->offset).scalar);
}

void return_reshaped(Interpreter *in, const Instruction *self, const StridedView *view) {
  view_check_type(in, view, result_type(self));
  return_array(in, self, array_of_view(in, view));
}
