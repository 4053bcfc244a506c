// Blocks, calls, and the `scf` and `cf` ops. A terminator only sets its operands aside; whoever ran the block then
// hands them on, so that loop-carried values may swap places.
#include "runtime/interpreter/control.h"
#include "runtime/interpreter/sums.h"
#include "sair/dialects/dialects.h"

#include <inttypes.h>
#include <string.h>

const Instruction *run_block(Interpreter *in, const Code *code) {
  const Op *parent = in->op;
  const Instruction *end = code->instructions + code->count;
  check_stack(in);
  if (code->sums.count) sums_enter(in, code);
  for (const Instruction *instruction = code->instructions; instruction < end; instruction++) {
    in->op = instruction->op;
    count_step(in);
    instruction->step(in, instruction);
    for (int i = 0; i < instruction->dying.count; i++) {
      Slot *slot = &in->slots[instruction->dying.items[i]];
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
  for (int i = 0; i < count; i++) register_move(in, registers[i], (Slot){0});
}

// Hands a branch's values to the block that it chose, and returns that.
static const Code *follow_branch(Interpreter *in, const Instruction *branch) {
  bool is_conditional = branch->op->kind == OP_COND_BR, is_second = is_conditional && !operand(in, branch, 0).scalar;
  const Code *target = branch->blocks[is_second];
  int first = is_second ? branch->results.count - target->arguments.count : is_conditional;
  registers_pass(in, target->arguments.items, branch->results.items + first, target->arguments.count);
  drop(in, branch->results.items, branch->results.count);
  return target;
}

typedef struct {
  Object object;
  Slot slots[];
} Frame;

static Frame *frame_create(Interpreter *in, int slot_count) {
  return object_create(in, OBJECT_PLAIN, sizeof(Frame) + slot_count * sizeof(Slot));
}

void run_function(Interpreter *in, const Function *function, const Slot *arguments, Slot *results) {
  if (++in->call_depth > MAX_CALL_DEPTH) fail(in, "calls are nested too deeply: %d are in progress", MAX_CALL_DEPTH);
  Slot *caller = in->slots;
  Frame *frame = frame_create(in, function->slot_count);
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
  Frame *passed = frame_create(in, self->operands.count + self->results.count);
  Slot *results = passed->slots + self->operands.count;
  for (int i = 0; i < self->operands.count; i++) passed->slots[i] = register_take(in, self->operands.items[i]);
  run_function(in, self->detail, passed->slots, results);
  for (int i = 0; i < self->results.count; i++) register_move(in, self->results.items[i], results[i]);
  object_release(&passed->object);
}

SteppedRange loop_range(Interpreter *in, int64_t lower, int64_t upper, int64_t step) {
  if (step <= 0) fail(in, "the step of a loop must be positive, but is %" PRId64, step);
  return range_make(lower, upper, step);
}

void run_counted_loop(Interpreter *in, const Instruction *self, SteppedRange range) {
  const Code *body = self->blocks[0];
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
  const Code *body = self->blocks[0];
  View space = {.rank = rank};
  for (int dim = 0; dim < rank; dim++) space.sizes[dim] = ranges[dim].count;
  FOR_EACH_INDEX (positions, &space) {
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
  const Code *branch = self->blocks[!condition];
  if (branch) registers_pass(in, self->results.items, run_block(in, branch)->results.items, self->results.count);
}

static void run_if(Interpreter *in, const Instruction *self) { run_branch(in, self, operand(in, self, 0).scalar); }

static void run_while(Interpreter *in, const Instruction *self) {
  const Code *before = self->blocks[0], *after = self->blocks[1];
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
  const Value *condition = op_operand(instruction->op, 0);
  if (!value_is(condition, OP_CMPI)) return run_assert;
  Register *compared = ARENA_NEW(decoder_arena(decoder), Register, 2);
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
