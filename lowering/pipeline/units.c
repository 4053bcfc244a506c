// Finds the *units* of a block, each of which may become a stage of a pipeline. A unit is an op that writes memory or
// reduces to scalars, together with its *slice*: the scalar ops that read for it what the block writes. The slice
// cannot move before the pipeline, as other scalar code does, so each piece of the unit will repeat it.
//   %pivot = memref.load %A[%k, %k];   sair.program { A[i, k] /= %pivot }         is one unit
#include "lowering/pipeline/stages.h"

// A unit with more uses of memory is too much code to try in several forms.
enum { MAX_UNIT_USES = 256 };

// Every loop of a nest is tried as a unit, with all that it holds. This bounds how often each op is then analysed.
enum { MAX_UNIT_DEPTH = 6 };

typedef struct {
  Context *context;
  Arena *arena;
  bool strict_fp;
  Map written;     // The origins of the memrefs that the block writes.
  OpList slice;    // The scalar ops that wait for the next writer.
  Map is_in_slice; // The same ops, as a set.
  UnitList run;    // The current run.
  Map is_in_run;   // Its writers, as a set.
  UnitRuns runs;   // The runs that have ended.
} UnitFinder;

// Whether `op` is a loop of constant step around programs, without decisions, which may serve as a stage as it is.
static bool is_plain_loop(const Op *op) {
  Scalar step;
  if (op->kind != OP_FOR || op->attrs || for_index(op)->type->kind != TYPE_INDEX) return false;
  int deepest = block_depth(op->block) + MAX_UNIT_DEPTH;
  WALK_OPS (inner, op)
    if (loop_is_stage(inner) || (inner->kind == OP_FOR && block_depth(inner->block) >= deepest)) return false;
  return value_constant(for_step(op), &step) && step > 0 && op_holds(op, OP_PROGRAM);
}

// Whether the dependence test can see which array each use is of, and where each write goes.
static bool are_analyzable(MemoryUses uses) {
  VEC_EACH (use, uses)
    if (!use->memref || !memref_origin(use->memref) ||
        (use->writes && !use->subscripts && use->access->kind != OP_DEALLOC))
      return false;
  return uses.count <= MAX_UNIT_USES;
}

static bool reads_what_is_written(const UnitFinder *f, MemoryUses uses) {
  VEC_EACH (use, uses)
    if (map_get(&f->written, memref_origin(use->memref))) return true;
  return false;
}

static bool uses_result_of(const Map *ops, const Op *op) {
  for (const Op *part = op; part; part = walk_next(op, part))
    for (int i = 0; i < part->operand_count; i++)
      if (op_operand(part, i)->op && map_get(ops, op_operand(part, i)->op)) return true;
  return false;
}

static bool slice_serves_only(const UnitFinder *f, const Op *writer) {
  VEC_EACH (op, f->slice)
    for (int i = 0; i < (*op)->result_count; i++)
      FOR_EACH_USE (use, op_result(*op, i)) {
        const Op *user = use->owner;
        while (user->block != writer->block && op_parent(user)) user = op_parent(user);
        if (user != writer && !map_get(&f->is_in_slice, user)) return false;
      }
  return true;
}

static void clear_slice(UnitFinder *f) {
  f->slice = (OpList){0};
  f->is_in_slice = (Map){.arena = f->arena};
}

static void end_run(UnitFinder *f) {
  if (f->run.count) VEC_PUSH(f->arena, &f->runs, f->run);
  f->run = (UnitList){0};
  f->is_in_run = (Map){.arena = f->arena};
  clear_slice(f);
}

// Each piece of a unit repeats the reads of the slice, so the writer must not change what they read. A store has just
// one piece.
static bool overwrites_slice_reads(const UnitFinder *f, const Op *writer, MemoryUses own) {
  MemoryUses reads = {0};
  VEC_EACH (op, f->slice) memory_uses_collect(f->context, f->arena, *op, &reads);
  return writer->kind != OP_STORE && memory_uses_meet(own, reads);
}

// A slice that cannot join the unit stays where it is, and so ends the run.
static void add_unit(UnitFinder *f, Op *writer, MemoryUses uses) {
  if (f->slice.count && (!slice_serves_only(f, writer) || overwrites_slice_reads(f, writer, uses))) end_run(f);
  VEC_EACH (op, f->slice) memory_uses_collect(f->context, f->arena, *op, &uses);
  VEC_PUSH(f->arena, &f->run, (PipelineUnit){writer, f->slice, uses});
  map_put(&f->is_in_run, writer, writer);
  clear_slice(f);
}

static bool may_be_stage(const UnitFinder *f, const Op *op, bool writes, bool is_in_slice) {
  if (op->result_count)
    return op->kind == OP_PROGRAM && (writes || is_in_slice) && yields_scalar_reductions(f->arena, op, f->strict_fp);
  return writes && (op->kind == OP_PROGRAM || op->kind == OP_STORE || is_plain_loop(op));
}

// A slice runs only where its unit has a piece, but an assertion must run even if the unit has no rows.
static bool may_join_slice(const Op *op) {
  return op->kind != OP_PROGRAM && op->kind != OP_ALLOC && op->kind != OP_ASSERT && !op_holds(op, OP_ASSERT);
}

// An op becomes a unit, joins the slice of the next unit, or ends the run. Any other op may move before the run.
static void add_op(UnitFinder *f, Op *op) {
  MemoryUses uses = {0};
  if (op->kind == OP_DEALLOC) {
    if (f->slice.count) end_run(f); // The slice might read what this op frees.
    return;
  }
  if (uses_result_of(&f->is_in_run, op)) end_run(f);
  memory_uses_collect(f->context, f->arena, op, &uses);
  bool writes = op_effects(op) & WRITES,
       is_simple = are_analyzable(uses) && op->kind != OP_CALL && !op_holds(op, OP_CALL);
  bool is_in_slice = is_simple && !writes && (reads_what_is_written(f, uses) || uses_result_of(&f->is_in_slice, op));
  if (is_simple && may_be_stage(f, op, writes, is_in_slice)) {
    add_unit(f, op, uses);
  } else if (!is_simple || writes || (is_in_slice && !may_join_slice(op))) {
    end_run(f);
  } else if (is_in_slice) {
    VEC_PUSH(f->arena, &f->slice, op);
    map_put(&f->is_in_slice, op, op);
  }
}

UnitRuns find_unit_runs(Context *context, Arena *arena, Block *block, bool strict_fp) {
  UnitFinder f = {context, arena, strict_fp, .written = {.arena = arena}};
  f.is_in_slice = f.is_in_run = f.written;
  MemoryUses uses = {0};
  FOR_EACH_OP (op, block)
    if (op->kind != OP_DEALLOC) memory_uses_collect(context, arena, op, &uses);
  VEC_EACH (use, uses)
    if (use->writes && use->memref && memref_origin(use->memref)) map_put(&f.written, memref_origin(use->memref), use);
  FOR_EACH_OP (op, block) add_op(&f, op);
  end_run(&f);
  return f.runs;
}

// Taking units out of their block

static void detach(Arena *arena, Op *op, DetachedOps *detached) {
  ValueList operands = {0};
  for (const Op *part = op; part; part = walk_next(op, part))
    for (int i = 0; i < part->operand_count; i++) {
      VEC_PUSH(arena, &operands, op_operand(part, i));
      use_set(&part->operands[i], NULL);
    }
  VEC_PUSH(arena, detached, (DetachedOp){op, op->next, operands.items});
  op_detach(op);
}

void unit_detach(Arena *arena, const PipelineUnit *unit, DetachedOps *detached) {
  VEC_EACH (op, unit->slice) detach(arena, *op, detached);
  detach(arena, unit->writer, detached);
}

// The last op goes back first, so that each finds the op that it stood before.
void reattach_ops(DetachedOps detached) {
  while (detached.count) {
    DetachedOp last = VEC_POP(&detached);
    op_move(last.op, last.before->block, last.before);
    for (const Op *part = last.op; part; part = walk_next(last.op, part))
      for (int i = 0; i < part->operand_count; i++) use_set(&part->operands[i], *last.operands++);
  }
}
