// What each scalar of a tile becomes in lanes: a uniform scalar, a scalar with a step, or a vector.
//   for %l { %a = %i + %l;  %b = load B[%i];  %c = load A[%a] }      %a has the step 1, %b is uniform, %c is a vector
// Divergence analysis comes first. A value varies if it is computed from the tile's index, or leaves a loop or a branch
// that lanes may take differently. Memory needs no tracking: iterations are independent, so none writes what a fixed
// address reads.
#include "lowering/vector/tile.h"
#include "lowering/vector/widen.h"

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

static bool spread_to_loop(Divergence *d, const Use *use) {
  const Op *loop = use->owner;
  if (use == for_step_use(loop)) return false;
  if (use >= for_init_use(loop, 0)) {
    mark_result(d, loop, (int)(use - for_init_use(loop, 0)));
    return true;
  }
  if (use == for_lower_use(loop)) mark(d, for_index(loop));
  mark_results(d, loop);
  // Lanes that start apart count from 0, and a narrow type may not hold that count.
  return use == for_upper_use(loop) || for_index(loop)->type->bits >= 32;
}

// Marks what varies because the operand `use` does. Returns false if the user cannot take a varying value there.
static bool spread(Divergence *d, const Use *use) {
  const Op *user = use->owner;
  int operand = use_index(use);
  switch (user->kind) {
  case OP_FOR: return spread_to_loop(d, use);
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
  case OP_STORE: return type_is_scalar(store_value(user)->type);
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
    // Lanes may leave a `while` at different times, but those still inside share a counter.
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

// An index stays a scalar and a step for as long as it can, so that an access knows whether it is consecutive.

WideValue lanes_of(const Widener *w, Value *value) {
  const WideValue *lanes = map_get(&w->lanes, value);
  return lanes ? *lanes : (WideValue){.first = value};
}

void set_lanes(Widener *w, const Value *value, WideValue lanes) {
  map_put(&w->lanes, value, ARENA_COPY(w->scratch, WideValue, &lanes, 1));
}

Value *lanes_as_vector(Widener *w, WideValue lanes) {
  if (!lanes.first) return lanes.vector;
  Value *splat = build_splat(&w->b, lanes.first, w->count);
  return lanes.step ? build_binary(&w->b, OP_ADDI, splat, build_ramp(&w->b, splat->type, lanes.step)) : splat;
}

Value *vector_of(Widener *w, Value *value) { return lanes_as_vector(w, lanes_of(w, value)); }

WideValue lanes_stepping(Widener *w, Value *first, int64_t step) {
  WideValue lanes = {.first = first, .step = step};
  return step >= -MAX_LANE_STEP && step <= MAX_LANE_STEP ? lanes : (WideValue){.vector = lanes_as_vector(w, lanes)};
}

WideValue lanes_combine(Widener *w, OpKind kind, WideValue left, WideValue right) {
  if (left.first && right.first)
    return lanes_stepping(w, build_binary(&w->b, kind, left.first, right.first),
                          kind == OP_ADDI ? left.step + right.step : left.step - right.step);
  Value *left_vector = lanes_as_vector(w, left);
  return (WideValue){.vector = build_binary(&w->b, kind, left_vector, lanes_as_vector(w, right))};
}

// A select, unlike an `and`, does not let the undefined value of an inactive lane through.
Value *active_where(Widener *w, Value *condition) {
  if (!w->mask) return condition;
  if (!prefix_length(w->mask) || !prefix_length(condition))
    return build_select(&w->b, w->mask, condition, build_constant(&w->b, condition->type, 0));
  Value *length = build_binary(&w->b, OP_MINSI, prefix_length(w->mask), prefix_length(condition));
  return build_prefix_mask(&w->b, length, w->count);
}

Value *widen_access(Widener *w, const Op *op) {
  Value *memref = lanes_of(w, access_memref(op)).first, *indices[MAX_RANK];
  int64_t steps[MAX_RANK];
  bool has_lanes = false;
  for (int dim = 0; dim < memref->type->rank; dim++) {
    WideValue index = lanes_of(w, access_index(op, dim));
    indices[dim] = index.first ? index.first : index.vector;
    steps[dim] = index.step;
    has_lanes |= index.step != 0;
  }
  bool has_room = is_padded(memref) && has_lanes && w->mask && w->mask == w->edge;
  Value *mask = has_room ? NULL : w->mask;
  if (op->kind == OP_STORE) {
    build_transfer_write(&w->b, vector_of(w, store_value(op)), memref, indices, steps, mask);
    return NULL;
  }
  const Type *type = type_vector(w->b.context, memref->type->element, w->count);
  return build_transfer_read(&w->b, type, memref, indices, steps, mask);
}
