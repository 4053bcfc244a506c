// Cuts the linalg ops of each block into runs, each of which becomes one program. A run grows from its last op
// backwards, so that it ends up with the fill that starts a reduction and the element-wise ops that finish it:
//   relu → %x  |  fill → %y;  matmul %x, %w → %y;  relu %y → %z  |  fill → …
#include "lowering/import/import.h"
#include "lowering/import/program.h"
#include "sair/analysis/aliasing.h"

// Each op of a run is compared with each other, here and in the scheduler.
enum { MAX_RUN_LENGTH = 64 };

typedef struct {
  Nest *nests[MAX_RUN_LENGTH]; // The run is the last `count` of these.
  int count;
  OpList deallocs; // Those among its ops. They must wait for the program.
} Run;

static Nest **run_nests(Run *run) { return run->nests + MAX_RUN_LENGTH - run->count; }

// Whether `later` can get what it needs from `earlier` in one program, where memory changes only at the end.
static bool accesses_fit(const Nest *nest, const NestAccess *earlier, const NestAccess *later) {
  if (!earlier->memref || !later->memref || (!earlier->writes && !later->writes)) return true;
  if (!memrefs_may_overlap(earlier->memref, later->memref)) return true;
  if (!earlier->is_mapped || !later->is_mapped || !views_equal(earlier->memref, later->memref)) return false;
  return !earlier->writes || !later->is_reused || nest_only_moves(nest);
}

static bool can_join(Run *run, const Nest *nest) {
  if (!run->count) return true;
  if (run->count == MAX_RUN_LENGTH || nest->is_ordered || run_nests(run)[0]->is_ordered) return false;
  for (int i = 0; i < run->count; i++)
    VEC_EACH (later, run_nests(run)[i]->accesses)
      VEC_EACH (earlier, nest->accesses)
        if (!accesses_fit(nest, earlier, later)) return false;
  return true;
}

// What a reduction reuses through a transposition, it reuses of the source.
static void inherit_reuse(Run *run, Nest *nest) {
  if (!nest_only_moves(nest)) return;
  Value *target = destination_init(nest->linalg.op, 0);
  for (int i = 0; i < run->count; i++)
    VEC_EACH (later, run_nests(run)[i]->accesses)
      if (later->memref && later->is_reused && views_equal(later->memref, target))
        for (int input = 0; input < nest->linalg.input_count; input++) nest->accesses.items[input].is_reused = true;
}

static void finish_run(ProgramMaker *maker, Run *run) {
  if (!run->count) return;
  Op *last = run->nests[MAX_RUN_LENGTH - 1]->linalg.op;
  VEC_EACH (dealloc, run->deallocs) op_move(*dealloc, last->block, last->next);
  program_from_nests(maker, run_nests(run), run->count);
  run->count = run->deallocs.count = 0;
}

static void form_in_block(ProgramMaker *maker, Block *block) {
  Arena *scratch = maker->scratch;
  Run run = {0};
  OpList passed = {0}; // The deallocs since the run's first op.
  FOR_EACH_OP_REVERSED (op, block) {
    FOR_EACH_CHILD_BLOCK (child, op) form_in_block(maker, child);
    if (op->kind == OP_DEALLOC) {
      VEC_PUSH(scratch, &passed, op);
    } else if (op_is_linalg(op)) {
      Nest *nest = ARENA_NEW(scratch, Nest, 1);
      *nest = nest_analyze(maker->context, scratch, op);
      if (!can_join(&run, nest)) finish_run(maker, &run);
      for (int i = 0; run.count && i < passed.count; i++) VEC_PUSH(scratch, &run.deallocs, passed.items[i]);
      passed.count = 0;
      inherit_reuse(&run, nest);
      run.count++;
      run_nests(&run)[0] = nest;
    } else if (run.count && (op_effects(op) & (READS | WRITES))) {
      finish_run(maker, &run);
    }
  }
  finish_run(maker, &run);
}

// Whether `op` can do no more with a memref than read and write its elements there and then.
static bool keeps_no_reference(const Op *op) {
  return op_is_linalg(op) || op->kind == OP_LOAD || op->kind == OP_STORE || op->kind == OP_MEMREF_COPY ||
         op->kind == OP_VECTOR_TRANSFER_READ || op->kind == OP_VECTOR_TRANSFER_WRITE;
}

static void find_last_touches(Map *touches, const Op *func) {
  WALK_OPS (op, func) {
    if (op->kind == OP_DEALLOC || op->kind == OP_DIM || op_has(op, VIEW)) continue;
    for (int i = 0; i < op->operand_count; i++) {
      const Value *root = op_operand(op, i)->type->kind == TYPE_MEMREF ? memref_root(op_operand(op, i)) : NULL;
      if (!root || (!value_is(root, OP_ALLOC) && !value_is(root, OP_ALLOCA))) continue;
      int64_t touch = keeps_no_reference(op) && op->id > root->op->id ? op->id : INT32_MAX;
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

void form_programs(Context *context, Arena *scratch, Op *module) {
  ProgramMaker maker = {context, scratch, {.arena = scratch}, 0};
  mark_overlapping_arguments(context, module);
  op_number(module);
  find_last_touches(&maker.last_touches, module);
  form_in_block(&maker, op_body(module));
  erase_unused(op_body(module));
}
