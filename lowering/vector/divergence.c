// A value varies if it is computed from the tile's index, or leaves a loop or a branch that lanes may take differently.
// Memory needs no tracking: iterations are independent, so none writes what a fixed address reads.
#include "lowering/vector/divergence.h"

typedef struct {
  Map *varying;
  ValueList pending;
} Divergence;

static void mark(Divergence *d, Value *value) {
  if (map_get(d->varying, value)) return;
  map_put(d->varying, value, value);
  VEC_PUSH(d->varying->arena, &d->pending, value);
}

static void mark_result(Divergence *d, const Op *op, int result) {
  mark(d, op_result(op, result));
  if (op->kind == OP_FOR) mark(d, for_carried(op, result));
}

static void mark_results(Divergence *d, const Op *op) {
  for (int i = 0; i < op->result_count; i++) mark_result(d, op, i);
}

// False if the user cannot take a varying value here.
static bool spread(Divergence *d, const Use *use) {
  const Op *user = use->owner;
  int operand = use_index(use);
  switch (user->kind) {
  case OP_FOR:
    if (operand == 0) mark(d, for_index(user));
    if (operand < 2) mark_results(d, user);
    if (operand > 2) mark_result(d, user, operand - 3);
    // Lanes that start apart count from 0, and a narrow type may not hold that count.
    return operand == 0 ? for_index(user)->type->bits >= 32 : operand != 2;
  case OP_YIELD:
    if (op_parent(user)->kind == OP_WHILE)
      mark(d, block_argument(op_body(op_parent(user)), operand));
    else
      mark_result(d, op_parent(user), operand);
    return true;
  case OP_WHILE: mark(d, block_argument(op_body(user), operand)); return true;
  case OP_CONDITION:
    if (operand) mark(d, block_argument(op_parent(user)->regions[1].first, operand - 1));
    return true;
  case OP_STORE: return type_is_scalar(op_operand(user, 0)->type);
  case OP_ASSERT:
  case OP_PREFETCH: return true;
  default: mark_results(d, user); return op_has(user, ELEMENTWISE) || user->kind == OP_LOAD || user->kind == OP_IF;
  }
}

// Whether running `op` once for all lanes may stand for running it in each.
static bool can_share(const Op *op) {
  if (op->region_count) return op->kind == OP_FOR || op->kind == OP_IF || op->kind == OP_WHILE;
  return op->kind == OP_STORE || !op_has(op, WRITES | ALLOCATES);
}

bool find_varying_values(const Op *tile, Map *varying) {
  Divergence d = {.varying = varying};
  mark(&d, for_index(tile));
  WALK_OPS (op, tile) {
    if (!can_share(op)) return false;
    // Lanes may leave it at different times, but those still inside share a counter.
    if (op->kind == OP_WHILE) mark_results(&d, op);
  }
  while (d.pending.count) {
    const Value *value = VEC_POP(&d.pending);
    if (!type_is_scalar(value->type)) return false;
    FOR_EACH_USE (use, value)
      if (!spread(&d, use)) return false;
  }
  return true;
}
