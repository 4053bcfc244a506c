// Turns functions into instructions. Blocks are decoded backwards, so the first use of an object that the decoder
// meets is its last at run time, unless a loop repeats it.
#include "runtime/interpreter/code.h"

#include "runtime/interpreter/sums.h"
#include "sair/dialects/dialects.h"

typedef struct {
  const Value *value;
  Register place;
  Register *last_use; // Null until a later use has been met.
  const Op *last_user;
} Variable;

typedef VEC(Variable *) Variables;

struct Decoder {
  Interpreter *in;
  Arena *arena;
  Map symbols, functions, variables, blocks, counter_ends;
  VEC(Function *) pending;
  Function *function;
  Variables met; // Objects in the order in which their last uses were met.
};

Interpreter *decoder_interpreter(const Decoder *decoder) { return decoder->in; }

Arena *decoder_arena(const Decoder *decoder) { return decoder->arena; }

const Op *decoder_symbol(const Decoder *decoder, const Op *op, const char *attribute) {
  return map_get(&decoder->symbols, op_attr(op, attribute)->string);
}

const Function *decoder_function(Decoder *decoder, const Op *func) {
  Function *function = map_get(&decoder->functions, func);
  if (function) return function;
  function = ARENA_NEW(decoder->arena, Function, 1);
  function->op = func;
  map_put(&decoder->functions, func, function);
  VEC_PUSH(decoder->arena, &decoder->pending, function);
  return function;
}

static Register new_register(Decoder *decoder, const Type *type) {
  Register place = {.slot = decoder->function->slot_count++, .is_object = type_is_object(type)};
  if (place.is_object) VEC_PUSH(decoder->arena, &decoder->function->object_slots, place.slot);
  return place;
}

static Variable *variable_of(Decoder *decoder, const Value *value) {
  Variable *variable = map_get(&decoder->variables, value);
  if (variable) return variable;
  variable = ARENA_NEW(decoder->arena, Variable, 1);
  *variable = (Variable){.value = value, .place = new_register(decoder, value->type)};
  map_put(&decoder->variables, value, variable);
  return variable;
}

Register decoder_register(Decoder *decoder, const Value *value) { return variable_of(decoder, value)->place; }

int decoder_counters(Decoder *decoder, const Op *linalg) {
  if (!map_get_int(&decoder->counter_ends, linalg))
    map_put_int(&decoder->counter_ends, linalg, decoder->function->slot_count += MAX_RANK);
  return (int)map_get_int(&decoder->counter_ends, linalg) - MAX_RANK;
}

static Registers new_registers(Decoder *decoder, int count) {
  return (Registers){ARENA_NEW(decoder->arena, Register, count), count};
}

// Among several blocks, text order says nothing about time. Their objects live until the function returns.
static bool is_only_block(const Block *block) { return !block->prev && !block->next; }

static bool runs_once_per_definition(const Op *user, const Value *value) {
  while (user->block != value_block(value) && op_parent(user)->kind == OP_IF) user = op_parent(user);
  return user->block == value_block(value) && is_only_block(user->block);
}

static void decode_operand(Decoder *decoder, const Op *op, const Value *value, Register *use) {
  Variable *variable = variable_of(decoder, value);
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
  const Variable *variable = variable_of(decoder, value);
  if (variable->place.is_object && !value->first_use) VEC_PUSH(decoder->arena, &after->dying, variable->place.slot);
}

// Of the objects met since `first`, those of this block end here. The others stay for the op around the block.
static void release_last_uses(Decoder *decoder, Instruction *instruction, int first) {
  const Block *block = instruction->op->block;
  int kept = first;
  for (int i = first; i < decoder->met.count; i++) {
    Variable *variable = decoder->met.items[i];
    if (value_block(variable->value) != block)
      decoder->met.items[kept++] = variable;
    else if (is_only_block(block))
      VEC_PUSH(decoder->arena, &instruction->dying, variable->place.slot);
  }
  decoder->met.count = kept;
}

static Code *code_of(Decoder *decoder, const Block *block) {
  if (block && !map_get(&decoder->blocks, block)) map_put(&decoder->blocks, block, ARENA_NEW(decoder->arena, Code, 1));
  return block ? map_get(&decoder->blocks, block) : NULL;
}

static void decode_block(Decoder *decoder, const Block *block);

// Only one branch of an `scf.if` runs, so each may have its own last use of a value.
static void decode_branches(Decoder *decoder, const Op *branch) {
  int first = decoder->met.count;
  if (if_else(branch)) decode_block(decoder, if_else(branch));
  int count = decoder->met.count - first;
  Variable *in_else = ARENA_NEW(decoder->arena, Variable, count);
  for (int i = 0; i < count; i++) {
    Variable *variable = VEC_POP(&decoder->met);
    in_else[i] = *variable;
    *variable = (Variable){.value = variable->value, .place = variable->place};
  }
  decode_block(decoder, if_then(branch));
  for (int i = 0; i < count; i++) {
    Variable *variable = variable_of(decoder, in_else[i].value);
    if (variable->last_use) continue;
    *variable = in_else[i];
    VEC_PUSH(decoder->arena, &decoder->met, variable);
  }
}

static void decode_regions(Decoder *decoder, Instruction *instruction) {
  const Op *op = instruction->op;
  const Code **next = ARENA_NEW(decoder->arena, const Code *, op->region_count + op->successor_count);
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
  // The program around a Sair op runs it.
  if (!op_has(op, IN_PROGRAM)) instruction->step = choose_step(decoder, instruction);
}

static void decode_block(Decoder *decoder, const Block *block) {
  check_stack(decoder->in);
  Code *code = code_of(decoder, block);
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

const Function *decode_program(Interpreter *in, const Op *func) {
  Arena *arena = in->context->arena;
  Decoder decoder = {.in = in, .arena = arena, .symbols = module_symbols(arena, op_parent(func))};
  in->totals = decoder.functions = decoder.variables = decoder.blocks = decoder.counter_ends = (Map){.arena = arena};
  const Function *entry = decoder_function(&decoder, func);
  while (decoder.pending.count) {
    Function *function = decoder.function = VEC_POP(&decoder.pending);
    decoder.met.count = 0;
    FOR_EACH_CHILD_BLOCK (block, function->op) decode_block(&decoder, block);
    function->entry = code_of(&decoder, op_body(function->op));
  }
  return entry;
}
