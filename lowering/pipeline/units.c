#include "lowering/pipeline/units.h"

#include "lowering/pipeline/totals.h"
#include "sair/analysis/analysis.h"

// Past this, a unit is too much code to try in several forms.
enum { MAX_UNIT_USES = 256 };
// Every loop of a nest is tried as a unit, with all that it holds. This bounds how often each op is then analysed.
enum { MAX_UNIT_DEPTH = 6 };

typedef struct {
  Context *context;
  Arena *arena;
  bool strict_fp;
  Map written; // The origins that the block writes.
  Map is_tied, is_in_run;
  OpList tied;
  UnitList run;
  UnitRuns runs;
} Finder;

static bool is_plain_loop(const Op *op) {
  Scalar step;
  if (op->kind != OP_FOR || op->attrs || for_index(op)->type->kind != TYPE_INDEX) return false;
  int deepest = block_depth(op->block) + MAX_UNIT_DEPTH;
  WALK_OPS (inner, op)
    if (loop_is_stage(inner) || (inner->kind == OP_FOR && block_depth(inner->block) >= deepest)) return false;
  return value_constant(for_step(op), &step) && step > 0 && op_holds(op, OP_PROGRAM);
}

static bool is_known(MemoryUses uses) {
  VEC_EACH (use, uses)
    if (!use->memref || !memref_origin(use->memref) ||
        (use->writes && !use->subscripts && use->access->kind != OP_DEALLOC))
      return false;
  return uses.count <= MAX_UNIT_USES;
}

static bool reads_what_is_written(const Finder *f, MemoryUses uses) {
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

static bool serve_only(const Finder *f, const Op *writer) {
  VEC_EACH (op, f->tied)
    for (int i = 0; i < (*op)->result_count; i++)
      FOR_EACH_USE (use, op_result(*op, i)) {
        const Op *user = use->owner;
        while (user->block != writer->block && op_parent(user)) user = op_parent(user);
        if (user != writer && !map_get(&f->is_tied, user)) return false;
      }
  return true;
}

static void forget_tied(Finder *f) {
  f->tied = (OpList){0};
  f->is_tied = (Map){.arena = f->arena};
}

static void end_run(Finder *f) {
  if (f->run.count) VEC_PUSH(f->arena, &f->runs, f->run);
  f->run = (UnitList){0};
  f->is_in_run = (Map){.arena = f->arena};
  forget_tied(f);
}

// A unit that runs in pieces reads for each piece again, so it must not change what is read for it.
static bool changes_tied_reads(const Finder *f, const Op *writer, MemoryUses own) {
  MemoryUses reads = {0};
  VEC_EACH (op, f->tied) memory_uses_collect(f->context, f->arena, *op, &reads);
  return writer->kind != OP_STORE && memory_uses_meet(own, reads);
}

static void add_unit(Finder *f, Op *writer, MemoryUses uses) {
  if (f->tied.count && (!serve_only(f, writer) || changes_tied_reads(f, writer, uses))) end_run(f);
  VEC_EACH (op, f->tied) memory_uses_collect(f->context, f->arena, *op, &uses);
  VEC_PUSH(f->arena, &f->run, (Unit){writer, f->tied, uses});
  map_put(&f->is_in_run, writer, writer);
  forget_tied(f);
}

static bool may_be_stage(const Finder *f, const Op *op, bool writes, bool is_tied) {
  if (op->result_count)
    return op->kind == OP_PROGRAM && (writes || is_tied) && yields_totals(f->arena, op, f->strict_fp);
  return writes && (op->kind == OP_PROGRAM || op->kind == OP_STORE || is_plain_loop(op));
}

static void add_op(Finder *f, Op *op) {
  MemoryUses uses = {0};
  if (op->kind == OP_DEALLOC) {
    if (f->tied.count) end_run(f); // They might read what it frees.
    return;
  }
  if (uses_result_of(&f->is_in_run, op)) end_run(f);
  memory_uses_collect(f->context, f->arena, op, &uses);
  bool writes = op_effects(op) & WRITES, is_simple = is_known(uses) && op->kind != OP_CALL && !op_holds(op, OP_CALL);
  bool is_tied = is_simple && !writes && (reads_what_is_written(f, uses) || uses_result_of(&f->is_tied, op));
  if (is_simple && may_be_stage(f, op, writes, is_tied)) {
    add_unit(f, op, uses);
  } else if (!is_simple || writes || (is_tied && (op->kind == OP_PROGRAM || op->kind == OP_ALLOC))) {
    end_run(f);
  } else if (is_tied) {
    VEC_PUSH(f->arena, &f->tied, op);
    map_put(&f->is_tied, op, op);
  }
}

UnitRuns find_unit_runs(Context *context, Arena *arena, Block *block, bool strict_fp) {
  Finder f = {context, arena, strict_fp, .written = {.arena = arena}};
  f.is_tied = f.is_in_run = f.written;
  MemoryUses uses = {0};
  FOR_EACH_OP (op, block)
    if (op->kind != OP_DEALLOC) memory_uses_collect(context, arena, op, &uses);
  VEC_EACH (use, uses)
    if (use->writes && use->memref && memref_origin(use->memref)) map_put(&f.written, memref_origin(use->memref), use);
  FOR_EACH_OP (op, block) add_op(&f, op);
  end_run(&f);
  return f.runs;
}

static void withdraw(Arena *arena, Op *op, WithdrawnOps *withdrawn) {
  ValueList operands = {0};
  for (const Op *part = op; part; part = walk_next(op, part))
    for (int i = 0; i < part->operand_count; i++) {
      VEC_PUSH(arena, &operands, op_operand(part, i));
      use_set(&part->operands[i], NULL);
    }
  VEC_PUSH(arena, withdrawn, (Withdrawn){op, op->next, operands.items});
  op_detach(op);
}

void unit_withdraw(Arena *arena, const Unit *unit, WithdrawnOps *withdrawn) {
  VEC_EACH (op, unit->tied) withdraw(arena, *op, withdrawn);
  withdraw(arena, unit->writer, withdrawn);
}

void restore_withdrawn(WithdrawnOps withdrawn) {
  while (withdrawn.count) {
    Withdrawn last = VEC_POP(&withdrawn);
    op_move(last.op, last.before->block, last.before);
    for (const Op *part = last.op; part; part = walk_next(last.op, part))
      for (int i = 0; i < part->operand_count; i++) use_set(&part->operands[i], *last.operands++);
  }
}
