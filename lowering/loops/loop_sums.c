// Blocks the sums that a hand-written loop carries. The loop keeps its bounds, and counts its own trips:
//   %sum = for … iter_args(%acc = %init) { yield %acc + %x }
//   →  %block, %total = for … iter_args(-0, -0) { %block += %x;  if (every 32nd trip) %total += %block };
//      %sum = %init + (%total + %block)
// So a loop inside another is one term of the outer sum.
#include "lowering/loops/steps.h"

// The errors of nested loops add up, so their blocks are shorter than those of a program. Vectors are carried by a
// kernel that was laid out by hand, which has no time to spare.
enum { SCALAR_BLOCK = SUM_BLOCK / 4, VECTOR_BLOCK = SUM_BLOCK };

typedef struct {
  Context *context;
  Arena *scratch;
  Op *loop;
  int first_init; // The position of the first init among the loop's operands.
  VEC(CarriedSum) sums;
  int64_t trips; // Of one block.
} CarriedSums;

static void find_sums(CarriedSums *s) {
  CarriedSum sum;
  for (int i = 0; i < s->loop->operand_count - s->first_init; i++) {
    if (!loop_carries_sum(s->scratch, s->loop, i, &sum)) continue;
    mark_accumulations(s->context, &sum.before);
    mark_accumulations(s->context, &sum.body);
    VEC_PUSH(s->scratch, &s->sums, sum);
    int64_t terms = block_length(sum.body.type, type_is_scalar(sum.body.type) ? SCALAR_BLOCK : VECTOR_BLOCK);
    s->trips = min_int(s->trips, ceil_div(terms, sum.before.links.count + sum.body.links.count));
  }
}

static bool is_one_block(const CarriedSums *s) {
  Scalar lower, upper, step;
  int64_t extent;
  return s->loop->kind == OP_FOR && value_constant(for_lower(s->loop), &lower) &&
         value_constant(for_upper(s->loop), &upper) && value_constant(for_step(s->loop), &step) &&
         !__builtin_sub_overflow(upper, lower, &extent) && extent / s->trips <= step;
}

static ValueList operands_of(Arena *arena, const Op *op) {
  return (ValueList){op_operand_values(arena, op, 0), op->operand_count, op->operand_count};
}

// Makes the body carry a total for each sum, and then the count of trips.
static void add_totals(const CarriedSums *s, Block *body) {
  Builder b = builder_at_end(s->context, body, s->loop->loc);
  int count = s->sums.count;
  Value **kept = ARENA_NEW(s->scratch, Value *, 2 * count + 1), **added = ARENA_NEW(s->scratch, Value *, 2 * count + 1);
  Value **blocks = kept + count + 1;
  ValueList yielded = operands_of(s->scratch, body->last);
  for (int i = 0; i < count; i++) {
    added[count + 1 + i] = blocks[i] = yielded.items[s->sums.items[i].init];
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

  for (int i = 0; i <= count; i++) VEC_PUSH(s->scratch, &yielded, op_result(branch, i));
  for (int i = 0; i < count; i++) yielded.items[s->sums.items[i].init] = op_result(branch, count + 1 + i);
  op_set_operands(s->context, body->last, yielded.items, yielded.count);
}

// Makes the condition of an `scf.while` forward the values that the loop now carries in addition.
static void pass_through_condition(const CarriedSums *s, ValueList inits) {
  Block *before = op_body(s->loop);
  ValueList passed = operands_of(s->scratch, before->last);
  for (int i = before->arguments.count; i < inits.count; i++)
    VEC_PUSH(s->scratch, &passed, block_add_argument(s->context, before, inits.items[i]->type));
  op_set_operands(s->context, before->last, passed.items, passed.count);
}

static bool starts_from_constants(const CarriedSums *s) {
  VEC_EACH (sum, s->sums)
    if (!value_is(op_operand(s->loop, s->first_init + sum->init), OP_CONSTANT)) return false;
  return true;
}

static void block_sums(CarriedSums *s) {
  find_sums(s);
  bool has_totals = !is_one_block(s);
  if (!s->sums.count || (!has_totals && starts_from_constants(s))) return;
  Op *loop = s->loop;
  Block *body = loop->regions[loop->region_count - 1].first;
  Builder b = builder_before(s->context, loop);
  ValueList operands = operands_of(s->scratch, loop);
  VEC_EACH (sum, s->sums) operands.items[s->first_init + sum->init] = build_float(&b, sum->body.type, -0.0);
  if (has_totals) {
    add_totals(s, body);
    VEC_EACH (sum, s->sums) VEC_PUSH(s->scratch, &operands, build_float(&b, sum->body.type, -0.0));
    VEC_PUSH(s->scratch, &operands, build_constant(&b, type_integer(s->context, 32), 0));
  }
  if (loop->kind == OP_WHILE) pass_through_condition(s, operands);
  int first = loop->kind == OP_FOR, count = body->arguments.count - first;
  Op *blocked =
      op_rebuild(s->context, loop, operands, value_types(s->scratch, body->arguments.items + first, count), count);
  Value **results = op_result_values(s->scratch, blocked);
  for (int i = 0; i < s->sums.count; i++) {
    const CarriedSum *sum = &s->sums.items[i];
    Value **result = &results[sum->result];
    if (has_totals) *result = build_binary(&b, OP_ADDF, results[loop->result_count + i], *result);
    *result = build_binary(&b, OP_ADDF, op_operand(loop, s->first_init + sum->init), *result);
  }
  op_replace(loop, results);
}

void block_loop_sums(Context *context, Op *module) {
  Arena *scratch = arena_child(context->arena);
  OpList loops = {0};
  WALK_OPS (op, module)
    if (op->kind == OP_FOR || op->kind == OP_WHILE) VEC_PUSH(scratch, &loops, op);
  while (loops.count) {
    Op *loop = VEC_POP(&loops);
    block_sums(&(CarriedSums){context, scratch, loop, loop->kind == OP_FOR ? 3 : 0, .trips = INT64_MAX});
  }
  arena_destroy(scratch);
}
