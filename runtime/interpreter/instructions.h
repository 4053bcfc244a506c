// The decoded form of a function, and what the files of the dialects share. Each value has a slot in the function's
// frame, and each op becomes an instruction with a *step*: the C function that runs it.
//
// A slot holds a reference to its object until the value's last use. That use may take the reference over, which is how
// an op on tensors finds that it can work in place.
#pragma once

#include "runtime/interpreter/memory.h"
#include "sair/dialects/dialects.h"

// The place of a value in its function's frame.
typedef struct {
  int slot;
  bool is_object;
  bool is_last; // Set on an operand if nothing reads its value afterwards.
} Register;

typedef struct {
  Register *items;
  int count;
} Registers;

typedef struct Instruction Instruction;
typedef struct WideSum WideSum;

// Runs one instruction.
typedef void Step(Interpreter *in, const Instruction *self);

typedef struct {
  Registers arguments;
  Instruction *instructions;
  int count;
  VEC(WideSum) sums; // The wide sums that the block adds to.
  VEC(int) summed_inits; // For the body of a linalg op: the operands that hold wide sums in memory.
} DecodedBlock;

struct Instruction {
  Step *step;
  const Op *op;
  Registers operands;
  Registers results;  // A terminator has one for each operand, which waits there for whoever runs the block.
  const DecodedBlock **blocks; // The entry of each region (null if it is empty), then each successor.
  VEC(int) dying;          // The slots of the objects that are not needed after this instruction.
  const void *detail; // Whatever else `step` needs.
  bool is_total;      // The op loads or stores a wide sum.
};

typedef struct {
  const Op *op;
  const DecodedBlock *entry;
  int slot_count;
  VEC(int) object_slots;
} DecodedFunction;

// ---- Decoding

// What the decoder knows of a value.
typedef struct {
  const Value *value;
  Register place;
  Register *last_use; // Null until a later use has been met.
  const Op *last_user;
} DecodedVariable;

typedef struct {
  Interpreter *in;
  Arena *arena;
  Map symbols, functions, variables, blocks, counter_ends;
  VEC(DecodedFunction *) pending;
  DecodedFunction *function;
  VEC(DecodedVariable *) met; // Objects, in the order in which their last uses were met.
} Decoder;

// A new slot in the frame of the function that is being decoded.
Register new_register(Decoder *decoder, const Type *type);
DecodedVariable *variable_of(Decoder *decoder, const Value *value);
Register decoder_register(Decoder *decoder, const Value *value);
// The first of MAX_RANK slots that count the loops of a linalg op.
int decoder_counters(Decoder *decoder, const Op *linalg);
// The function or global that this attribute of `op` names.
const Op *decoder_symbol(const Decoder *decoder, const Op *op, const char *attribute);
// Queues `func`, which is decoded before anything runs.
const DecodedFunction *decoder_function(Decoder *decoder, const Op *func);

// One for each dialect's file. It returns the step of an op that it knows, and may set `detail`; or it returns null.
Step *decode_arithmetic(Decoder *decoder, Instruction *instruction);
Step *decode_control(Decoder *decoder, Instruction *instruction);
Step *decode_memref(Decoder *decoder, Instruction *instruction);
Step *decode_vector(Decoder *decoder, Instruction *instruction);
Step *decode_linalg(Decoder *decoder, Instruction *instruction);
Step *decode_tensor(Decoder *decoder, Instruction *instruction);
Step *decode_tiling(Decoder *decoder, Instruction *instruction);
Step *decode_affine(Decoder *decoder, Instruction *instruction);
Step *decode_sair(Decoder *decoder, Instruction *instruction);

// ---- Operands and results

// Takes over the caller's reference to `value`.
static inline void register_move(Interpreter *in, Register to, RuntimeValue value) {
  if (to.is_object) object_release(in->slots[to.slot].object);
  in->slots[to.slot] = value;
}

// Takes a new reference to `value`.
static inline void register_copy(Interpreter *in, Register to, RuntimeValue value) {
  if (to.is_object) object_retain(value.object);
  register_move(in, to, value);
}

// Returns a reference, which is the slot's own if this is the value's last use.
static inline RuntimeValue register_take(Interpreter *in, Register from) {
  RuntimeValue value = in->slots[from.slot];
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

static inline RuntimeValue operand(Interpreter *in, const Instruction *self, int index) {
  return in->slots[self->operands.items[index].slot];
}
static inline const StridedView *operand_view(Interpreter *in, const Instruction *self, int index) {
  return array_view(in, operand(in, self, index).array);
}
static inline void operand_scalars(Interpreter *in, const Instruction *self, int first, int count, int64_t *scalars) {
  for (int i = 0; i < count; i++) scalars[i] = operand(in, self, first + i).scalar;
}
// The array that an op writes. For a memref that is the operand itself; for a tensor, an equal array that becomes the
// result.
const StridedView *operand_destination(Interpreter *in, const Instruction *self, int index, int result);
// Evaluates a list whose entries are constants or operands.
void operand_mixed(Interpreter *in, const Instruction *self, const Mixed *list, int count, int64_t *scalars);
// The same for a list in an attribute, whose dynamic entries are the operands from `first` on. Returns its length.
int operand_list(Interpreter *in, const Instruction *self, const char *name, int first, int64_t *scalars);
// The offsets, sizes and strides of a slicing op.
IndexBox operand_box(Interpreter *in, const Instruction *self);
// The part of `whole` that a slicing op selects, without the dimensions of size 1 that `type` lacks.
StridedView operand_part(Interpreter *in, const Instruction *self, const StridedView *whole, const Type *type);
// Copies the array in `from` to `part`, or fills `part` with the scalar in it.
void register_write(Interpreter *in, Register from, const StridedView *part);

static inline const Type *result_type(const Instruction *self) { return op_result(self->op, 0)->type; }
static inline void return_scalar(Interpreter *in, const Instruction *self, Scalar scalar) {
  in->slots[self->results.items[0].slot].scalar = scalar;
}
// Takes over the caller's reference to `array`.
static inline void return_array(Interpreter *in, const Instruction *self, ArrayObject *array) {
  register_move(in, self->results.items[0], (RuntimeValue){.array = array});
}
// The result is a view of `part` if it is a memref, a copy if it is another array, and otherwise the one element.
void return_part(Interpreter *in, const Instruction *self, const StridedView *part);
// Returns `view`, unless it contradicts the result's type.
void return_reshaped(Interpreter *in, const Instruction *self, const StridedView *view);

// ---- sums.c

struct WideSum {
  const Type *type;
  int argument, result; // Positions among the body's arguments, and among its terminator's operands.
  Register held;        // Keeps the accumulator while the body runs.
  Remainder *remainder; // For a scalar. The lanes of a vector have their remainders in its buffer.
};

Scalar add_widely(const Type *type, Scalar total, Scalar term, Remainder *remainder);

// The load and the store of a sum in memory. The load gives zero, so the store gets the term alone.
RuntimeValue total_load(Interpreter *in, const StridedView *view, const int64_t *indices);
void total_store(Interpreter *in, const StridedView *view, const int64_t *indices, RuntimeValue term);
// Notes in `in->totals` the loads and stores by which `loop` keeps sums in memory.
void totals_find(Interpreter *in, const Op *loop);
// Likewise those by which a `sair.map` adds to the bins of a histogram.
void bins_find(Interpreter *in, const Op *map);

// Lists in `code` the sums that `block` adds to. The caller gives each its register.
void sums_find(Interpreter *in, const Block *block, DecodedBlock *code);
// Call this before the first term.
void sums_restart(const DecodedBlock *code);
// These two go around each run of the block.
void sums_enter(Interpreter *in, const DecodedBlock *code);
void sums_leave(Interpreter *in, const DecodedBlock *code);

// ---- control.c

// Runs a block, and returns its terminator.
const Instruction *run_block(Interpreter *in, const DecodedBlock *code);
// Takes over the references in `arguments`, and returns references in `results`.
void run_function(Interpreter *in, const DecodedFunction *function, const RuntimeValue *arguments,
                  RuntimeValue *results);
// Fails unless `step` is positive.
SteppedRange loop_range(Interpreter *in, int64_t lower, int64_t upper, int64_t step);
// Runs a loop whose last operands are the initial values that it carries.
void run_counted_loop(Interpreter *in, const Instruction *self, SteppedRange range);
// Runs the first region or the second, which may be empty, and returns what that yields.
void run_branch(Interpreter *in, const Instruction *self, bool condition);
// Runs the body of a loop nest once for each combination of coordinates, after `prepare` if that is not null.
void run_loop_nest(Interpreter *in, const Instruction *self, const SteppedRange *ranges, int rank, Step *prepare);

// ---- affine.c

// The value of each result of `map`, for its dimensions and then its symbols in `inputs`.
void affine_evaluate(Interpreter *in, const AffineMap *map, const int64_t *inputs, int64_t *results);
