// `scf.parallel`. Its iterations are numbered in row-major order, and threads claim ranges of the numbers. The body is
// compiled once, as a function that the pool calls on each thread that has claimed one, and that goes on to claim more.
#include "codegen/instructions.h"
#include "embedded/embedded.h"

// Waking a team costs about as much as this many instructions.
enum { MIN_SHARED_WORK = 100000 };

typedef struct {
  const Op *op;
  int rank;
  Ir *counts; // The iterations of each dimension.
  Ir total;
} ParallelSpace;

bool runs_on_threads(const Translator *t) { return t->machine->threads != 1 && !t->frame->is_in_parallel; }

static Ir step_of(Translator *t, const Op *loop, int dim) { return value_ir(t, parallel_step(loop, dim)); }

static ParallelSpace measure(Translator *t, const Op *loop) {
  ParallelSpace space = {.op = loop, .rank = parallel_rank(loop), .total = ir_index(t, 1)};
  space.counts = ARENA_NEW(t->arena, Ir, space.rank);
  for (int dim = 0; dim < space.rank; dim++) {
    Ir lower = value_ir(t, parallel_lower(loop, dim)), upper = value_ir(t, parallel_upper(loop, dim));
    space.counts[dim] = ir_trip_count(t, lower, upper, step_of(t, loop, dim));
    space.total = multiply_saturating(t, space.total, space.counts[dim]);
  }
  // So many would never end anyway.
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
  Strips strips = strips_begin(t, space->op, from, to, ir_index(t, 1), NULL, 0);
  IrLoop row = ir_loop_begin(t, strips.start, strips.stop);
  bind_index(t, space->op, space->rank - 1, row.index);
  burn_for_iteration(t, space->op);
  translate_block(t, op_body(space->op));
  ir_loop_end(t, &row, ir_index(t, 1));
  strips_end(t, &strips, NULL, NULL, 0);
}

// Divides once for each row, not for each iteration. There is at least one iteration.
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
  if (op->kind != OP_DEALLOC || !value_is(op_operand(op, 0), OP_ALLOC)) return false;
  const Op *allocation = op_operand(op, 0)->op;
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
    translate_in_place(t, op_operand(op, 0)->op);
    map_put(&t->moved, op_operand(op, 0)->op, op);
    map_put(&t->moved, op, op);
  }
  return releases;
}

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
  VEC_EACH (release, releases) translate_in_place(t, *release);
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
  VEC_EACH (release, releases) translate_in_place(t, *release);
  ir_if_end(t, after);
}

// Only the outermost parallel loop has threads.
void translate_await(Translator *t, const Op *call) {
  const Op *loop = op_enclosing(call, OP_PARALLEL);
  if (t->machine->threads != 1 && loop && !op_enclosing(loop, OP_PARALLEL))
    unwind_if(t, CALL_SUPPORT(t, "sair.pool_await", t->frame->thread, operand_ir(t, call, 0)));
}

void translate_parallel(Translator *t, const Op *loop) {
  for (int dim = 0; dim < parallel_rank(loop); dim++) check_step(t, step_of(t, loop, dim));
  (runs_on_threads(t) ? translate_threaded : translate_serial)(t, loop);
}
