// Dead code, by marking and sweeping: everything is dead until an effect is found to need it. So a value that a loop
// carries only in order to compute its own next value goes too, and so does an array that is only ever written.
#include "lowering/rewrite/clean_up.h"

#include "lowering/rewrite/control_flow.h"

typedef struct {
  Context *context;
  Arena *scratch;
  Op *root;
  Map live; // Ops and values.
  ValueList pending;
} Liveness;

static bool is_structured(const Op *op) { return op->kind == OP_FOR || op->kind == OP_IF; }
static bool is_live(const Liveness *l, const void *op_or_value) { return map_get(&l->live, op_or_value); }

// The allocation that `op` stores to or frees, if any: `op` matters only if that is read.
static Value *served_allocation(const Op *op) {
  bool is_store = op->kind == OP_STORE || op->kind == OP_VECTOR_STORE || op->kind == OP_VECTOR_TRANSFER_WRITE;
  if (!is_store && op->kind != OP_DEALLOC) return NULL;
  Value *memref = op_operand(op, is_store);
  return value_is_allocation(memref) ? memref : NULL;
}

static bool is_needed_for_itself(const Op *op) {
  if (op_has(op, TERMINATOR) || is_structured(op) || op->kind == OP_PARALLEL || served_allocation(op)) return false;
  if (op->kind == OP_ASSERT) return !value_equals(op_operand(op, 0), -1);
  if (op_has(op, IN_PROGRAM | WRITES) || op->region_count || op->kind == OP_PREFETCH) return true;
  return !op_has(op, PURE | READS | ALLOCATES);
}

static void mark_value(Liveness *l, Value *value) {
  if (is_live(l, value)) return;
  map_put(&l->live, value, value);
  VEC_PUSH(l->scratch, &l->pending, value);
}

static void mark_op(Liveness *l, Op *op);

// What a loop or a branch yields is needed only if the matching result is.
static void mark_terminators(Liveness *l, Op *op) {
  FOR_EACH_CHILD_BLOCK (block, op) {
    if (!block->last || !op_has(block->last, TERMINATOR)) continue;
    if (is_structured(op) && op != l->root)
      map_put(&l->live, block->last, block);
    else
      mark_op(l, block->last);
  }
}

static void mark_op(Liveness *l, Op *op) {
  for (; op && op != l->root && !is_live(l, op); op = op_parent(op)) {
    map_put(&l->live, op, op);
    int count = op->kind == OP_FOR ? 3 : op->operand_count;
    for (int i = 0; i < count; i++) mark_value(l, op_operand(op, i));
    mark_terminators(l, op);
  }
}

static void mark_result_sources(Liveness *l, Op *op, int result) {
  FOR_EACH_CHILD_BLOCK (block, op) mark_value(l, op_operand(block->last, result));
  if (op->kind != OP_FOR) return;
  mark_value(l, op_result(op, result));
  mark_value(l, for_init(op, result));
}

static void mark_sources(Liveness *l, const Value *value) {
  Op *owner = value->op ? value->op : block_parent(value->block);
  mark_op(l, owner);
  if (value_is_allocation(value))
    FOR_EACH_USE (use, value)
      if (served_allocation(use->owner) == value) mark_op(l, use->owner);
  if (!owner || !is_structured(owner)) return;
  int result = value->op ? value->index : value->index - 1;
  if (result >= 0) mark_result_sources(l, owner, result);
}

static void mark(Liveness *l) {
  mark_terminators(l, l->root);
  WALK_OPS (op, l->root)
    if (is_needed_for_itself(op)) mark_op(l, op);
  while (l->pending.count) mark_sources(l, VEC_POP(&l->pending));
}

static void drop_dead_results(const Liveness *l, Op *op) {
  bool *is_kept = ARENA_NEW(l->scratch, bool, op->result_count);
  for (int i = 0; i < op->result_count; i++) is_kept[i] = is_live(l, op_result(op, i));
  op_keep_results(l->context, l->scratch, op, is_kept);
}

static void sweep(const Liveness *l, Op *parent) {
  FOR_EACH_CHILD_BLOCK (block, parent)
    FOR_EACH_OP_REVERSED (op, block) {
      if (!is_live(l, op)) {
        op_erase(op);
        continue;
      }
      sweep(l, op);
      if (is_structured(op)) drop_dead_results(l, op);
    }
}

void remove_dead_code(Context *context, Op *root) {
  Arena *scratch = arena_child(context->arena);
  Liveness liveness = {context, scratch, root, .live = {.arena = scratch}};
  mark(&liveness);
  sweep(&liveness, root);
  arena_destroy(scratch);
}
