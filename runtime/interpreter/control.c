// Blocks, calls, and the `scf` and `cf` ops. A terminator only sets its operands aside. Whoever ran the block then
// hands them on, so that loop-carried values may swap places.
#include "runtime/interpreter/instructions.h"

#include <dlfcn.h>
#include <ffi.h>
#include <gnu/lib-names.h>
#include <inttypes.h>
#include <string.h>

// External functions. They are called through libffi, and are the code that a compiled program would call: one of
// MLIR's runner functions, or a function of the C math library.

// Three floats for `fma`. An unranked memref is two arguments: its rank, and the address of its descriptor.
enum { MAX_ARGUMENTS = 3 };

typedef struct {
  BuiltinAddress address;
  ffi_cif interface;
  ffi_type *argument_types[MAX_ARGUMENTS];
  bool takes_complex; // The function's memref lacks our last dimension, which holds the two parts.
} ExternalFunction;

static void run_external(Interpreter *in, const Instruction *self) {
  ExternalFunction *external = (ExternalFunction *)self->detail;
  int64_t values[MAX_ARGUMENTS], descriptor[3 + 2 * MAX_RANK], result = 0;
  operand_scalars(in, self, 0, self->operands.count, values);
  if (self->operands.count && self->operands.items[0].is_object) {
    const StridedView *view = operand_view(in, self, 0);
    view_check(in, view);
    descriptor[0] = descriptor[1] = (intptr_t)view->buffer->bytes;
    int rank = view->rank - external->takes_complex, parts = 1 + external->takes_complex;
    descriptor[2] = view->offset / parts;
    for (int dim = 0; dim < rank; dim++) {
      descriptor[3 + dim] = view->sizes[dim];
      descriptor[3 + rank + dim] = view->strides[dim] / parts;
    }
    values[0] = rank;
    values[1] = (intptr_t)descriptor;
  }
  ffi_call(&external->interface, external->address, &result, (void *[]){&values[0], &values[1], &values[2]});
  if (self->results.count) return_scalar(in, self, scalar_load(result_type(self), &result));
}

static ffi_type *foreign_type(const Type *type) {
  if (type->kind == TYPE_F32) return &ffi_type_float;
  if (type->kind == TYPE_F64) return &ffi_type_double;
  return type->bits == 16 ? &ffi_type_uint16 : &ffi_type_sint64;
}

// Whether this could be the type of `sinf` or `pow`: one to three floats to another of their type.
static bool is_math_type(const Type *type) {
  if (type->result_count != 1 || type->input_count < 1 || type->input_count > MAX_ARGUMENTS) return false;
  for (int i = 0; i < type->input_count; i++)
    if (type->inputs[i] != type->results[0]) return false;
  return type->results[0]->kind == TYPE_F32 || type->results[0]->kind == TYPE_F64;
}

static BuiltinAddress math_address(const char *name) {
  void *library = dlopen(LIBM_SO, RTLD_LAZY | RTLD_NOLOAD);
  if (!library) return NULL;
  // `dlsym` also searches the libraries that libm needs, whose functions are not wanted.
  void *address = dlsym(library, name), *sine = dlsym(library, "sin");
  Dl_info found, expected;
  bool is_math = dladdr(address, &found) && dladdr(sine, &expected) && found.dli_fbase == expected.dli_fbase;
  dlclose(library);
  return is_math ? (BuiltinAddress)address : NULL;
}

// The library's symbols have no types, so this rules out what a call would misread: a name for the other width, as
// `sin` is for `f32`, and the functions that take a pointer.
static BuiltinAddress find_math_function(Arena *arena, const char *name, const Type *type) {
  static const char *const with_pointers[] = {"frexp", "modf", "nan", "remquo", "sincos"};
  size_t size = strlen(name);
  bool is_single = type->results[0]->kind == TYPE_F32;
  if (is_single && name[size - 1] != 'f') return NULL;
  const char *stem = arena_printf(arena, "%.*s", (int)size - is_single, name);
  for (int i = 0; i < COUNT_OF(with_pointers); i++)
    if (strcmp(stem, with_pointers[i]) == 0) return NULL;
  return math_address(stem) && math_address(arena_printf(arena, "%sf", stem)) ? math_address(name) : NULL;
}

static BuiltinAddress find_function(Interpreter *in, const char *name, const Type *type) {
  if (builtin_accepts(in->context->arena, name, type)) return builtin_address(name);
  if (builtin_type(name)) fail(in, "'@%s' must be declared with the type %s", name, builtin_type(name));
  BuiltinAddress address = is_math_type(type) ? find_math_function(in->context->arena, name, type) : NULL;
  if (!address && math_address(name))
    fail(in, "'@%s' of the C library cannot be called with the type %s", name, type_spelling(in->context, type));
  if (!address) fail(in, "the function '@%s' is declared but not defined", name);
  return address;
}

static Step *decode_external_call(Decoder *decoder, Instruction *instruction, const Op *callee) {
  Interpreter *in = decoder->in;
  const Type *type = func_outside_type(in->context, callee);
  ExternalFunction *external = ARENA_NEW(in->context->arena, ExternalFunction, 1);
  external->address = find_function(in, symbol_name(callee), type);
  external->takes_complex = type->input_count && type_is_complex(type_element(type->inputs[0]));
  int count = 0;
  for (int i = 0; i < type->input_count; i++) {
    external->argument_types[count++] = foreign_type(type->inputs[i]);
    if (type_is_shaped(type->inputs[i])) external->argument_types[count++] = &ffi_type_pointer;
  }
  ffi_type *result = type->result_count ? foreign_type(type->results[0]) : &ffi_type_void;
  ffi_prep_cif(&external->interface, FFI_DEFAULT_ABI, count, result, external->argument_types);
  instruction->detail = external;
  return run_external;
}

// Blocks and functions

const Instruction *run_block(Interpreter *in, const DecodedBlock *code) {
  const Op *parent = in->op;
  const Instruction *end = code->instructions + code->count;
  check_stack(in);
  if (code->sums.count) sums_enter(in, code);
  for (const Instruction *instruction = code->instructions; instruction < end; instruction++) {
    in->op = instruction->op;
    count_step(in);
    instruction->step(in, instruction);
    for (int i = 0; i < instruction->dying.count; i++) {
      RuntimeValue *slot = &in->slots[instruction->dying.items[i]];
      object_release(slot->object);
      slot->object = NULL;
    }
  }
  if (code->sums.count) sums_leave(in, code);
  in->op = parent;
  return end - 1;
}

static void run_terminator(Interpreter *in, const Instruction *self) {
  registers_pass(in, self->results.items, self->operands.items, self->operands.count);
}

static void drop(Interpreter *in, const Register *registers, int count) {
  for (int i = 0; i < count; i++) register_move(in, registers[i], (RuntimeValue){0});
}

// Hands a branch's values to the block that it chose, and returns that.
static const DecodedBlock *follow_branch(Interpreter *in, const Instruction *branch) {
  bool is_conditional = branch->op->kind == OP_COND_BR, is_second = is_conditional && !operand(in, branch, 0).scalar;
  const DecodedBlock *target = branch->blocks[is_second];
  int first = is_second ? branch->results.count - target->arguments.count : is_conditional;
  registers_pass(in, target->arguments.items, branch->results.items + first, target->arguments.count);
  drop(in, branch->results.items, branch->results.count);
  return target;
}

typedef struct {
  Object object;
  RuntimeValue slots[];
} CallFrame;

static CallFrame *frame_create(Interpreter *in, int slot_count) {
  return object_create(in, OBJECT_PLAIN, sizeof(CallFrame) + slot_count * sizeof(RuntimeValue));
}

void run_function(Interpreter *in, const DecodedFunction *function, const RuntimeValue *arguments,
                  RuntimeValue *results) {
  if (++in->call_depth > MAX_CALL_DEPTH) fail(in, "calls are nested too deeply: %d are in progress", MAX_CALL_DEPTH);
  RuntimeValue *caller = in->slots;
  CallFrame *frame = frame_create(in, function->slot_count);
  in->slots = frame->slots;
  Registers parameters = function->entry->arguments;
  for (int i = 0; i < parameters.count; i++) register_move(in, parameters.items[i], arguments[i]);
  const Instruction *last = run_block(in, function->entry);
  while (last->op->successor_count) last = run_block(in, follow_branch(in, last));
  if (last->results.count != func_type(function->op)->result_count)
    fail(in, "'@%s' ends without returning its results", symbol_name(function->op));
  for (int i = 0; i < last->results.count; i++) results[i] = register_take(in, last->results.items[i]);
  VEC_EACH (slot, function->object_slots) object_release(frame->slots[*slot].object);
  object_release(&frame->object);
  in->slots = caller;
  in->call_depth--;
}

static void run_call(Interpreter *in, const Instruction *self) {
  CallFrame *passed = frame_create(in, self->operands.count + self->results.count);
  RuntimeValue *results = passed->slots + self->operands.count;
  for (int i = 0; i < self->operands.count; i++) passed->slots[i] = register_take(in, self->operands.items[i]);
  run_function(in, self->detail, passed->slots, results);
  for (int i = 0; i < self->results.count; i++) register_move(in, self->results.items[i], results[i]);
  object_release(&passed->object);
}

// Loops and branches

SteppedRange loop_range(Interpreter *in, int64_t lower, int64_t upper, int64_t step) {
  if (step <= 0) fail(in, "the step of a loop must be positive, but is %" PRId64, step);
  return range_make(lower, upper, step);
}

void run_counted_loop(Interpreter *in, const Instruction *self, SteppedRange range) {
  const DecodedBlock *body = self->blocks[0];
  int count = self->results.count;
  const Register *carried = self->operands.items + self->operands.count - count;
  sums_restart(body);
  for (int64_t position = 0; position < range.count; position++) {
    in->slots[body->arguments.items[0].slot].scalar = range_coordinate(&range, position);
    registers_pass(in, body->arguments.items + 1, carried, count);
    carried = run_block(in, body)->results.items;
  }
  registers_pass(in, self->results.items, carried, count);
}

// The range along `dim` of a loop whose operands start with `rank` lower bounds, upper bounds and steps.
static SteppedRange operand_range(Interpreter *in, const Instruction *self, int dim, int rank) {
  return loop_range(in, operand(in, self, dim).scalar, operand(in, self, rank + dim).scalar,
                    operand(in, self, 2 * rank + dim).scalar);
}

static void run_for(Interpreter *in, const Instruction *self) {
  run_counted_loop(in, self, operand_range(in, self, 0, 1));
}

void run_loop_nest(Interpreter *in, const Instruction *self, const SteppedRange *ranges, int rank, Step *prepare) {
  const DecodedBlock *body = self->blocks[0];
  StridedView space = {.rank = rank};
  for (int dim = 0; dim < rank; dim++) space.sizes[dim] = ranges[dim].count;
  FOR_EACH_ELEMENT (positions, &space) {
    for (int dim = 0; dim < rank; dim++)
      in->slots[body->arguments.items[dim].slot].scalar = range_coordinate(&ranges[dim], positions[dim]);
    if (prepare) prepare(in, self);
    run_block(in, body);
  }
}

static void run_parallel(Interpreter *in, const Instruction *self) {
  int rank = parallel_rank(self->op);
  if (rank > MAX_RANK) fail(in, "a parallel loop may have at most %d dimensions", MAX_RANK);
  SteppedRange ranges[MAX_RANK];
  for (int dim = 0; dim < rank; dim++) ranges[dim] = operand_range(in, self, dim, rank);
  run_loop_nest(in, self, ranges, rank, NULL);
}

void run_branch(Interpreter *in, const Instruction *self, bool condition) {
  const DecodedBlock *branch = self->blocks[!condition];
  if (branch) registers_pass(in, self->results.items, run_block(in, branch)->results.items, self->results.count);
}

static void run_if(Interpreter *in, const Instruction *self) { run_branch(in, self, operand(in, self, 0).scalar); }

static void run_while(Interpreter *in, const Instruction *self) {
  const DecodedBlock *before = self->blocks[0], *after = self->blocks[1];
  const Register *carried = self->operands.items;
  for (;;) {
    registers_pass(in, before->arguments.items, carried, before->arguments.count);
    const Register *condition = run_block(in, before)->results.items;
    bool continues = in->slots[condition->slot].scalar;
    registers_pass(in, continues ? after->arguments.items : self->results.items, condition + 1, self->results.count);
    if (!continues) return;
    carried = run_block(in, after)->results.items;
  }
}

// Assertions, and decoding

// `detail` holds the registers that `{0}` and `{1}` in the message stand for, if there are any.
static void run_assert(Interpreter *in, const Instruction *self) {
  if (operand(in, self, 0).scalar) return;
  const Register *compared = self->detail;
  Text message = {.arena = in->context->arena};
  for (const char *next = assert_message(self->op); *next; next++) {
    if (compared && (!strncmp(next, "{0}", 3) || !strncmp(next, "{1}", 3))) {
      text_printf(&message, "%" PRId64, in->slots[compared[next[1] - '0'].slot].scalar);
      next += 2;
    } else {
      text_add_bytes(&message, next, 1);
    }
  }
  fail(in, "%s", text_string(&message));
}

static Step *decode_assert(Decoder *decoder, Instruction *instruction) {
  const Value *condition = assert_condition(instruction->op);
  if (!value_is(condition, OP_CMPI)) return run_assert;
  Register *compared = ARENA_NEW(decoder->arena, Register, 2);
  for (int i = 0; i < 2; i++) compared[i] = decoder_register(decoder, op_operand(condition->op, i));
  instruction->detail = compared;
  return run_assert;
}

static Step *decode_call(Decoder *decoder, Instruction *instruction) {
  const Op *callee = decoder_symbol(decoder, instruction->op, "callee");
  if (func_is_external(callee)) return decode_external_call(decoder, instruction, callee);
  instruction->detail = decoder_function(decoder, callee);
  return run_call;
}

Step *decode_control(Decoder *decoder, Instruction *instruction) {
  switch (instruction->op->kind) {
  case OP_CALL: return decode_call(decoder, instruction);
  case OP_FOR: return run_for;
  case OP_PARALLEL: return run_parallel;
  case OP_IF: return run_if;
  case OP_WHILE: return run_while;
  case OP_ASSERT: return decode_assert(decoder, instruction);
  default: return op_has(instruction->op, TERMINATOR) ? run_terminator : NULL;
  }
}
