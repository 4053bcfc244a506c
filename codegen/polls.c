// Lets a call be cancelled. A thread has *fuel*, counted in instructions, which loops and calls burn. When it runs out,
// the thread polls for a request to stop. Only the JIT's code polls, since nothing can cancel an object's call.
//
// A loop that is known to be brief burns nothing: the code around it pays. A long loop with a short body is cut into
// strips, so that the body stays as it is, and the code around it pays for the first strip:
//   for i in 0..n { … }   →   for each strip { for i in strip { … }; if another follows, burn one strip's worth }
#include "codegen/instructions.h"
#include "sair/analysis/analysis.h"

// These count instructions. An external function may take any time, but must not be slowed much if it is quick.
enum { SHORT_BODY_COST = 256, STRIP_COST = 1 << 15, EXTERNAL_COST = 1 << 18, BRIEF_COST = 1 << 22 };

// Costs

int64_t op_instructions(const Translator *t, const Op *op) {
  enum { OPAQUE_INSTRUCTIONS = 1000 };
  if (op->kind == OP_CALL || op->kind == OP_MEMREF_COPY) return OPAQUE_INSTRUCTIONS;
  if (op->kind == OP_CONSTANT || !(op->result_count || op->operand_count)) return 0;
  const Type *type = op->result_count ? op_result(op, 0)->type : op_operand(op, op->operand_count - 1)->type;
  if (op->kind == OP_STORE || op->kind == OP_VECTOR_STORE) type = store_value(op)->type;
  if (type->kind == TYPE_INDEX) return 0; // Mostly folded into addresses.
  int64_t lanes = type->kind == TYPE_VECTOR ? type_element_count(type) : 1;
  if (calls_library(op->kind)) return lanes * costs.library_call.instructions;
  if (op->kind == OP_VECTOR_GATHER || op->kind == OP_VECTOR_SCATTER) return lanes;
  int64_t registers = max_int(1, lanes * type_element(type)->bits / t->machine->vector_bits);
  // A wide access is bound by the caches.
  if (op_has(op, READS | WRITES) && lanes > 1) return registers * t->machine->vector_bits / 128;
  return registers * max_int(op_cost(op).instructions, 1);
}

typedef struct {
  int64_t cost; // At most this many instructions run in it without burning fuel themselves.
  bool burns;   // Something inside it burns fuel.
} FuelCost;

static FuelCost cost_of(Translator *t, const Op *op);

// The cost of one pass through all blocks of `op`.
static FuelCost cost_inside(Translator *t, const Op *op) {
  const FuelCost *known = map_get(&t->fuel_costs, op);
  if (known) return *known;
  FuelCost sum = {1, false};
  FOR_EACH_CHILD_BLOCK (block, op) {
    FOR_EACH_OP (inner, block) {
      FuelCost part = cost_of(t, inner);
      sum = (FuelCost){min_int(sum.cost + part.cost, FULL_FUEL), sum.burns || part.burns || inner->successor_count};
    }
  }
  map_put(&t->fuel_costs, op, ARENA_COPY(t->arena, FuelCost, &sum, 1));
  return sum;
}

// An upper bound on the iterations, which saturates just above what a brief loop could have.
static int64_t most_trips(Value *lower, Value *upper, const Value *step) {
  Linear from = linear_whole(lower), to = linear_whole(upper), distance;
  int64_t most = linear_difference(&to, &from, 0, &distance) ? linear_max(&distance) : INT64_MAX;
  Scalar stride;
  if (!value_constant(step, &stride) || stride < 1) stride = 1;
  return min_int(ceil_div(max_int(most, 0), stride), BRIEF_COST + 1);
}

static int64_t most_iterations(const Op *loop) {
  if (loop->kind == OP_FOR) return most_trips(for_lower(loop), for_upper(loop), for_step(loop));
  int64_t product = 1;
  for (int dim = 0; dim < parallel_rank(loop); dim++) {
    product *= most_trips(parallel_lower(loop, dim), parallel_upper(loop, dim), parallel_step(loop, dim));
    product = min_int(product, BRIEF_COST + 1);
  }
  return product;
}

// The cost of the whole loop, if that is brief enough for the code around it to pay; otherwise 0.
static int64_t brief_cost(Translator *t, const Op *loop) {
  int64_t whole = (most_iterations(loop) + 1) * cost_inside(t, loop).cost;
  return whole <= BRIEF_COST ? whole : 0;
}

static bool is_cut_into_strips(Translator *t, const Op *loop) {
  FuelCost body = cost_inside(t, loop);
  return t->is_for_jit && !body.burns && body.cost < SHORT_BODY_COST && !brief_cost(t, loop);
}

static FuelCost cost_of_loop(Translator *t, const Op *loop) {
  int64_t cost = brief_cost(t, loop);
  if (cost) return (FuelCost){cost, cost_inside(t, loop).burns};
  return (FuelCost){is_cut_into_strips(t, loop) ? STRIP_COST : 1, true};
}

static FuelCost cost_of(Translator *t, const Op *op) {
  if (op->kind == OP_FOR || op->kind == OP_PARALLEL) return cost_of_loop(t, op);
  if (op->kind == OP_WHILE || op->kind == OP_MEMREF_COPY) return (FuelCost){1, true};
  if (op->region_count) return cost_inside(t, op);
  const Op *callee = op->kind == OP_CALL ? referenced_by(&t->symbols, op) : NULL;
  if (op->kind == OP_VECTOR_PRINT || (callee && func_is_external(callee) && !is_part(t, callee)))
    return (FuelCost){EXTERNAL_COST, false};
  if (callee) return is_small(t, callee) ? cost_inside(t, callee) : (FuelCost){1, true};
  return (FuelCost){op->kind == OP_CONSTANT ? 0 : max_int(op_instructions(t, op), 1), false};
}

// Burning fuel

bool burns_fuel(Translator *t, const Op *op) { return t->is_for_jit && cost_of(t, op).burns; }

// The function preserves the general registers, so that a loop need not keep its values out of the way of a rare call.
static Ir poll_function(Translator *t) {
  if (t->poll) return t->poll;
  LLVMBasicBlockRef here = ir_here(t);
  t->poll = ir_internal_function(t, "sair.poll", LLVMFunctionType(t->i64, &t->ptr, 1, false));
  LLVMSetFunctionCallConv(t->poll, LLVMPreserveMostCallConv);
  ir_mark_function(t, t->poll, "noinline");
  ir_mark_function(t, t->poll, "nounwind");
  ir_enter(t, LLVMAppendBasicBlockInContext(t->llvm, t->poll, "entry"));
  LLVMBuildRet(t->builder, CALL_SUPPORT(t, "sair.call_poll", LLVMGetParam(t->poll, 0)));
  ir_enter(t, here);
  return t->poll;
}

static void burn(Translator *t, Ir cost) {
  Ir left = ir_binary(t, LLVMSub, ir_load(t, t->i64, fuel_slot(t)), cost);
  LLVMBuildStore(t->builder, left, fuel_slot(t));
  LLVMBasicBlockRef after = ir_block(t, "fuelled"), empty = ir_block(t, "poll");
  ir_set_odds(t, LLVMBuildCondBr(t->builder, ir_compare_int(t, LLVMIntSGE, left, 0), after, empty), 1 << 20);
  ir_enter(t, empty);
  Ir fuel = ir_call(t, poll_function(t), IR_LIST(t->frame->thread));
  LLVMSetInstructionCallConv(fuel, LLVMPreserveMostCallConv);
  LLVMBuildStore(t->builder, fuel, fuel_slot(t));
  unwind_if(t, ir_compare_int(t, LLVMIntEQ, fuel, 0));
  ir_if_end(t, after);
}

void burn_for_pass(Translator *t, const Op *op) {
  if (t->is_for_jit) burn(t, ir_index(t, cost_inside(t, op).cost));
}

void burn_for_elements(Translator *t, const Value *memref) {
  if (!t->is_for_jit) return;
  Ir count = ir_index(t, 1);
  for (int dim = 0; dim < stored_rank(memref->type); dim++)
    count = ir_mul(t, count, value_memref(t, memref)->sizes[dim]);
  burn(t, count);
}

// Loops

void burn_for_iteration(Translator *t, const Op *loop) {
  if (t->is_for_jit && !brief_cost(t, loop) && !is_cut_into_strips(t, loop)) burn_for_pass(t, loop);
}

void burn_for_strip(Translator *t, const Op *loop) {
  if (is_cut_into_strips(t, loop)) burn(t, ir_index(t, STRIP_COST));
}

static Ir strip_end(Translator *t, const PollStrips *strips, Ir start) {
  return IR_INTRINSIC(t, "llvm.smin", IR_INTRINSIC(t, "llvm.sadd.sat", start, strips->length), strips->upper);
}

PollStrips strips_begin(Translator *t, const Op *loop, Ir lower, Ir upper, Ir step, Ir *carried, int carried_count) {
  PollStrips strips = {.loop = loop, .start = lower, .stop = upper, .upper = upper};
  if (!is_cut_into_strips(t, loop)) return strips;
  Ir longer = ir_mul(t, step, ir_index(t, STRIP_COST / cost_inside(t, loop).cost));
  strips.length = ir_select(t, ir_compare_int(t, LLVMIntSLE, step, INT64_MAX / STRIP_COST), longer, step);
  strips.header = ir_block(t, "strip");
  strips.start = ir_phi(t, strips.header, t->i64);
  strips.stop = ir_phi(t, strips.header, t->i64);
  ir_incoming(t, strips.start, lower);
  ir_incoming(t, strips.stop, strip_end(t, &strips, lower));
  for (int i = 0; i < carried_count; i++) {
    Ir phi = ir_phi(t, strips.header, LLVMTypeOf(carried[i]));
    ir_incoming(t, phi, carried[i]);
    carried[i] = phi;
  }
  ir_if_end(t, strips.header);
  return strips;
}

void strips_end(Translator *t, const PollStrips *strips, const Ir *carried, const Ir *results, int carried_count) {
  if (!strips->header) return;
  LLVMBasicBlockRef after = ir_block(t, "stripped"), again = ir_block(t, "again");
  Ir is_last = ir_compare(t, LLVMIntSGE, strips->stop, strips->upper);
  ir_set_odds(t, LLVMBuildCondBr(t->builder, is_last, after, again), 1 << 10);
  ir_enter(t, again);
  burn_for_strip(t, strips->loop);
  ir_incoming(t, strips->start, strips->stop);
  ir_incoming(t, strips->stop, strip_end(t, strips, strips->stop));
  for (int i = 0; i < carried_count; i++) ir_incoming(t, carried[i], results[i]);
  LLVMBuildBr(t->builder, strips->header);
  ir_enter(t, after);
}
