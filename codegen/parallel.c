// `scf.parallel`. Its iterations are numbered in row-major order, and threads claim ranges of the numbers. The body is
// compiled once, as a function that the pool calls on each thread.
//
// Waking threads does not pay for a small loop, so code just before the loop estimates how many instructions it will
// run. The bounds of inner loops are evaluated for the middle iteration of the loops around them, which is exact for
// boxes and triangles:
//   scf.parallel (%i) = 0 to %n { scf.for %j = 0 to %i { three ops } }   →   n × (n / 2) × 3
#include "codegen/instructions.h"
#include "sair/analysis/analysis.h"

// Estimating the work

enum { UNKNOWN_TRIPS = 64 }; // Assumed for a loop whose bounds cannot be evaluated early.

static Ir estimate_work(Translator *t, const Op *op);

static Ir amount(Translator *t, int64_t count) { return LLVMConstReal(t->f32, (double)count); }

// The loop's body is translated only afterwards, so a value that has no binding yet is unknown.
static bool is_known(const Translator *t, const Value *value) {
  return t->bindings[value->id].ir || t->bindings[value->id].memref;
}

// Index arithmetic is safe to run early: even its division never traps.
static bool can_evaluate(const Translator *t, const Op *op) {
  if (op->kind != OP_CONSTANT && op->kind != OP_DIM && !op_has(op, ELEMENTWISE)) return false;
  if (op->kind == OP_DIM && !value_is(dim_index(op), OP_CONSTANT)) return false;
  for (int i = 0; i < op->operand_count; i++)
    if (!is_known(t, op_operand(op, i))) return false;
  return type_is_integer(op_result(op, 0)->type);
}

// The number of iterations. Also binds `index` to the middle one, if the bounds and the step are known.
static Ir trips(Translator *t, const Value *index, Value *const bounds[3]) {
  Ir known[3];
  for (int i = 0; i < 3; i++) {
    if (!is_known(t, bounds[i])) return amount(t, UNKNOWN_TRIPS);
    known[i] = ir_resize(t, value_ir(t, bounds[i]), t->i64, true);
  }
  Ir step = LLVMIsConstant(known[2]) && !LLVMIsNull(known[2]) ? known[2]
                                                              : IR_INTRINSIC(t, "llvm.smax", known[2], ir_index(t, 1));
  Ir count = ir_trip_count(t, known[0], known[1], step);
  // Of two middle iterations, take the earlier: the later may be a short last tile.
  Ir middle = ir_binary_int(t, LLVMAShr, ir_binary_int(t, LLVMSub, count, 1), 1);
  bind_ir(t, index, ir_resize(t, ir_add(t, known[0], ir_mul(t, middle, step)), llvm_type(t, index->type), true));
  return ir_cast(t, LLVMSIToFP, count, t->f32);
}

static Ir block_work(Translator *t, const Block *block) {
  if (!block) return amount(t, 0);
  const Op *last_nested = block->last;
  while (last_nested && !last_nested->region_count) last_nested = last_nested->prev;

  int64_t flat = 1;
  Ir nested = NULL;
  FOR_EACH_OP (op, block) {
    if (last_nested && op->id < last_nested->id && can_evaluate(t, op)) t->translate_op(t, op);
    if (!op->region_count) {
      flat += op_has(op, TERMINATOR) ? 0 : op_instructions(t, op);
      continue;
    }
    Ir work = estimate_work(t, op);
    nested = nested ? ir_binary(t, LLVMFAdd, nested, work) : work;
  }
  return nested ? ir_binary(t, LLVMFAdd, nested, amount(t, flat)) : amount(t, flat);
}

static Ir branch_work(Translator *t, const Op *branch) {
  Ir then = block_work(t, if_then(branch)), otherwise = block_work(t, if_else(branch));
  if (is_known(t, if_condition(branch))) return ir_select(t, value_ir(t, if_condition(branch)), then, otherwise);
  return ir_binary(t, LLVMFAdd, then, otherwise);
}

static Ir iterations(Translator *t, const Op *loop) {
  if (loop->kind == OP_WHILE) return amount(t, UNKNOWN_TRIPS);
  if (loop->kind == OP_FOR)
    return trips(t, for_index(loop), (Value *[]){for_lower(loop), for_upper(loop), for_step(loop)});
  Ir product = NULL;
  for (int dim = 0; dim < parallel_rank(loop); dim++) {
    Value *bounds[] = {parallel_lower(loop, dim), parallel_upper(loop, dim), parallel_step(loop, dim)};
    Ir count = trips(t, block_argument(op_body(loop), dim), bounds);
    product = product ? ir_binary(t, LLVMFMul, product, count) : count;
  }
  return product;
}

// Roughly how many instructions a loop or a branch will run, as a `float`.
static Ir estimate_work(Translator *t, const Op *op) {
  if (op->kind == OP_IF) return branch_work(t, op);
  Ir count = iterations(t, op), each = block_work(t, op_body(op));
  if (op->kind == OP_WHILE) each = ir_binary(t, LLVMFAdd, each, block_work(t, op->regions[1].first));
  return ir_binary(t, LLVMFMul, count, each);
}

// Running the loop

// Waking a team costs about as much as this many instructions.
enum { MIN_SHARED_WORK = 100000 };

typedef struct {
  const Op *op;
  int rank;
  Ir *counts; // The iterations of each dimension.
  Ir total;
} ParallelSpace;

static Ir step_of(Translator *t, const Op *loop, int dim) { return value_ir(t, parallel_step(loop, dim)); }

static ParallelSpace measure(Translator *t, const Op *loop) {
  ParallelSpace space = {.op = loop, .rank = parallel_rank(loop), .total = ir_index(t, 1)};
  space.counts = ARENA_NEW(t->arena, Ir, space.rank);
  for (int dim = 0; dim < space.rank; dim++) {
    Ir lower = value_ir(t, parallel_lower(loop, dim)), upper = value_ir(t, parallel_upper(loop, dim));
    space.counts[dim] = ir_trip_count(t, lower, upper, step_of(t, loop, dim));
    space.total = multiply_saturating(t, space.total, space.counts[dim]);
  }
  // A loop with more iterations would never end anyway.
  space.total = IR_INTRINSIC(t, "llvm.umin", space.total, ir_index(t, INT64_MAX));
  return space;
}

static void bind_index(Translator *t, const Op *loop, int dim, Ir iteration) {
  Ir distance = ir_mul(t, iteration, step_of(t, loop, dim));
  bind_ir(t, block_argument(op_body(loop), dim), ir_add(t, value_ir(t, parallel_lower(loop, dim)), distance));
}

// Binds the indices of the first `rank` dimensions, from a number that counts through just those.
static void bind_indices(Translator *t, const ParallelSpace *space, int rank, Ir number) {
  for (int dim = rank - 1; dim > 0; dim--) {
    bind_index(t, space->op, dim, ir_binary(t, LLVMURem, number, space->counts[dim]));
    number = ir_binary(t, LLVMUDiv, number, space->counts[dim]);
  }
  bind_index(t, space->op, 0, number);
}

// Runs iterations `from` to `to` of the last dimension.
static void run_row(Translator *t, const ParallelSpace *space, Ir from, Ir to) {
  PollStrips strips = strips_begin(t, space->op, from, to, ir_index(t, 1), NULL, 0);
  IrLoop row = ir_loop_begin(t, strips.start, strips.stop);
  bind_index(t, space->op, space->rank - 1, row.index);
  burn_for_iteration(t, space->op);
  translate_block(t, op_body(space->op));
  ir_loop_end(t, &row, ir_index(t, 1));
  strips_end(t, &strips, NULL, NULL, 0);
}

// Runs the iterations numbered from `begin` to before `end`, of which there is at least one. It divides once for each
// row, not for each iteration.
static void run_range(Translator *t, const ParallelSpace *space, Ir begin, Ir end) {
  int last = space->rank - 1;
  if (!last) {
    run_row(t, space, begin, end);
    return;
  }
  Ir width = space->counts[last];
  Ir first_row = ir_binary(t, LLVMUDiv, begin, width);
  IrLoop rows = ir_loop_begin(t, first_row, ir_trip_count(t, ir_index(t, 0), end, width));
  bind_indices(t, space, last, rows.index);
  burn_for_strip(t, space->op);
  Ir start = ir_mul(t, rows.index, width);
  Ir from = IR_INTRINSIC(t, "llvm.smax", ir_binary(t, LLVMSub, begin, start), ir_index(t, 0));
  run_row(t, space, from, IR_INTRINSIC(t, "llvm.smin", ir_binary(t, LLVMSub, end, start), width));
  ir_loop_end(t, &rows, ir_index(t, 1));
}

// Whether `op` frees a buffer that each iteration allocates with the same sizes, so that one can serve them all.
static bool frees_reusable_buffer(const Op *loop, const Op *op) {
  if (op->kind != OP_DEALLOC || !value_is(dealloc_memref(op), OP_ALLOC)) return false;
  const Op *allocation = dealloc_memref(op)->op;
  for (int i = 0; i < allocation->operand_count; i++)
    if (op_defines_inside(loop, op_operand(allocation, i))) return false;
  return allocation->block == op->block;
}

// Allocates those buffers ahead of the loop, and returns the ops that free them.
static OpList allocate_reusable_buffers(Translator *t, const Op *loop) {
  OpList releases = {0};
  FOR_EACH_OP (op, op_body(loop)) {
    if (!frees_reusable_buffer(loop, op)) continue;
    VEC_PUSH(t->arena, &releases, op);
    t->translate_op(t, dealloc_memref(op)->op);
    map_put(&t->moved, dealloc_memref(op)->op, op);
    map_put(&t->moved, op, op);
  }
  return releases;
}

// The function that each thread runs: it takes the range that it has claimed, and then claims more.
static void translate_worker(Translator *t, const Op *loop) {
  t->frame->is_in_parallel = true;
  ParallelSpace space = measure(t, loop);
  OpList releases = allocate_reusable_buffers(t, loop);
  LLVMBasicBlockRef after = ir_block(t, "done"), claimed = ir_block(t, "claimed");
  ir_if_end(t, claimed);
  Ir share = LLVMGetParam(t->frame->function, 2);
  Ir begin = ir_load(t, t->i64, ir_bytes_on(t, share, offsetof(Share, begin)));
  run_range(t, &space, begin, ir_load(t, t->i64, ir_bytes_on(t, share, offsetof(Share, end))));
  Ir has_more = CALL_SUPPORT(t, "sair.pool_claim", t->frame->thread, share);
  // A thread claims only a few times, so the registers should go to the loops inside.
  ir_set_odds(t, LLVMBuildCondBr(t->builder, ir_compare_int(t, LLVMIntEQ, has_more, 0), after, claimed), 1);
  ir_enter(t, after);
  VEC_EACH (release, releases) t->translate_op(t, *release);
}

static void translate_threaded(Translator *t, const Op *loop) {
  Ir total = measure(t, loop).total, work = estimate_work(t, loop);
  Ir is_large = ir_compare_floats(t, LLVMRealUGE, work, ir_float_like(t, work, MIN_SHARED_WORK));
  Outline outline;
  outline_begin(t, &outline, loop, NULL, 0);
  translate_worker(t, loop);
  outline_end(t, &outline);

  Ir threads = ir_select(t, is_large, ir_i32(t, t->machine->threads), ir_i32(t, 1));
  if (outline.frame.fuel) fuel_hand_over(t);
  Sharing sharing = op_attr(loop, MARK_ORDERED)  ? SHARING_ORDERED
                    : op_attr(loop, MARK_UNEVEN) ? SHARING_UNEVEN
                                                 : SHARING_EVEN;
  Ir status = CALL_SUPPORT(t, "sair.pool_run", t->frame->thread, outline.frame.function, outline.record, total, threads,
                           ir_i32(t, sharing));
  if (outline.frame.fuel) fuel_take_back(t);
  unwind_if(t, status);
}

static void translate_serial(Translator *t, const Op *loop) {
  ParallelSpace space = measure(t, loop);
  LLVMBasicBlockRef after = ir_if_begin(t, ir_compare_int(t, LLVMIntSGT, space.total, 0));
  OpList releases = allocate_reusable_buffers(t, loop);
  run_range(t, &space, ir_index(t, 0), space.total);
  VEC_EACH (release, releases) t->translate_op(t, *release);
  ir_if_end(t, after);
}

void translate_parallel(Translator *t, const Op *loop) {
  for (int dim = 0; dim < parallel_rank(loop); dim++) check_step(t, step_of(t, loop, dim));
  (runs_on_threads(t) ? translate_threaded : translate_serial)(t, loop);
}
