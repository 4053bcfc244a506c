// The decoded form of a function: each value has a slot in the function's frame, and each op a C function that runs it.
// A slot holds a reference to its object until the value's last use. That use may take the reference over, which is
// how an op on tensors finds that it can work in place.
#pragma once

#include "runtime/interpreter/views.h"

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
typedef struct Sum Sum;
typedef void Step(Interpreter *in, const Instruction *self);

typedef struct {
  Registers arguments;
  Instruction *instructions;
  int count;
  VEC(Sum) sums; // Those that it adds to, and that are to be wide.
  VEC(int) summed_inits; // The same for the body of a linalg op, whose sums are in memory.
} Code;

struct Instruction {
  Step *step;
  const Op *op;
  Registers operands;
  Registers results;  // A terminator has one for each operand, where that waits for whoever runs the block.
  const Code **blocks; // The entry of each region (null if it is empty), then each successor.
  VEC(int) dying;          // The slots of objects that are not needed after this.
  const void *detail; // Whatever else `step` needs.
  bool is_total;      // A load or a store of a wide sum.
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
// A call of a function that has no body.
Step *decode_external_call(Decoder *decoder, Instruction *instruction, const Op *callee);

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
