// Widens arithmetic and accesses. An index stays a scalar and a step for as long as it can, so that an access knows
// whether it is consecutive.
//   for %l = 0 to 16 { %x = load A[%i, %j + %l];  %y = load B[%i];  %z = mulf %x, %y }
//   →  %x = transfer_read A[%i, %j] steps [0, 1];  %y = load B[%i];  %z = mulf %x, (broadcast %y)
#include "lowering/vector/widen.h"

#include "lowering/vector/access.h"
#include "lowering/vector/dots.h"
#include "lowering/vector/gathers.h"
#include "lowering/vector/quotients.h"
#include "lowering/vector/tile.h"
#include "sair/support/support.h"

// A larger step becomes a vector, so that sums and products of steps cannot overflow.
enum { MAX_STEP = 1 << 24 };

Lanes lanes_of(const Widener *w, Value *value) {
  const Lanes *lanes = map_get(&w->lanes, value);
  return lanes ? *lanes : (Lanes){.first = value};
}

void set_lanes(Widener *w, const Value *value, Lanes lanes) {
  map_put(&w->lanes, value, ARENA_COPY(w->scratch, Lanes, &lanes, 1));
}

Value *lanes_as_vector(Widener *w, Lanes lanes) {
  if (!lanes.first) return lanes.vector;
  Value *splat = build_splat(&w->b, lanes.first, w->count);
  return lanes.step ? build_binary(&w->b, OP_ADDI, splat, build_ramp(&w->b, splat->type, lanes.step)) : splat;
}

Value *vector_of(Widener *w, Value *value) { return lanes_as_vector(w, lanes_of(w, value)); }

static Lanes stepping(Widener *w, Value *first, int64_t step) {
  Lanes lanes = {.first = first, .step = step};
  return step >= -MAX_STEP && step <= MAX_STEP ? lanes : (Lanes){.vector = lanes_as_vector(w, lanes)};
}

Lanes lanes_combine(Widener *w, OpKind kind, Lanes left, Lanes right) {
  if (left.first && right.first)
    return stepping(w, build_binary(&w->b, kind, left.first, right.first),
                    kind == OP_ADDI ? left.step + right.step : left.step - right.step);
  Value *left_vector = lanes_as_vector(w, left);
  return (Lanes){.vector = build_binary(&w->b, kind, left_vector, lanes_as_vector(w, right))};
}

// A select, unlike an `and`, does not let the undefined value of an inactive lane through.
Value *active_where(Widener *w, Value *condition) {
  if (!w->mask) return condition;
  if (!prefix_length(w->mask) || !prefix_length(condition))
    return build_select(&w->b, w->mask, condition, build_constant(&w->b, condition->type, 0));
  Value *length = build_binary(&w->b, OP_MINSI, prefix_length(w->mask), prefix_length(condition));
  return build_prefix_mask(&w->b, length, w->count);
}

static bool is_uniform(const Widener *w, const Op *op) {
  for (int i = 0; i < op->operand_count; i++)
    if (!lanes_are_uniform(lanes_of(w, op_operand(op, i)))) return false;
  return true;
}

// Copies `op` as the first lane runs it, if its operands there are at hand.
static Op *build_first_lane(Widener *w, const Op *op) {
  Map copies = {.arena = w->scratch};
  for (int i = 0; i < op->operand_count; i++) {
    Value *first = lanes_of(w, op_operand(op, i)).first;
    if (!first) return NULL;
    map_put(&copies, op_operand(op, i), first);
  }
  return build_clone(&w->b, op, &copies);
}

// The factor by which `op` scales the step of its first operand, or 0. Steps wrap as the values do, so narrowing an
// integer keeps them and widening does not.
static int64_t step_scale(const Op *op) {
  Scalar constant;
  switch (op->kind) {
  case OP_MULI:
    return value_constant(op_operand(op, 1), &constant) && constant > -MAX_STEP && constant < MAX_STEP ? constant : 0;
  case OP_SHLI:
    return value_constant(op_operand(op, 1), &constant) && constant >= 0 && constant < 8 ? 1 << constant : 0;
  case OP_TRUNCI:
  case OP_INDEX_CAST:
  case OP_INDEX_CASTUI: return op->results[0].type->bits <= op_operand(op, 0)->type->bits;
  default: return 0;
  }
}

// An index that came from 32 bits or fewer is tested against a size in 32, which takes half the registers.
static bool is_narrow_bounds_test(const Widener *w, const Op *op) {
  if (op->kind != OP_CMPI || compare_predicate(op) != CMPI_ULT || op_operand(op, 0)->type->kind != TYPE_INDEX)
    return false;
  return lanes_are_uniform(lanes_of(w, op_operand(op, 1))) && value_min(op_operand(op, 0)) >= INT32_MIN &&
         value_max(op_operand(op, 0)) <= INT32_MAX;
}

static Value *widen_narrow_bounds_test(Widener *w, const Op *compare) {
  if (!is_narrow_bounds_test(w, compare)) return NULL;
  Builder *b = &w->b;
  const Type *i32 = type_integer(b->context, 32);
  Value *size = build_binary_int(b, OP_MINUI, lanes_of(w, op_operand(compare, 1)).first, INT64_C(1) << 31);
  Value *sizes = build_splat(b, build_cast(b, OP_INDEX_CAST, size, i32), w->count);
  return build_compare(b, CMPI_ULT, build_cast(b, OP_INDEX_CAST, vector_of(w, op_operand(compare, 0)), sizes->type),
                       sizes);
}

// An index that rises with the lanes passes a fixed bound once, so the comparison is a prefix of them, or the rest.
// That takes no vector of 64-bit indices. Null for any other op.
static Value *widen_threshold(Widener *w, const Op *op) {
  if (op->kind != OP_CMPI || op_operand(op, 0)->type->kind != TYPE_INDEX) return NULL;
  IntPredicate predicate = compare_predicate(op);
  int moving = lanes_are_uniform(lanes_of(w, op_operand(op, 0)));
  Lanes index = lanes_of(w, op_operand(op, moving)), bound = lanes_of(w, op_operand(op, !moving));
  bool may_wrap = value_min(op_operand(op, moving)) < INT64_MIN + w->count;
  if (predicate < CMPI_SLT || predicate > CMPI_SGE || index.step != 1 || !lanes_are_uniform(bound) || may_wrap)
    return NULL;
  bool holds_first = (predicate == CMPI_SLT || predicate == CMPI_SLE) != moving;
  bool counts_tie = (predicate == CMPI_SLE || predicate == CMPI_SGE) == holds_first;
  Builder *b = &w->b;
  Value *room = build_binary_int(b, OP_MINUI, build_binary(b, OP_SUBI, bound.first, index.first), w->count);
  Value *length = build_binary_int(b, OP_ADDI, room, counts_tie);
  Value *is_past = build_compare(b, CMPI_SGT, index.first, bound.first);
  Value *prefix = build_prefix_mask(b, build_select(b, is_past, build_index(b, 0), length), w->count);
  return holds_first ? prefix : build_binary_int(b, OP_XORI, prefix, -1);
}

static Lanes widen_elementwise(Widener *w, const Op *op) {
  // Each gives null unless the op has its form.
  static Value *(*const shortcuts[])(Widener *, const Op *) = {widen_threshold, widen_narrow_bounds_test,
                                                               widen_division, widen_dot};
  for (int i = 0; i < COUNT_OF(shortcuts); i++) {
    Value *vector = shortcuts[i](w, op);
    if (vector) return (Lanes){.vector = vector};
  }
  Lanes left = lanes_of(w, op_operand(op, 0));
  if (op->kind == OP_ADDI || op->kind == OP_SUBI)
    return lanes_combine(w, op->kind, left, lanes_of(w, op_operand(op, 1)));
  if (left.first && step_scale(op)) return stepping(w, build_first_lane(w, op)->results, left.step * step_scale(op));
  Value **operands = ARENA_NEW(w->scratch, Value *, op->operand_count);
  for (int i = 0; i < op->operand_count; i++) operands[i] = vector_of(w, op_operand(op, i));
  if (op->kind == OP_SELECT && lanes_are_uniform(left)) operands[0] = left.first;
  if (w->mask && op_effects(op)) // An inactive lane divides by 1.
    operands[1] = build_select(&w->b, w->mask, operands[1], build_constant(&w->b, operands[1]->type, 1));
  const Type *type = type_vector(w->b.context, op->results[0].type, w->count);
  return (Lanes){.vector = build_elementwise(&w->b, op->kind, operands, op->operand_count, type, op->attrs)};
}

Value *widen_access(Widener *w, const Op *op) {
  Value *memref = lanes_of(w, access_memref(op)).first, *indices[MAX_RANK];
  int64_t steps[MAX_RANK];
  bool has_lanes = false;
  for (int dim = 0; dim < memref->type->rank; dim++) {
    Lanes index = lanes_of(w, access_index(op, dim));
    indices[dim] = index.first ? index.first : index.vector;
    steps[dim] = index.step;
    has_lanes |= index.step != 0;
  }
  bool has_room = is_padded(memref) && has_lanes && w->mask && w->mask == w->edge;
  Value *mask = has_room ? NULL : w->mask;
  if (op->kind == OP_STORE) {
    build_transfer_write(&w->b, vector_of(w, op_operand(op, 0)), memref, indices, steps, mask);
    return NULL;
  }
  const Type *type = type_vector(w->b.context, memref->type->element, w->count);
  return build_transfer_read(&w->b, type, memref, indices, steps, mask);
}

static void widen_op(Widener *w, const Op *op) {
  w->b.loc = op->loc;
  if (!op->region_count && is_uniform(w, op)) {
    const Op *copy = build_first_lane(w, op);
    for (int i = 0; i < op->result_count; i++) set_lanes(w, op_result(op, i), (Lanes){.first = op_result(copy, i)});
  } else if (op_has(op, ELEMENTWISE)) {
    set_lanes(w, op->results, widen_elementwise(w, op));
  } else if (op->kind == OP_LOAD) {
    Value *permuted = widen_repeating_load(w, op);
    if (!permuted) permuted = widen_resampling_load(w, op);
    set_lanes(w, op->results, (Lanes){.vector = permuted ? permuted : widen_access(w, op)});
  } else if (op->kind == OP_STORE) {
    widen_access(w, op);
  } else if (op->kind == OP_PREFETCH) {
    build_first_lane(w, op);
  } else {
    widen_control(w, op);
  }
}

void widen_block(Widener *w, const Block *block) {
  for (const Op *op = block->first; op != block->last; op = op->next) widen_op(w, op);
}
