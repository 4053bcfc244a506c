// A periodic row wraps round only at its ends. Those few points run one by one, and the rest needs no remainder.
//   for %j = 0 to %n { A[(%j - 1) % %n] } {vectorize}
//   →  for %j = 0 to 1 { as before };  for %j = 1 to %n { A[%j - 1] } {vectorize};  for %j = %n to %n { as before }
#include "lowering/vector/tile.h"
#include "sair/support/support.h"

enum { MAX_WRAPPED_POINTS = 8, MAX_COPIED_SIZE = 2000 };

static bool is_remainder(const Op *op) {
  return (op->kind == OP_REMSI || op->kind == OP_REMUI) && op->results->type->kind == TYPE_INDEX;
}

// Whether `op` divides the loop's index, plus a few at most, by a period that the index does not exceed by much.
static bool find_shifts(const Op *loop, const Op *op, Range *shifts) {
  if (!is_remainder(op) || op_defines_inside(loop, op_operand(op, 1))) return false;
  Linear dividend = linear_of(op_operand(op, 0)), upper = linear_of(for_upper(loop)), excess;
  Linear period = linear_of(op_operand(op, 1));
  if (linear_remove(&dividend, for_index(loop)) != 1) return false;
  *shifts = range_split_off(&value_space, &dividend, block_depth(op_body(loop)));
  return !dividend.count && shifts->least >= -MAX_WRAPPED_POINTS && shifts->greatest <= MAX_WRAPPED_POINTS &&
         linear_difference(&upper, &period, 0, &excess) && linear_max(&excess) <= MAX_WRAPPED_POINTS &&
         value_min(for_lower(loop)) >= -MAX_WRAPPED_POINTS;
}

// A floored remainder tests the signs of its operands, and in the middle neither is negative.
static void forget_signs(Context *context, Op *loop, const Value *value) {
  Builder b = builder_before(context, loop);
  WALK_OPS (op, loop)
    for (Use *use = op->operands; use < op->operands + op->operand_count; use++) {
      const Op *test = use->value->op;
      if (value_is(use->value, OP_CMPI) && compare_predicate(test) == CMPI_SLT && op_operand(test, 0) == value &&
          value_equals(op_operand(test, 1), 0))
        use_set(use, build_bool(&b, false));
    }
}

// A remainder that does not change along the row is taken once, even though the row may be empty.
static void hoist_remainders(Context *context, Op *loop) {
  Builder b = builder_before(context, loop);
  FOR_EACH_OP (op, op_body(loop)) {
    if (!is_remainder(op) || op_defines_inside(loop, op_operand(op, 0)) || op_defines_inside(loop, op_operand(op, 1)))
      continue;
    Value *divisor = op_operand(op, 1), *is_zero = build_compare(&b, CMPI_EQ, divisor, build_index(&b, 0));
    use_set(&op->operands[1], build_select(&b, is_zero, build_index(&b, 1), divisor));
    op_move(op, loop->block, loop);
  }
}

static void build_end(Builder b, Arena *scratch, const Op *loop, Value *lower, Value *upper) {
  Op *end = build_clone(&b, loop, &(Map){.arena = scratch});
  op_set_attr(b.context, end, MARK_VECTORIZE, NULL);
  op_set_attr(b.context, end, MARK_UNROLL, NULL);
  use_set(&end->operands[0], lower);
  use_set(&end->operands[1], upper);
}

static bool peel_ends(const LoopPass *pass, Op *loop) {
  Builder b = builder_before(pass->context, loop);
  Value *begin = for_lower(loop), *end = for_upper(loop);
  OpList wraps = {0};
  Range shifts;
  WALK_OPS (op, loop) {
    if (!find_shifts(loop, op, &shifts)) continue;
    VEC_PUSH(pass->scratch, &wraps, op);
    Value *period = build_binary_int(&b, OP_MAXSI, op_operand(op, 1), 0);
    begin = build_binary_int(&b, OP_MAXSI, begin, -shifts.least);
    end = build_binary(&b, OP_MINSI, end, build_binary_int(&b, OP_SUBI, period, max_int(shifts.greatest, 0)));
  }
  if (!wraps.count) return false;
  hoist_remainders(pass->context, loop);
  begin = build_binary(&b, OP_MINSI, begin, for_upper(loop));
  end = build_binary(&b, OP_MAXSI, end, begin);
  build_end(b, pass->scratch, loop, for_lower(loop), begin);
  build_end(builder_after(pass->context, loop), pass->scratch, loop, end, for_upper(loop));
  use_set(&loop->operands[0], begin);
  use_set(&loop->operands[1], end);
  VEC_EACH (wrap, wraps) {
    forget_signs(pass->context, loop, op_operand(*wrap, 1));
    forget_signs(pass->context, loop, op_result(*wrap, 0));
    op_replace(*wrap, (Value *[]){op_operand(*wrap, 0)});
  }
  return true;
}

bool peel_periodic_rows(const LoopPass *pass) {
  OpList loops = op_collect(pass->scratch, pass->function, OP_FOR);
  bool has_peeled = false;
  VEC_EACH (loop, loops) {
    if (!op_attr(*loop, MARK_VECTORIZE) || (*loop)->result_count || !value_equals(for_step(*loop), 1) ||
        !(op_holds(*loop, OP_REMSI) || op_holds(*loop, OP_REMUI)))
      continue;
    Linear extent = for_extent(*loop);
    bool is_row = linear_max(&extent) > op_int_attr(*loop, MARK_VECTORIZE, 0);
    if (is_row && code_size(pass->machine, *loop) <= MAX_COPIED_SIZE) has_peeled |= peel_ends(pass, *loop);
  }
  return has_peeled;
}
