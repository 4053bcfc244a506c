// Blocks the sums that a hand-written loop carries. The loop keeps its bounds, and counts its own trips:
//   %sum = for … iter_args(%acc = %init) { yield %acc + %x }
//   →  %block, %total = for … iter_args(-0, -0) { %block += %x;  if (every 32nd trip) %total += %block };
//      %sum = %init + (%total + %block)
// So a loop inside another is one term of the outer sum.
#include "lowering/canonical/control_flow.h"
#include "lowering/loops/floats.h"

#include <math.h>

// The errors of nested loops add up, so their blocks are shorter than those of a program.
enum { LOOP_BLOCK = 32, SHORT_FLOAT_BLOCK = 4 };

int64_t block_length(const Type *type, int64_t terms) { return type->bits == 16 ? SHORT_FLOAT_BLOCK : terms; }

// Kahan's step. Once the total is infinite, nothing is lost, though the difference is NaN.
void build_compensated_sum(Builder *b, Value **total, Value **block) {
  Value *sum = build_binary(b, OP_ADDF, *total, *block);
  Value *lost = build_binary(b, OP_SUBF, *block, build_binary(b, OP_SUBF, sum, *total));
  Value *size = build_unary(b, OP_ABSF, lost);
  Value *is_finite = build_compare(b, CMPF_OLT, size, build_float(b, sum->type, INFINITY));
  *block = build_select(b, is_finite, lost, build_float(b, sum->type, 0));
  *total = sum;
}

typedef struct {
  Context *context;
  Arena *scratch;
  Op *loop;
  VEC(int) sums;      // Their places among the carried values.
  int64_t trips; // Of one block.
} LoopSums;

static void find_sums(LoopSums *s) {
  for (int i = 0; i < s->loop->result_count; i++) {
    const Type *type = op_result(s->loop, i)->type;
    if (!type_is_float(type_element(type))) continue;
    Reduction sum = reduction_between(s->scratch, for_carried(s->loop, i), &for_yield(s->loop)->operands[i]);
    if (!reduction_sums_floats(&sum)) continue;
    mark_accumulations(s->context, &sum);
    if (!type_is_scalar(type)) continue; // Whoever carries vectors has laid out the sum by hand.
    VEC_PUSH(s->scratch, &s->sums, i);
    int64_t trips = (block_length(type, LOOP_BLOCK) + sum.links.count - 1) / sum.links.count;
    if (trips < s->trips) s->trips = trips;
  }
}

static bool is_one_block(const LoopSums *s) {
  Scalar lower, upper, step;
  int64_t extent;
  return value_constant(for_lower(s->loop), &lower) && value_constant(for_upper(s->loop), &upper) &&
         value_constant(for_step(s->loop), &step) && !__builtin_sub_overflow(upper, lower, &extent) &&
         extent / s->trips <= step;
}

// Makes the body carry a total for each sum, and then the count of trips.
static void add_totals(const LoopSums *s) {
  Block *body = op_body(s->loop);
  Builder b = builder_at_end(s->context, body, s->loop->loc);
  int carried = s->loop->result_count, count = s->sums.count;
  Value **kept = ARENA_NEW(s->scratch, Value *, 2 * count + 1), **added = ARENA_NEW(s->scratch, Value *, 2 * count + 1);
  Value **yielded = ARENA_NEW(s->scratch, Value *, carried + count + 1), **blocks = kept + count + 1;
  for (int i = 0; i < carried; i++) yielded[i] = op_operand(body->last, i);
  for (int i = 0; i < count; i++) {
    added[count + 1 + i] = blocks[i] = yielded[s->sums.items[i]];
    added[i] = kept[i] = block_add_argument(s->context, body, blocks[i]->type);
  }
  kept[count] = build_binary_int(&b, OP_ADDI, block_add_argument(s->context, body, type_integer(s->context, 32)), 1);
  added[count] = build_constant(&b, kept[count]->type, 0);

  Value *is_full = build_compare(&b, CMPI_EQ, kept[count], build_constant(&b, kept[count]->type, s->trips));
  Op *branch = build_if_begin(&b, is_full, value_types(s->scratch, kept, 2 * count + 1), 2 * count + 1);
  op_set_attr(s->context, branch, MARK_RARE, attr_unit(s->context));
  for (int i = 0; i < count; i++) build_compensated_sum(&b, &added[i], &added[count + 1 + i]);
  build_else(&b, branch, added);
  build_if_end(&b, branch, kept);

  for (int i = 0; i <= count; i++) yielded[carried + i] = op_result(branch, i);
  for (int i = 0; i < count; i++) yielded[s->sums.items[i]] = op_result(branch, count + 1 + i);
  op_set_operands(s->context, body->last, yielded, carried + count + 1);
}

static bool starts_from_constants(const LoopSums *s) {
  VEC_EACH (sum, s->sums)
    if (!value_is(for_init(s->loop, *sum), OP_CONSTANT)) return false;
  return true;
}

static void block_sums(LoopSums *s) {
  find_sums(s);
  bool has_totals = !is_one_block(s);
  if (!s->sums.count || (!has_totals && starts_from_constants(s))) return;
  Op *loop = s->loop;
  Builder b = builder_before(s->context, loop);
  ValueList operands = {0};
  for (int i = 0; i < loop->operand_count; i++) VEC_PUSH(s->scratch, &operands, op_operand(loop, i));
  VEC_EACH (sum, s->sums) operands.items[3 + *sum] = build_float(&b, op_result(loop, *sum)->type, -0.0);
  if (has_totals) {
    add_totals(s);
    VEC_EACH (sum, s->sums) VEC_PUSH(s->scratch, &operands, operands.items[3 + *sum]);
    VEC_PUSH(s->scratch, &operands, build_constant(&b, type_integer(s->context, 32), 0));
  }
  int count = operands.count - 3;
  Op *blocked = op_rebuild(s->context, loop, operands, value_types(s->scratch, operands.items + 3, count), count);
  Value **results = op_result_values(s->scratch, blocked);
  for (int i = 0; i < s->sums.count; i++) {
    int sum = s->sums.items[i];
    if (has_totals) results[sum] = build_binary(&b, OP_ADDF, results[loop->result_count + i], results[sum]);
    results[sum] = build_binary(&b, OP_ADDF, for_init(loop, sum), results[sum]);
  }
  op_replace(loop, results);
}

void block_loop_sums(Context *context, Op *module) {
  Arena *scratch = arena_child(context->arena);
  OpList loops = op_collect(scratch, module, OP_FOR);
  for (int i = loops.count - 1; i >= 0; i--)
    block_sums(&(LoopSums){.context = context, .scratch = scratch, .loop = loops.items[i], .trips = LOOP_BLOCK});
  arena_destroy(scratch);
}
