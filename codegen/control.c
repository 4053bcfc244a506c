// Loops and branches, and the dispatch of every other op to the file that translates it. Structured control flow
// becomes basic blocks, and the values that it carries become phis:
//   scf.for %i = %a to %b iter_args(%s = %z)      →      loop:  %i = phi [%a, before], [%next, loop]
//                                                               %s = phi [%z, before], [%yielded, loop]
#include "codegen/instructions.h"

#include <assert.h>

static Ir *make_phis(Translator *t, LLVMBasicBlockRef block, Value *const *values, int count) {
  Ir *phis = ARENA_NEW(t->arena, Ir, count);
  for (int i = 0; i < count; i++) phis[i] = ir_phi(t, block, llvm_type(t, values[i]->type));
  return phis;
}

static Ir *argument_phis(Translator *t, LLVMBasicBlockRef target, const Block *block) {
  return make_phis(t, target, block->arguments.items, block->arguments.count);
}

static Ir *result_phis(Translator *t, LLVMBasicBlockRef target, const Op *op) {
  Value **results = ARENA_NEW(t->arena, Value *, op->result_count);
  for (int i = 0; i < op->result_count; i++) results[i] = op_result(op, i);
  return make_phis(t, target, results, op->result_count);
}

static void bind_arguments(Translator *t, const Block *block, int first, const Ir *irs) {
  for (int i = first; i < block->arguments.count; i++) bind_ir(t, block_argument(block, i), irs[i - first]);
}

static void bind_results(Translator *t, const Op *op, const Ir *irs) {
  for (int i = 0; i < op->result_count; i++) bind_ir(t, op_result(op, i), irs[i]);
}

// Ends the current block with a jump that passes some operands of `op`.
static void jump(Translator *t, LLVMBasicBlockRef target, const Ir *phis, const Op *op, int first, int count) {
  for (int i = 0; i < count; i++) ir_incoming(t, phis[i], operand_ir(t, op, first + i));
  LLVMBuildBr(t->builder, target);
}

static void translate_loop_body(Translator *t, const Op *op, const IrLoop *loop) {
  const Op *outer = t->frame->loop;
  Ir outer_entry = t->frame->loop_entry;
  t->frame->loop = op;
  t->frame->loop_entry = LLVMGetBasicBlockTerminator(loop->before);
  translate_block(t, op_body(op));
  t->frame->loop = outer;
  t->frame->loop_entry = outer_entry;
}

// A narrow index is counted in 64 bits, where its last step cannot wrap.
static void translate_for(Translator *t, const Op *op) {
  int count = op->result_count;
  Ir *bounds = operand_irs(t, op, 0, 3), *inits = operand_irs(t, op, 3, count);
  for (int i = 0; i < 3; i++) bounds[i] = ir_resize(t, bounds[i], t->i64, true);
  check_step(t, bounds[2]);

  PollStrips strips = strips_begin(t, op, bounds[0], bounds[1], bounds[2], inits, count);
  IrLoop loop = ir_loop_begin(t, strips.start, strips.stop);
  Ir *carried = result_phis(t, loop.body, op), *results = result_phis(t, loop.after, op);
  bind_ir(t, for_index(op), ir_resize(t, loop.index, llvm_type(t, for_index(op)->type), true));
  bind_arguments(t, op_body(op), 1, carried);
  burn_for_iteration(t, op);
  translate_loop_body(t, op, &loop);
  Ir *yielded = operand_irs(t, for_yield(op), 0, count);
  ir_loop_end(t, &loop, bounds[2]);

  for (int i = 0; i < count; i++) {
    Ir values[] = {inits[i], yielded[i]};
    LLVMBasicBlockRef edges[] = {loop.before, loop.last};
    LLVMAddIncoming(carried[i], values, edges, 2);
    LLVMAddIncoming(results[i], values, edges, 2);
  }
  strips_end(t, &strips, inits, results, count);
  bind_results(t, op, results);
}

// Whether the condition asks if a tile is full: `min(n - i, 16) == 16`. Most tiles are, but LLVM takes any equality for
// unlikely, and would give the best registers and the straight path to the partial tile.
static bool tests_for_full_tile(const Value *condition) {
  while (value_is(condition, OP_ANDI)) condition = op_rhs(condition->op);
  return value_is(condition, OP_CMPI) && compare_predicate(condition->op) == CMPI_EQ &&
         value_is(op_lhs(condition->op), OP_MINSI) && value_is(op_rhs(condition->op), OP_CONSTANT);
}

static void translate_if(Translator *t, const Op *op) {
  LLVMBasicBlockRef after = ir_block(t, "end"), otherwise = ir_block(t, "else"), then = ir_block(t, "then");
  Ir *results = result_phis(t, after, op);
  Ir branch = LLVMBuildCondBr(t->builder, value_ir(t, if_condition(op)), then, otherwise);
  if (tests_for_full_tile(if_condition(op))) ir_set_odds(t, branch, 7);
  if (op_attr(op, MARK_RARE)) ir_set_odds(t, branch, 0);
  for (int side = 0; side < 2; side++) {
    const Block *block = op->regions[side].first;
    ir_enter(t, side ? otherwise : then);
    if (block) translate_block(t, block);
    jump(t, after, results, block ? block->last : op, 0, op->result_count);
  }
  ir_enter(t, after);
  bind_results(t, op, results);
}

static void translate_while(Translator *t, const Op *op) {
  const Block *test = op->regions[0].first, *body = op->regions[1].first;
  LLVMBasicBlockRef after = ir_block(t, "done"), repeat = ir_block(t, "do"), header = ir_block(t, "while");
  Ir *carried = argument_phis(t, header, test);
  jump(t, header, carried, op, 0, op->operand_count);

  ir_enter(t, header);
  bind_arguments(t, test, 0, carried);
  translate_block(t, test);
  Ir *passed = operand_irs(t, test->last, 1, op->result_count);
  LLVMBuildCondBr(t->builder, value_ir(t, while_condition(op)), repeat, after);

  ir_enter(t, repeat);
  bind_arguments(t, body, 0, passed);
  burn_for_pass(t, op);
  translate_block(t, body);
  jump(t, header, carried, body->last, 0, op->operand_count);

  ir_enter(t, after);
  bind_results(t, op, passed);
}

static void translate_assert(Translator *t, const Op *op) {
  const Value *condition = assert_condition(op);
  Ir compared[2];
  int count = value_is(condition, OP_CMPI) ? 2 : 0;
  for (int i = 0; i < count; i++) compared[i] = ir_resize(t, operand_ir(t, condition->op, i), t->i64, true);
  fault_unless(t, value_ir(t, condition), assert_message(op), compared, count);
}

// The dispatch

// For a profile, compiled code says where it is: one store as it enters a loop, and one as it leaves. These probes are
// added after all our passes, so they change no decision.
static void store_probe(Translator *t, const Map *numbers, const Op *op) {
  int64_t number = map_get_int(numbers, op);
  if (!number) return;
  Ir cells = LLVMConstIntToPtr(ir_index(t, (intptr_t)t->probes->cells), t->ptr);
  Ir thread = ir_resize(t, ir_load(t, t->i32, THREAD_FIELD(t, number)), t->i64, false);
  Ir cell = ir_element_at(t, t->i8, cells, ir_mul(t, thread, ir_index(t, CACHE_LINE_BYTES)));
  LLVMSetVolatile(LLVMBuildStore(t->builder, ir_i32(t, number), cell), true);
}

void translate_op(Translator *t, const Op *op) {
  t->op = op;
  arena_step(t->arena);
  if (t->probes) store_probe(t, &t->probes->before, op);
  switch (op->kind) {
  case OP_CONSTANT: bind_result(t, op, llvm_constant(t, op_attr(op, "value"))); break;
  case OP_CALL: translate_call(t, op); break;
  case OP_FOR: translate_for(t, op); break;
  case OP_IF: translate_if(t, op); break;
  case OP_WHILE: translate_while(t, op); break;
  case OP_PARALLEL: translate_parallel(t, op); break;
  case OP_ASSERT: translate_assert(t, op); break;
  case OP_ALLOC:
  case OP_ALLOCA: translate_allocation(t, op); break;
  case OP_DEALLOC: translate_dealloc(t, op); break;
  case OP_LOAD:
  case OP_VECTOR_LOAD: translate_load(t, op); break;
  case OP_STORE:
  case OP_VECTOR_STORE: translate_store(t, op); break;
  case OP_VECTOR_MASKEDLOAD:
  case OP_VECTOR_MASKEDSTORE:
  case OP_VECTOR_GATHER:
  case OP_VECTOR_SCATTER: translate_masked_access(t, op); break;
  case OP_VECTOR_TRANSFER_READ:
  case OP_VECTOR_TRANSFER_WRITE: translate_transfer(t, op); break;
  case OP_PREFETCH: translate_prefetch(t, op); break;
  case OP_MEMREF_COPY:
    burn_for_elements(t, op_source(op));
    translate_copy(t, op);
    break;
  case OP_DIM: translate_dim(t, op); break;
  case OP_RANK: bind_result(t, op, value_memref(t, op_source(op))->rank); break;
  case OP_MEMREF_CAST: translate_memref_cast(t, op); break;
  case OP_SUBVIEW: translate_subview(t, op); break;
  case OP_REINTERPRET_CAST: translate_reinterpret_cast(t, op); break;
  case OP_BYTE_VIEW: translate_byte_view(t, op); break;
  case OP_EXPAND_SHAPE: translate_expand_shape(t, op); break;
  case OP_COLLAPSE_SHAPE: translate_collapse_shape(t, op); break;
  case OP_EXTRACT_STRIDED_METADATA: translate_strided_metadata(t, op); break;
  case OP_EXTRACT_POINTER:
    bind_result(t, op, ir_cast(t, LLVMPtrToInt, value_memref(t, op_source(op))->aligned, t->i64));
    break;
  case OP_GET_GLOBAL: translate_get_global(t, op); break;
  case OP_VECTOR_PRINT: translate_print(t, op); break;
  default: bind_result(t, op, op_has(op, ELEMENTWISE) ? translate_elementwise(t, op) : translate_vector_op(t, op));
  }
  if (t->probes) store_probe(t, &t->probes->after, op);
}

// Unstructured branches

// The blocks of a function are translated as jumps reach them, so each comes after those that dominate it.
typedef struct {
  const Block *block;
  LLVMBasicBlockRef target;
  Ir *phis;
  bool is_begun;
} JumpTarget;

typedef struct {
  Map by_block;
  VEC(JumpTarget *) queue;
} JumpTargets;

// Returns the number of operands that the jump took.
static int branch_to(Translator *t, JumpTargets *found, const Op *branch, int successor, int first_operand) {
  const Block *block = branch->successors[successor];
  JumpTarget *destination = map_get(&found->by_block, block);
  if (!destination) {
    destination = ARENA_NEW(t->arena, JumpTarget, 1);
    *destination = (JumpTarget){.block = block, .target = ir_block(t, "block")};
    destination->phis = argument_phis(t, destination->target, block);
    map_put(&found->by_block, block, destination);
    VEC_PUSH(t->arena, &found->queue, destination);
  }
  if (destination->is_begun) burn_for_pass(t, op_parent(branch)); // Every cycle has such a jump.
  jump(t, destination->target, destination->phis, branch, first_operand, block->arguments.count);
  return block->arguments.count;
}

static void translate_with_terminator(Translator *t, JumpTargets *found, const Block *block) {
  translate_block(t, block);
  const Op *last = block->last;
  if (last->kind == OP_RETURN) {
    translate_return(t, last);
  } else if (last->kind == OP_BR) {
    branch_to(t, found, last, 0, 0);
  } else {
    assert(last->kind == OP_COND_BR);
    LLVMBasicBlockRef otherwise = ir_if_begin(t, value_ir(t, branch_condition(last)));
    int taken = branch_to(t, found, last, 0, 1);
    ir_enter(t, otherwise);
    branch_to(t, found, last, 1, 1 + taken);
  }
}

void translate_region(Translator *t, const Region *region) {
  JumpTargets found = {.by_block = {.arena = t->arena}};
  translate_with_terminator(t, &found, region->first);
  for (int i = 0; i < found.queue.count; i++) {
    JumpTarget *next = found.queue.items[i];
    next->is_begun = true;
    ir_enter(t, next->target);
    bind_arguments(t, next->block, 0, next->phis);
    translate_with_terminator(t, &found, next->block);
  }
}
