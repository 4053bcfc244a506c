// Cuts the linalg ops of each block into runs, each of which becomes one program. A run is as long as Sair's values can
// express, so that the scheduler sees as much as possible at once. It grows from its last op backwards, which keeps a
// producer with its consumer. Here only the window of the convolution, which no mapping can express, forces a cut:
//   relu → %x  |  fill → %y;  conv %x, %w → %y;  relu %y → %z;  fill → %u;  matmul %z, %v → %u
#include "lowering/import/import.h"
#include "lowering/import/plain_loops.h"
#include "lowering/import/program.h"
#include "sair/analysis/analysis.h"

// Each op of a run is compared with each other, here and in the scheduler.
enum { MAX_RUN_LENGTH = 64 };

typedef struct {
  Nest *nests[MAX_RUN_LENGTH]; // The run is the last `count` of these.
  int count;
  OpList deallocs;     // Those that have been passed since its last op.
  int deallocs_inside; // So many of them lie among its ops, and must wait for the program.
} Run;

static Nest **run_nests(Run *run) { return run->nests + MAX_RUN_LENGTH - run->count; }

// Whether `later` can get what it needs from `earlier` in one program, where memory changes only at the end.
static bool accesses_fit(const NestAccess *earlier, const NestAccess *later) {
  if (!earlier->memref || !later->memref || (!earlier->writes && !later->writes)) return true;
  if (!memrefs_may_overlap(earlier->memref, later->memref)) return true;
  return earlier->is_mapped && later->is_mapped && views_equal(earlier->memref, later->memref);
}

static bool can_join(Run *run, const Nest *nest) {
  if (run->count == MAX_RUN_LENGTH) return false;
  for (int i = 0; i < run->count; i++)
    VEC_EACH (later, run_nests(run)[i]->accesses)
      VEC_EACH (earlier, nest->accesses)
        if (!accesses_fit(earlier, later)) return false;
  return true;
}

static void finish_run(ProgramMaker *maker, Run *run) {
  if (!run->count) return;
  Op *last = run->nests[MAX_RUN_LENGTH - 1]->linalg.op;
  for (int i = 0; i < run->deallocs_inside; i++) op_move(run->deallocs.items[i], last->block, last->next);
  program_from_nests(maker, run_nests(run), run->count);
  run->count = run->deallocs.count = 0;
}

static void add_nest(ProgramMaker *maker, Run *run, Nest *nest) {
  if (!can_join(run, nest)) finish_run(maker, run);
  run->count++;
  run_nests(run)[0] = nest;
  run->deallocs_inside = run->deallocs.count;
}

// A loop that only hands buffers on counts too: they go by other names after it.
static bool ends_run(const Op *op) { return (op_effects(op) & (READS | WRITES)) || op_attr(op, MARK_UNSHARED); }

static void form_in_block(ProgramMaker *maker, Block *block, OpList *plain_loops) {
  Run run = {0};
  FOR_EACH_OP_REVERSED (op, block) {
    FOR_EACH_CHILD_BLOCK (child, op) form_in_block(maker, child, plain_loops);
    if (op_is_linalg(op)) {
      Nest nest = nest_analyze(maker->context, maker->scratch, op);
      if (!nest.needs_loops) {
        add_nest(maker, &run, ARENA_COPY(maker->scratch, Nest, &nest, 1));
        continue;
      }
      finish_run(maker, &run);
      replace_by_plain_loops(maker->context, maker->scratch, &nest, plain_loops);
    } else if (run.count && op->kind == OP_DEALLOC) {
      VEC_PUSH(maker->scratch, &run.deallocs, op);
    } else if (run.count && ends_run(op)) {
      finish_run(maker, &run);
    }
  }
  finish_run(maker, &run);
}

static void find_last_touches(Map *touches, const Op *func) {
  WALK_OPS (op, func) {
    if (op->kind == OP_DEALLOC || op_asks_shape(op) || op_has(op, VIEW)) continue;
    for (int i = 0; i < op->operand_count; i++) {
      const Value *root = op_operand(op, i)->type->kind == TYPE_MEMREF ? memref_root(op_operand(op, i)) : NULL;
      if (!root || !value_is_allocation(root)) continue;
      int64_t touch = keeps_no_reference(&op->operands[i]) && op->id > root->op->id ? op->id : INT32_MAX;
      if (touch > map_get_int(touches, root)) map_put_int(touches, root, touch);
    }
  }
}

static bool is_only_freed(const Op *alloc) {
  FOR_EACH_USE (use, op_result(alloc, 0))
    if (use->owner->kind != OP_DEALLOC) return false;
  return true;
}

// The buffers that programs have made needless, and the arithmetic that only they needed.
static void erase_unused(Block *block) {
  for (Op *op = block->last, *previous; op; op = previous) {
    previous = op->prev;
    FOR_EACH_CHILD_BLOCK (child, op) erase_unused(child);
    if (op->kind == OP_ALLOC && is_only_freed(op)) {
      FOR_EACH_USE (use, op_result(op, 0)) op_erase(use->owner);
      op_erase(op);
    } else if (op_has(op, PURE) && !op_has(op, IN_PROGRAM | MAY_FAIL) && !op_is_used(op)) {
      op_erase(op);
    }
  }
}

OpList form_programs(Context *context, Arena *scratch, Op *module) {
  ProgramMaker maker = {context, scratch, {.arena = scratch}, 0};
  survey_calls(context, module);
  op_number(module);
  find_last_touches(&maker.last_touches, module);
  OpList plain_loops = {0};
  form_in_block(&maker, op_body(module), &plain_loops);
  erase_unused(op_body(module));
  return plain_loops;
}
