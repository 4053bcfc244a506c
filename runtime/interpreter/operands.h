// How a step reads its operands, and sets its results.
#pragma once

#include "runtime/interpreter/code.h"
#include "sair/dialects/dialects.h"

// Takes over a reference to `value`.
static inline void register_move(Interpreter *in, Register to, Slot value) {
  if (to.is_object) object_release(in->slots[to.slot].object);
  in->slots[to.slot] = value;
}

// Makes a reference of its own.
static inline void register_copy(Interpreter *in, Register to, Slot value) {
  if (to.is_object) object_retain(value.object);
  register_move(in, to, value);
}

// Returns a reference: that of the slot, if this is the value's last use.
static inline Slot register_take(Interpreter *in, Register from) {
  Slot value = in->slots[from.slot];
  if (from.is_object && from.is_last)
    in->slots[from.slot].object = NULL;
  else if (from.is_object)
    object_retain(value.object);
  return value;
}

// Takes each register of `from`, and moves it to the same place in `to`.
static inline void registers_pass(Interpreter *in, const Register *to, const Register *from, int count) {
  for (int i = 0; i < count; i++) register_move(in, to[i], register_take(in, from[i]));
}

static inline Slot operand(Interpreter *in, const Instruction *self, int index) {
  return in->slots[self->operands.items[index].slot];
}
static inline const View *operand_view(Interpreter *in, const Instruction *self, int index) {
  return array_view(in, operand(in, self, index).array);
}
static inline void operand_scalars(Interpreter *in, const Instruction *self, int first, int count, int64_t *scalars) {
  for (int i = 0; i < count; i++) scalars[i] = operand(in, self, first + i).scalar;
}
// The array that an op writes: the operand itself if it is a memref, and otherwise an equal one, which is the result.
const View *operand_destination(Interpreter *in, const Instruction *self, int index, int result);
// Each entry of `list` is an integer, or one of the operands.
void operand_mixed(Interpreter *in, const Instruction *self, const Mixed *list, int count, int64_t *scalars);
// The same for a list in an attribute, whose dynamic entries are the operands from `first` on. Returns its length.
int operand_list(Interpreter *in, const Instruction *self, const char *name, int first, int64_t *scalars);
// The offsets, sizes and strides of a slicing op.
Box operand_box(Interpreter *in, const Instruction *self);
// The part of `whole` that a slicing op selects, without the dimensions of size 1 that `type` lacks.
View operand_part(Interpreter *in, const Instruction *self, const View *whole, const Type *type);
// Copies the array in `from` to `part`; or the scalar, if that is what it holds.
void register_write(Interpreter *in, Register from, const View *part);

static inline const Type *result_type(const Instruction *self) { return op_result(self->op, 0)->type; }
static inline void return_scalar(Interpreter *in, const Instruction *self, Scalar scalar) {
  in->slots[self->results.items[0].slot].scalar = scalar;
}
// Takes over the reference.
static inline void return_array(Interpreter *in, const Instruction *self, Array *array) {
  register_move(in, self->results.items[0], (Slot){.array = array});
}
// Returns a view of `part`, a copy of it or its one element, as the result is a memref, another array or a scalar.
void return_part(Interpreter *in, const Instruction *self, const View *part);
// Returns `view`, unless it contradicts the result's type.
void return_reshaped(Interpreter *in, const Instruction *self, const View *view);
