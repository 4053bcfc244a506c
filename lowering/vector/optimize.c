// Obeys the marks on scalar loops, by running the steps of steps.h on each function, with clean-ups between them.
#include "lowering/math/math.h"
#include "lowering/vector/vector.h"

#include "lowering/checks/checks.h"
#include "lowering/vector/access.h"
#include "lowering/vector/tile.h"

enum { LEAST_COPIES = 4 }; // However small its factor, a marked loop needs a full variant and an edge.

static void tidy(const LoopPass *pass) { clean_up(pass->context, pass->function); }

// Whether the memref, or a view of it, may be used after the block that made it has ended.
static bool may_escape(const Value *memref, int depth) {
  FOR_EACH_USE (use, memref) {
    const Op *user = use->owner;
    bool passes_it_on = user->kind == OP_STORE ? use_index(use) == 0 : user->kind == OP_CALL && user->result_count;
    bool uses_it_up = (op_has(user, READS | WRITES) && !passes_it_on) || user->kind == OP_DIM;
    if (op_has(user, VIEW) ? depth == MAX_NESTING || may_escape(user->results, depth + 1) : !uses_it_up) return true;
  }
  return false;
}

// An `alloca` in a loop would take more stack on every trip.
static void hoist_allocas(const LoopPass *pass) {
  OpList allocas = op_collect(pass->scratch, pass->function, OP_ALLOCA);
  for (int i = allocas.count - 1; i >= 0; i--) {
    Op *alloca = allocas.items[i], *threads = op_enclosing(alloca, OP_PARALLEL);
    Block *entry = op_body(threads ? threads : pass->function);
    if (alloca->block != entry && !alloca->operand_count && !may_escape(alloca->results, 0))
      op_move(alloca, entry, entry->first);
  }
}

static void remove_marks(const LoopPass *pass, Op *op) {
  static const char *const marks[] = {MARK_VECTORIZE, MARK_UNROLL,   MARK_TILE,  MARK_EDGE,
                                      MARK_PADDED,    MARK_CLIPS,    MARK_DOT,   MARK_CUT,
                                      MARK_SPARE,     MARK_IN_ORDER, MARK_ALIGN, MARK_OVERLAP};
  for (int i = 0; i < COUNT_OF(marks); i++)
    if (op_attr(op, marks[i])) op_set_attr(pass->context, op, marks[i], NULL);
}

// Each program keeps within MAX_REPLICATION, but loops that are marked by hand, or around a program, may multiply past
// it. The outer ones then lose their marks. Returns the largest product of factors that remains.
static int64_t limit_replication(const LoopPass *pass, Op *op) {
  int64_t inner = 1;
  FOR_EACH_CHILD_BLOCK (block, op)
    FOR_EACH_OP (child, block) inner = max_int(inner, limit_replication(pass, child));
  int64_t factor = op->kind == OP_FOR ? op_int_attr(op, MARK_UNROLL, 1) * op_int_attr(op, MARK_VECTORIZE, 1) : 1;
  if (factor == 1) return inner;
  int64_t product = inner * max_int(factor, LEAST_COPIES);
  if (product <= MAX_REPLICATION) return product;
  remove_marks(pass, op);
  return inner;
}

static void obey_marks(const LoopPass *pass) {
  limit_replication(pass, pass->function);
  if (split_guarded_loops(pass)) tidy(pass);
  if (peel_row_ends(pass)) tidy(pass);
  prefetch_next_panels(pass);
  align_rows(pass);
  mark_clipped_loads(pass);
  form_tiles(pass);
  mark_dots(pass);
  split_edges(pass);
  overlap_tiles(pass);
  tidy(pass);
  if (separate_interiors(pass)) tidy(pass);
  if (separate_scatters(pass)) tidy(pass);
  pad_accumulators(pass);
  vectorize_tiles(pass);
  unroll_tiles(pass);
  tidy(pass);
  if (unroll_taps(pass)) tidy(pass);
  promote_accesses(pass);
  narrow_arg_indices(pass);
  negate_maxima(pass);
  unroll_long_loops(pass);
  tidy(pass);
  read_clipped_spans(pass);
  read_whole_pixels(pass);
  forward_accesses(pass);
  carry_accesses(pass);
  shuffle_channels(pass);
  transpose_columns(pass);
  prefetch_columns(pass);
  make_stores_nontemporal(pass);
  lower_transfers(pass);
}

static void optimize_function(const LoopPass *pass) {
  tidy(pass);
  if (hoist_checks(pass->context, pass->scratch, pass->function)) tidy(pass);
  obey_marks(pass);
  WALK_OPS (op, pass->function) remove_marks(pass, op);
  if (!pass->machine->strict_fp) expand_math(pass->context, pass->scratch, pass->function, pass->machine);
  hoist_allocas(pass);
  tidy(pass);
  lower_register_pressure(pass);
}

void optimize_loops(Context *context, Op *module, const Machine *machine) {
  survey_calls(context, module);
  OpList functions = op_collect(context->arena, module, OP_FUNC);
  VEC_EACH (function, functions) {
    if (func_is_external(*function)) continue;
    LoopPass pass = {context, arena_child(context->arena), machine, *function};
    optimize_function(&pass);
    arena_destroy(pass.scratch);
  }
}
