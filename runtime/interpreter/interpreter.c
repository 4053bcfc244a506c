// One call into the interpreter. It decodes the function and all that it may call into instructions, turns the caller's
// data into values, runs the function, and turns its results back into data.
//
// Blocks are decoded backwards, so the first use of an object that the decoder meets is its last at run time, unless a
// loop repeats it. That use may update a tensor in place:
//   %b = tensor.insert %x into %a[%i]      copies, since %a is read below
//   %c = tensor.insert %y into %a[%j]      writes into the memory of %a
#include "runtime/interpreter/interpreter.h"
#include "embedded/embedded.h"
#include "runtime/interpreter/instructions.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// Decoding

static Registers new_registers(Decoder *decoder, int count) {
  return (Registers){ARENA_NEW(decoder->arena, Register, count), count};
}

// Among several blocks, text order says nothing about time, so their objects live until the function returns.
static bool is_only_block(const Block *block) { return !block->prev && !block->next; }

static bool runs_once_per_definition(const Op *user, const Value *value) {
  while (user->block != value_block(value) && op_parent(user)->kind == OP_IF) user = op_parent(user);
  return user->block == value_block(value) && is_only_block(user->block);
}

static void decode_operand(Decoder *decoder, const Op *op, const Value *value, Register *use) {
  DecodedVariable *variable = variable_of(decoder, value);
  *use = variable->place;
  if (!use->is_object) return;
  if (variable->last_user == op) variable->last_use->is_last = false;
  if (variable->last_use) return;
  use->is_last = runs_once_per_definition(op, value);
  variable->last_use = use;
  variable->last_user = op;
  VEC_PUSH(decoder->arena, &decoder->met, variable);
}

static void release_if_unused(Decoder *decoder, const Value *value, Instruction *after) {
  const DecodedVariable *variable = variable_of(decoder, value);
  if (variable->place.is_object && !value->first_use) VEC_PUSH(decoder->arena, &after->dying, variable->place.slot);
}

// Of the objects met since `first`, those that this block defines die at `instruction`. The others are left to the op
// around the block.
static void release_last_uses(Decoder *decoder, Instruction *instruction, int first) {
  const Block *block = instruction->op->block;
  int kept = first;
  for (int i = first; i < decoder->met.count; i++) {
    DecodedVariable *variable = decoder->met.items[i];
    if (value_block(variable->value) != block)
      decoder->met.items[kept++] = variable;
    else if (is_only_block(block))
      VEC_PUSH(decoder->arena, &instruction->dying, variable->place.slot);
  }
  decoder->met.count = kept;
}

static DecodedBlock *code_of(Decoder *decoder, const Block *block) {
  if (block && !map_get(&decoder->blocks, block))
    map_put(&decoder->blocks, block, ARENA_NEW(decoder->arena, DecodedBlock, 1));
  return block ? map_get(&decoder->blocks, block) : NULL;
}

static void decode_block(Decoder *decoder, const Block *block);

// Only one branch of an `scf.if` runs, so each may have its own last use of a value.
static void decode_branches(Decoder *decoder, const Op *branch) {
  int first = decoder->met.count;
  if (if_else(branch)) decode_block(decoder, if_else(branch));
  int count = decoder->met.count - first;
  DecodedVariable *in_else = ARENA_NEW(decoder->arena, DecodedVariable, count);
  for (int i = 0; i < count; i++) {
    DecodedVariable *variable = VEC_POP(&decoder->met);
    in_else[i] = *variable;
    *variable = (DecodedVariable){.value = variable->value, .place = variable->place};
  }
  decode_block(decoder, if_then(branch));
  for (int i = 0; i < count; i++) {
    DecodedVariable *variable = variable_of(decoder, in_else[i].value);
    if (variable->last_use) continue;
    *variable = in_else[i];
    VEC_PUSH(decoder->arena, &decoder->met, variable);
  }
}

static void decode_regions(Decoder *decoder, Instruction *instruction) {
  const Op *op = instruction->op;
  const DecodedBlock **next = ARENA_NEW(decoder->arena, const DecodedBlock *, op->region_count + op->successor_count);
  instruction->blocks = next;
  for (int i = 0; i < op->region_count; i++) *next++ = code_of(decoder, op->regions[i].first);
  for (int i = 0; i < op->successor_count; i++) *next++ = code_of(decoder, op->successors[i]);
  if (op->kind == OP_IF)
    decode_branches(decoder, op);
  else
    FOR_EACH_CHILD_BLOCK (block, op) decode_block(decoder, block);
}

static void decode_results(Decoder *decoder, Instruction *instruction) {
  const Op *op = instruction->op;
  instruction->results = new_registers(decoder, op_has(op, TERMINATOR) ? op->operand_count : op->result_count);
  for (int i = 0; i < op->result_count; i++) {
    instruction->results.items[i] = decoder_register(decoder, op_result(op, i));
    release_if_unused(decoder, op_result(op, i), instruction);
  }
  for (int i = 0; op_has(op, TERMINATOR) && i < op->operand_count; i++) {
    instruction->results.items[i] = new_register(decoder, op_operand(op, i)->type);
    instruction->results.items[i].is_last = true;
  }
}

static Step *choose_step(Decoder *decoder, Instruction *instruction) {
  static Step *(*const dialects[])(Decoder *, Instruction *) = {
      decode_arithmetic, decode_sair,   decode_memref, decode_vector,  decode_linalg,
      decode_tensor,     decode_tiling, decode_affine, decode_control,
  };
  for (int i = 0; i < COUNT_OF(dialects); i++) {
    Step *step = dialects[i](decoder, instruction);
    if (step) return step;
  }
  fail(decoder->in, "the interpreter cannot run '%s'", instruction->op->name);
}

static void decode_op(Decoder *decoder, const Op *op, Instruction *instruction) {
  int first_met = decoder->met.count;
  instruction->op = op;
  instruction->is_total = map_get(&decoder->in->totals, op);
  if (decoder->in->sums_widely && (op->kind == OP_FOR || op->kind == OP_WHILE || op->kind == OP_AFFINE_FOR))
    totals_find(decoder->in, op);
  if (decoder->in->sums_widely && op->kind == OP_MAP) bins_find(decoder->in, op);
  decode_regions(decoder, instruction);
  decoder->in->op = op;
  decode_results(decoder, instruction);
  instruction->operands = new_registers(decoder, op->operand_count);
  for (int i = 0; i < op->operand_count; i++)
    decode_operand(decoder, op, op_operand(op, i), &instruction->operands.items[i]);
  release_last_uses(decoder, instruction, first_met);
  // An op inside a `sair.program` needs no step, since the program runs it.
  if (!op_has(op, IN_PROGRAM)) instruction->step = choose_step(decoder, instruction);
}

static void decode_block(Decoder *decoder, const Block *block) {
  check_stack(decoder->in);
  DecodedBlock *code = code_of(decoder, block);
  FOR_EACH_OP (op, block) code->count++;
  code->instructions = ARENA_NEW(decoder->arena, Instruction, code->count);
  int index = code->count;
  FOR_EACH_OP_REVERSED (op, block) decode_op(decoder, op, &code->instructions[--index]);
  code->arguments = new_registers(decoder, block->arguments.count);
  for (int i = 0; i < block->arguments.count; i++) {
    code->arguments.items[i] = decoder_register(decoder, block_argument(block, i));
    if (code->count) release_if_unused(decoder, block_argument(block, i), &code->instructions[0]);
  }
  if (decoder->in->sums_widely) sums_find(decoder->in, block, code);
  VEC_EACH (sum, code->sums) sum->held = new_register(decoder, sum->type);
}

// Decodes `func` and all that it may call. Fails if any of that cannot run.
static const DecodedFunction *decode_program(Interpreter *in, const Op *func) {
  Arena *arena = in->context->arena;
  Decoder decoder = {.in = in, .arena = arena, .symbols = module_symbols(arena, op_parent(func))};
  in->totals = decoder.functions = decoder.variables = decoder.blocks = decoder.counter_ends = (Map){.arena = arena};
  const DecodedFunction *entry = decoder_function(&decoder, func);
  while (decoder.pending.count) {
    DecodedFunction *function = decoder.function = VEC_POP(&decoder.pending);
    decoder.met.count = 0;
    FOR_EACH_CHILD_BLOCK (block, function->op) decode_block(&decoder, block);
    function->entry = code_of(&decoder, op_body(function->op));
  }
  return entry;
}

// Calling

static RuntimeValue value_of_argument(Interpreter *in, const Type *type, const Datum *datum) {
  if (!type_is_shaped(type)) return (RuntimeValue){datum->scalar};
  StridedView view = {
      .element = type->element, .rank = datum->rank, .offset = type->offset == DYNAMIC ? 0 : type->offset};
  memcpy(view.sizes, datum->sizes, sizeof view.sizes);
  memcpy(view.strides, datum->strides, sizeof view.strides);
  char *base = view.offset ? datum->data - view.offset * type_bytes(type->element) : datum->data;
  OffsetRange reach = view_reach(in, &view);
  view.buffer = buffer_borrow(in, ORIGIN_ARGUMENT, type->element, base);
  view.buffer->first = reach.first;
  view.buffer->end = reach.end;
  return (RuntimeValue){.array = type->kind == TYPE_MEMREF ? array_adopt(in, &view) : array_duplicate(in, &view)};
}

// An array that is not the caller's own is copied, with its strides, into memory that outlives the call.
static void return_view(Interpreter *in, const StridedView *view, Datum *datum) {
  view_check(in, view);
  datum->rank = view->rank;
  memcpy(datum->sizes, view->sizes, sizeof view->sizes);
  memcpy(datum->strides, view->strides, sizeof view->strides);
  int64_t element_bytes = view->buffer->element_bytes;
  if (view->buffer->origin == ORIGIN_ARGUMENT) {
    datum->data = view->buffer->bytes + (view_count(view) ? view->offset * element_bytes : 0);
    return;
  }
  OffsetRange reach = view_reach(in, view);
  int64_t bytes = (reach.end - reach.first) * element_bytes;
  datum->data = datum->allocated = malloc(max_int(bytes, 1));
  if (!datum->allocated) fail(in, "out of memory");
  if (!bytes) return;
  memcpy(datum->allocated, view->buffer->bytes + reach.first * element_bytes, bytes);
  datum->data += (view->offset - reach.first) * element_bytes;
}

static void call_function(Interpreter *in, const Op *func, const Datum *arguments, Datum *results) {
  if (func_is_external(func)) fail(in, "'@%s' has no body", symbol_name(func));
  const DecodedFunction *function = decode_program(in, func);
  const Type *type = func_type(func);
  RuntimeValue *inputs = ARENA_NEW(in->context->arena, RuntimeValue, type->input_count);
  RuntimeValue *outputs = ARENA_NEW(in->context->arena, RuntimeValue, type->result_count);
  in->op = func;
  for (int i = 0; i < type->input_count; i++) inputs[i] = value_of_argument(in, type->inputs[i], &arguments[i]);
  run_function(in, function, inputs, outputs);
  for (int i = 0; i < type->result_count; i++) {
    if (type_is_shaped(type->results[i]))
      return_view(in, array_view(in, outputs[i].array), &results[i]);
    else
      results[i].scalar = outputs[i].scalar;
  }
}

// This is a function of its own, so that nothing which the call changes is local to the one that a fault jumps back to.
__attribute__((noinline)) static bool try_call(Interpreter *in, Arena *arena, const Op *func, const Datum *arguments,
                                               Datum *results) {
  if (setjmp(in->escape)) return false;
  arena_set_escape(arena, &in->escape);
  in->context = context_create(arena);
  call_function(in, func, arguments, results);
  return true;
}

static bool run_call(const Op *function, bool sums_widely, const Datum *arguments, Datum *results, Fault *fault) {
  int result_count = func_type(function)->result_count;
  for (int i = 0; i < result_count; i++) results[i] = (Datum){0};
  // An arena that runs out jumps without writing a message.
  *fault = (Fault){.message = "out of memory"};
  Arena *arena = arena_create();
  Interpreter in = {.globals.arena = arena, .op = function, .stack_limit = stack_limit(0), .fault = fault};
  in.sums_widely = sums_widely;
  bool succeeded = arena && try_call(&in, arena, function, arguments, results);
  fault->loc = in.op->loc;
  for (int i = 0; !succeeded && i < result_count; i++) {
    free(results[i].allocated);
    results[i] = (Datum){0};
  }
  objects_destroy(&in);
  arena_destroy(arena);
  return succeeded;
}

bool interpret(const Op *function, const Datum *arguments, Datum *results, Fault *fault) {
  return run_call(function, false, arguments, results, fault);
}

bool interpret_widely(const Op *function, const Datum *arguments, Datum *results, Fault *fault) {
  return run_call(function, true, arguments, results, fault);
}
