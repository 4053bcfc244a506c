// `scf.parallel`. Its iterations are numbered in row-major order, and each thread takes one range of the numbers, or
// every n-th if the work is uneven. The body is compiled once, as a worker that OpenMP calls on each thread, and that
// is called directly when the work is too small to share.
#include "codegen/instructions.h"

// Waking a team costs about as much as this many instructions.
enum { MIN_SHARED_WORK = 100000 };

typedef struct {
  const Op *op;
  int rank;
  Ir *counts; // The iterations of each dimension.
  Ir total;
} Space;

bool runs_on_threads(const Translator *t) { return t->machine->threads != 1 && !t->frame->is_in_parallel; }

static Ir step_of(Translator *t, const Op *loop, int dim) { return value_ir(t, parallel_step(loop, dim)); }

static Space measure(Translator *t, const Op *loop) {
  Space space = {.op = loop, .rank = parallel_rank(loop), .total = ir_index(t, 1)};
  space.counts = ARENA_NEW(t->arena, Ir, space.rank);
  for (int dim = 0; dim < space.rank; dim++) {
    Ir lower = value_ir(t, parallel_lower(loop, dim)), upper = value_ir(t, parallel_upper(loop, dim));
    space.counts[dim] = ir_trip_count(t, lower, upper, step_of(t, loop, dim));
    space.total = ir_mul(t, space.total, space.counts[dim]);
  }
  return space;
}

static void bind_index(Translator *t, const Op *loop, int dim, Ir iteration) {
  Ir distance = ir_mul(t, iteration, step_of(t, loop, dim));
  bind_ir(t, block_argument(op_body(loop), dim), ir_add(t, value_ir(t, parallel_lower(loop, dim)), distance));
}

// Binds the indices of the first `rank` dimensions, from a number that counts through just those.
static void bind_indices(Translator *t, const Space *space, int rank, Ir number) {
  for (int dim = rank - 1; dim > 0; dim--) {
    bind_index(t, space->op, dim, ir_binary(t, LLVMURem, number, space->counts[dim]));
    number = ir_binary(t, LLVMUDiv, number, space->counts[dim]);
  }
  bind_index(t, space->op, 0, number);
}

static void run_each(Translator *t, const Space *space, Ir begin, Ir end, Ir step) {
  IrLoop loop = ir_loop_begin(t, begin, end);
  bind_indices(t, space, space->rank, loop.index);
  translate_block(t, op_body(space->op));
  ir_loop_end(t, &loop, step);
}

// Divides once for each row of the last dimension, not for each iteration.
static void run_rows(Translator *t, const Space *space, Ir begin, Ir end) {
  int last = space->rank - 1;
  Ir width = space->counts[last];
  Ir first_row = ir_binary(t, LLVMUDiv, begin, width);
  IrLoop rows = ir_loop_begin(t, first_row, ir_trip_count(t, ir_index(t, 0), end, width));
  bind_indices(t, space, last, rows.index);
  Ir start = ir_mul(t, rows.index, width);
  Ir from = IR_INTRINSIC(t, "llvm.smax", ir_binary(t, LLVMSub, begin, start), ir_index(t, 0));
  Ir to = IR_INTRINSIC(t, "llvm.smin", ir_binary(t, LLVMSub, end, start), width);
  IrLoop row = ir_loop_begin(t, from, to);
  bind_index(t, space->op, last, row.index);
  translate_block(t, op_body(space->op));
  ir_loop_end(t, &row, ir_index(t, 1));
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

// Runs the iterations from `begin` to `end`; all of them if `step` is null.
static void run_share(Translator *t, const Space *space, Ir begin, Ir end, Ir step) {
  LLVMBasicBlockRef after = ir_if_begin(t, ir_compare(t, LLVMIntSLT, begin, end));
  OpList releases = {0};
  FOR_EACH_OP (op, op_body(space->op)) {
    if (!frees_reusable_buffer(space->op, op)) continue;
    VEC_PUSH(t->arena, &releases, op);
    translate_in_place(t, op_operand(op, 0)->op);
    map_put(&t->moved, op_operand(op, 0)->op, op);
    map_put(&t->moved, op, op);
  }
  if (step || space->rank == 1)
    run_each(t, space, begin, end, step ? step : ir_index(t, 1));
  else
    run_rows(t, space, begin, end);
  VEC_EACH (release, releases) translate_in_place(t, *release);
  ir_if_end(t, after);
}

// Asks OpenMP only in a team. A worker that is called directly may be on a thread of somebody else's.
static void find_place_in_team(Translator *t, Ir is_shared, Ir *thread, Ir *threads) {
  LLVMBasicBlockRef alone = ir_here(t), after = ir_if_begin(t, is_shared);
  *thread = ir_phi(t, after, t->i64);
  *threads = ir_phi(t, after, t->i64);
  LLVMAddIncoming(*thread, (Ir[]){ir_index(t, 0)}, &alone, 1);
  LLVMAddIncoming(*threads, (Ir[]){ir_index(t, 1)}, &alone, 1);
  ir_incoming(t, *thread, ir_resize(t, call_support(t, "omp_get_thread_num", NULL, 0), t->i64, false));
  ir_incoming(t, *threads, ir_resize(t, call_support(t, "omp_get_num_threads", NULL, 0), t->i64, false));
  ir_if_end(t, after);
}

// Where the number does not divide, the last threads take one iteration more: the very last is often a short tile.
static Ir share_start(Translator *t, Ir total, Ir thread, Ir threads) {
  Ir left_over = ir_binary(t, LLVMURem, total, threads);
  Ir extra = IR_INTRINSIC(t, "llvm.usub.sat", ir_add(t, thread, left_over), threads);
  return ir_add(t, ir_mul(t, thread, ir_binary(t, LLVMUDiv, total, threads)), extra);
}

static void translate_worker(Translator *t, const Op *loop, Ir is_shared) {
  t->frame->is_in_parallel = true;
  Ir thread, threads;
  find_place_in_team(t, is_shared, &thread, &threads);
  Space space = measure(t, loop);
  if (op_attr(loop, MARK_UNEVEN)) {
    run_share(t, &space, thread, space.total, threads);
    return;
  }
  Ir begin = share_start(t, space.total, thread, threads);
  run_share(t, &space, begin, share_start(t, space.total, ir_binary_int(t, LLVMAdd, thread, 1), threads), NULL);
}

static Ir is_worth_sharing(Translator *t, const Op *loop) {
  Ir has_several = ir_compare_int(t, LLVMIntSGT, measure(t, loop).total, 1);
  Ir work = estimate_work(t, loop);
  Ir is_large = ir_compare_floats(t, LLVMRealUGE, work, ir_float_like(t, work, MIN_SHARED_WORK));
  return ir_binary(t, LLVMAnd, has_several, is_large);
}

static void translate_threaded(Translator *t, const Op *loop) {
  Ir is_shared = is_worth_sharing(t, loop);
  Outline outline;
  outline_begin(t, &outline, loop, &is_shared, 1);
  translate_worker(t, loop, is_shared);
  outline_end(t, &outline);

  Ir worker = outline.frame.function;
  Ir threads = ir_select(t, is_shared, ir_i32(t, t->machine->threads), ir_i32(t, 1));
  CALL_SUPPORT(t, "sair.run", worker, outline.record, threads);
  if (outline.frame.unwind) unwind_if(t, CALL_SUPPORT(t, "sair.status", t->frame->state));
}

void translate_parallel(Translator *t, const Op *loop) {
  for (int dim = 0; dim < parallel_rank(loop); dim++) check_step(t, step_of(t, loop, dim));
  if (runs_on_threads(t)) {
    translate_threaded(t, loop);
    return;
  }
  Space space = measure(t, loop);
  run_share(t, &space, ir_index(t, 0), space.total, NULL);
}
