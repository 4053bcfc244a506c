// The decoded form of a function: each value has a slot in the function's frame, and each op a C function that runs it.
// A slot holds a reference to its object until the value's last use. That use may take the reference over, which is
// how an op on tensors finds that it can work in place.
#pragma once

#include "runtime/interpreter/range.h"
#include "runtime/interpreter/views.h"
#include "sair/dialects/slice.h"

typedef struct {
  int slot;
  bool is_object;
  bool is_last; // Of an operand: nothing reads this value afterwards.
} Register;

typedef struct {
  Register *items;
  int count;
} Registers;

typedef struct Instruction Instruction;
typedef struct Decoder Decoder;
typedef void Step(Interpreter *in, const Instruction *self);

typedef struct {
  Registers arguments;
  Instruction *instructions;
  int count;
} Code;

struct Instruction {
  Step *step;
  const Op *op;
  Registers operands;
  Registers results;  // A terminator has one for each operand, where that waits for whoever runs the block.
  const Code **blocks; // The entry of each region (null if it is empty), then each successor.
  VEC(int) dying;          // The slots of objects that are not needed after this.
  const void *detail; // Whatever else `step` needs.
};

typedef struct {
  const Op *op;
  const Code *entry;
  int slot_count;
  VEC(int) object_slots;
} Function;

// Decodes `func` and all that it may call. Fails if any of that cannot run.
const Function *decode_program(Interpreter *in, const Op *func);

// Each of these returns the step of an op that it knows, and may set `detail`; or returns null.
Step *decode_arithmetic(Decoder *decoder, Instruction *instruction);
Step *decode_control(Decoder *decoder, Instruction *instruction);
Step *decode_memref(Decoder *decoder, Instruction *instruction);
Step *decode_vector(Decoder *decoder, Instruction *instruction);
Step *decode_linalg(Decoder *decoder, Instruction *instruction);
Step *decode_tensor(Decoder *decoder, Instruction *instruction);
Step *decode_tiling(Decoder *decoder, Instruction *instruction);
Step *decode_affine(Decoder *decoder, Instruction *instruction);
Step *decode_sair(Decoder *decoder, Instruction *instruction);

// What they may ask of the decoder.
Interpreter *decoder_interpreter(const Decoder *decoder);
Arena *decoder_arena(const Decoder *decoder);
Register decoder_register(Decoder *decoder, const Value *value);
// The first of MAX_RANK slots that count the loops of a linalg op.
int decoder_counters(Decoder *decoder, const Op *linalg);
// The function or global that this attribute of `op` names.
const Op *decoder_symbol(const Decoder *decoder, const Op *op, const char *attribute);
// It is decoded before anything runs.
const Function *decoder_function(Decoder *decoder, const Op *func);

// Runs a block, and returns its terminator.
const Instruction *run_block(Interpreter *in, const Code *code);
// Takes over the references in `arguments`, and returns references in `results`.
void run_function(Interpreter *in, const Function *function, const Slot *arguments, Slot *results);
// Fails unless `step` is positive.
Range loop_range(Interpreter *in, int64_t lower, int64_t upper, int64_t step);
// Runs a loop whose last operands start the values that it carries.
void run_counted_loop(Interpreter *in, const Instruction *self, Range range);
// Runs the first region or the second, which may be empty, and returns what that yields.
void run_branch(Interpreter *in, const Instruction *self, bool condition);
// Runs the body of a loop nest once for each combination of coordinates, after `prepare` if that is not null.
void run_loop_nest(Interpreter *in, const Instruction *self, const Range *ranges, int rank, Step *prepare);
// A call of a function that has no body.
Step *decode_external_call(Decoder *decoder, Instruction *instruction, const Op *callee);

// The value of each result of `map`, for its dimensions and then its symbols in `inputs`.
void affine_evaluate(Interpreter *in, const AffineMap *map, const int64_t *inputs, int64_t *results);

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
