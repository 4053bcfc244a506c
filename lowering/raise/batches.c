// If the rows of a batch never meet, each can take all its rounds while it is in the cache. Temporaries then hold one
// row, and threads need no barrier.
//   while c { for r { T[r, i] = … X[r, …] };  for r { X[r, …] = … T[r, i] } }
//   →  parallel r { while c { T[i] = … X[r, …];  X[r, …] = … T[i] } }
// A copy of the loop without its statements runs first. It makes the checks, once for all rows, and gives the results.
#include "lowering/raise/rounds.h"
#include "lowering/rewrite/rewrite.h"
#include "sair/analysis/analysis.h"

static bool is_statement(const Op *op) { return op->kind == OP_FOR && op_writes(op); }

static bool is_local(const Rounds *rounds, const Value *memref) {
  return value_is_allocation(memref) && memref->op->block == rounds_body(rounds);
}

// All statements run over the same rows, and nothing else depends on memory. Returns the first, or null.
static Op *find_batch(const Rounds *rounds) {
  Op *first = NULL;
  FOR_EACH_CHILD_BLOCK (block, rounds->loop) {
    FOR_EACH_OP (op, block) {
      if (!is_statement(op) && (op_effects(op) & READS || op->kind == OP_DIM)) return NULL;
      if (!is_statement(op)) continue;
      if (!first) first = op;
      if (op->result_count || !op_holds(op, OP_FOR)) return NULL;
      for (int i = 0; i < op->operand_count; i++)
        if (op_operand(op, i) != op_operand(first, i) || varies_by_round(rounds, op_operand(op, i))) return NULL;
    }
  }
  return first && loop_is_range(first) && !loop_is_short(first) && !op_holds(rounds->loop, OP_ALLOCA) ? first : NULL;
}

// Other loops gain more from a pipeline, or from tiles that span several rows.
static bool has_run_time_strides(const Rounds *rounds, const Accesses *accesses) {
  VEC_EACH (access, accesses->all)
    for (int dim = 1; dim < access->memref->type->rank; dim++)
      if (run_time_stride(rounds, access_index(access->op, dim))) return true;
  return false;
}

static bool rows_are_apart(const Rounds *rounds, const Accesses *accesses) {
  VEC_EACH (access, accesses->all) {
    const Op *statement = ancestor_in(rounds_body(rounds), access->op);
    if (!access->memref->type->rank || access_index(access->op, 0) != for_index(statement)) return false;
    VEC_EACH (other, accesses->all)
      if (accesses_conflict(access, other) && (other->memref != access->memref || !memref_is_one_to_one(other->memref)))
        return false;
    FOR_EACH_USE (use, access->memref)
      if (use->owner->kind == OP_DIM && is_local(rounds, access->memref)) return false;
  }
  return true;
}

static void erase_operand(Rewriter *r, Op *op, int erased) {
  Value **operands = op_operand_values(r->arena, op, 0);
  for (int i = erased; i + 1 < op->operand_count; i++) operands[i] = operands[i + 1];
  op_set_operands(r->context, op, operands, op->operand_count - 1);
}

static void shrink_to_one_row(Rewriter *r, Value *memref) {
  const Type *type = memref->type;
  if (type->strides) return;
  if (type->sizes[0] == DYNAMIC) erase_operand(r, memref->op, 0);
  op_set_segments(r->context, memref->op, (int64_t[]){memref->op->operand_count, 0}, 2);
  memref->type = type_memref(r->context, type->element, type->sizes + 1, (int)type->rank - 1);
  OpList accesses = {0};
  FOR_EACH_USE (use, memref)
    if (use->owner->kind != OP_DEALLOC) VEC_PUSH(r->arena, &accesses, use->owner);
  VEC_EACH (access, accesses) erase_operand(r, *access, access_memref_position(*access) + 1);
}

static void leave_checks_behind(Rewriter *r, Op *loop) {
  Op *checks = op_duplicate(r->context, loop);
  for (int i = 0; i < loop->result_count; i++) value_replace_uses(op_result(loop, i), op_result(checks, i));
  FOR_EACH_CHILD_BLOCK (block, checks)
    FOR_EACH_OP_REVERSED (op, block)
      if (op_effects(op) & (WRITES | ALLOCATES)) op_erase(op);
  FOR_EACH_CHILD_BLOCK (block, loop)
    FOR_EACH_OP (op, block)
      if (op_only_checks(op)) op_erase(op);
}

void hoist_batch(Rewriter *r, Rounds *rounds) {
  Op *batch = find_batch(rounds);
  Accesses accesses;
  if (!batch || !accesses_find(r->arena, rounds->loop, &accesses) || !has_run_time_strides(rounds, &accesses) ||
      !rows_are_apart(rounds, &accesses))
    return;
  const Op *last_control = rounds->work->prev;
  leave_checks_behind(r, rounds->loop);
  Builder b = builder_before(r->context, rounds->loop);
  Op *rows = build_parallel_begin(&b, (Value *[]){for_lower(batch)}, (Value *[]){for_upper(batch)},
                                  (Value *[]){for_step(batch)}, 1);
  Value *row = block_argument(op_body(rows), 0);
  row->name = for_index(batch)->name;
  op_move(rounds->loop, b.block, NULL);
  build_parallel_end(&b, rows);
  Map shrunk = {.arena = r->arena};
  VEC_EACH (access, accesses.all) {
    if (is_local(rounds, access->memref) && !map_get(&shrunk, access->memref)) shrink_to_one_row(r, access->memref);
    map_put(&shrunk, access->memref, access);
  }
  FOR_EACH_OP (op, rounds_body(rounds))
    if (is_statement(op)) op_inline_block(r->context, op, op_body(op), &row);
  rounds->work = last_control ? last_control->next : rounds_body(rounds)->first;
}
