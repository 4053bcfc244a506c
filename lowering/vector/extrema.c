// Cheaper forms of the maxima and arg-maxima that a vectorised loop carries.
//
// An arg-max carries, in each lane, the index at which it last took a new key. That index has 64 bits, so it takes
// twice the registers of an `f32`, and masks as wide. Within a block of 2³¹ indices, the loop instead carries a
// timestamp of 32 bits, and makes the index from it afterwards. Keys of 64 bits still gain, since all their indices
// share one timestamp.
//   for %k iter_args(%at) { yield select(%wins, f(%k), %at) }
//   →  %t = for %k iter_args(%t = -1) { yield select(%wins, %k, %t) };  %at = select(%t ≥ 0, f(%t), %at)
#include "lowering/vector/steps.h"

enum { NEVER = -1, LEAST_TRIPS = 8 };

// The carried value `result` becomes `rate · index + rest + lanes` whenever the condition of `choice` is `replaces_if`.
typedef struct {
  int result;
  bool replaces_if;
  const Op *choice;
  int64_t rate;
  Linear rest;
  Value *lanes;  // A vector, or null.
  int timestamp; // The number of the carried value that records when.
} CarriedIndex;

typedef VEC(CarriedIndex) CarriedIndexList;

// The bits of the lanes that `condition` compares, or 0.
static int compared_bits(const Value *condition) {
  if (!value_is(condition, OP_CMPI) && !value_is(condition, OP_CMPF)) return 0;
  const Type *type = op_lhs(condition->op)->type;
  return type->kind == TYPE_VECTOR && type->rank == 1 ? type->element->bits : 0;
}

static bool match_new_value(const Op *loop, const Value *value, CarriedIndex *record) {
  if (value_is(value, OP_ADDI) && !op_defines_inside(loop, op_rhs(value->op))) {
    record->lanes = op_rhs(value->op);
    value = op_lhs(value->op);
  }
  if (!value_is(value, OP_VECTOR_BROADCAST) || op_source(value->op)->type->kind != TYPE_INDEX) return false;
  record->rest = linear_of(op_source(value->op));
  record->rate = linear_remove(&record->rest, for_index(loop));
  FOR_EACH_TERM (term, &record->rest)
    if (op_defines_inside(loop, term->value)) return false;
  return true;
}

static bool match_record(const Op *loop, CarriedIndex *record) {
  const Value *carried = for_carried(loop, record->result), *next = for_yielded(loop, record->result);
  const Op *choice = record->choice = next->op;
  if (!value_is(next, OP_SELECT) || !value_only_use(next) || !value_only_use(carried) ||
      carried->first_use->owner != choice || !compared_bits(select_condition(choice)))
    return false;
  record->replaces_if = select_false(choice) == carried;
  return match_new_value(loop, select_arm(choice, record->replaces_if), record);
}

static Value *build_next_timestamp(Context *context, Op *loop, const CarriedIndex *record, const Type *type) {
  Builder b = builder_before(context, for_yield(loop));
  Value *now =
      build_cast(&b, OP_INDEX_CAST, build_binary(&b, OP_SUBI, for_index(loop), for_lower(loop)), type->element);
  now = build_splat(&b, now, (int)type->sizes[0]);
  Value *before = block_add_argument(context, op_body(loop), type), *condition = select_condition(record->choice);
  return record->replaces_if ? build_select(&b, condition, now, before) : build_select(&b, condition, before, now);
}

// Returns the loop that takes the place of `loop`. Indices that change together share a timestamp.
static Op *carry_timestamps(Builder *b, Arena *arena, Op *loop, CarriedIndexList records) {
  ValueList operands = {0}, yielded = {0};
  for (int i = 0; i < loop->operand_count; i++) VEC_PUSH(arena, &operands, op_operand(loop, i));
  for (int i = 0; i < loop->result_count; i++) VEC_PUSH(arena, &yielded, for_yielded(loop, i));
  VEC_EACH (record, records) {
    const CarriedIndex *same = records.items;
    while (select_condition(same->choice) != select_condition(record->choice) ||
           same->replaces_if != record->replaces_if)
      same++;
    record->timestamp = same == record ? yielded.count : same->timestamp;
    if (same != record) continue;
    const Type *type =
        type_with_element(b->context, record->choice->results->type,
                          type_integer(b->context, compared_bits(select_condition(record->choice)) > 32 ? 64 : 32));
    Builder before = builder_before(b->context, loop);
    VEC_PUSH(arena, &operands, build_constant(&before, type, NEVER));
    VEC_PUSH(arena, &yielded, build_next_timestamp(b->context, loop, record, type));
  }
  op_set_operands(b->context, for_yield(loop), yielded.items, yielded.count);
  Op *rebuilt = op_rebuild(b->context, loop, operands, value_types(arena, yielded.items, yielded.count), yielded.count);
  op_erase(loop);
  return rebuilt;
}

static Value *build_recorded(Builder *b, const Op *loop, const CarriedIndex *record) {
  Value *timestamp = op_result(loop, record->timestamp), *before = for_init(loop, record->result);
  Value *start = build_binary_int(b, OP_MULI, for_lower(loop), record->rate);
  Value *index = build_splat(b, build_binary(b, OP_ADDI, start, build_linear(b, &record->rest)), lane_count(timestamp));
  Value *since = build_binary_int(b, OP_MULI, build_cast(b, OP_INDEX_CAST, timestamp, index->type), record->rate);
  index = build_binary(b, OP_ADDI, index, since);
  if (record->lanes) index = build_binary(b, OP_ADDI, index, record->lanes);
  return build_select(b, build_compare(b, CMPI_EQ, timestamp, build_constant(b, timestamp->type, NEVER)), before,
                      index);
}

static void narrow_indices_of(const LoopPass *pass, Op *loop) {
  CarriedIndexList records = {0};
  for (int i = 0; i < loop->result_count; i++) {
    CarriedIndex record = {.result = i};
    if (match_record(loop, &record)) VEC_PUSH(pass->scratch, &records, record);
  }
  int64_t step;
  if (!records.count || for_index(loop)->type->kind != TYPE_INDEX || !value_constant(for_step(loop), &step) ||
      step <= 0 || step > INT32_MAX)
    return;
  Linear extent = for_extent(loop);
  if (linear_max(&extent) < LEAST_TRIPS * step) return;
  Builder b = builder_before(pass->context, loop);
  Op *blocks = loop_begin_blocks(&b, pass->scratch, loop, build_index(&b, round_up(INT64_C(1) << 31, step)));
  loop = carry_timestamps(&b, pass->scratch, loop, records);
  Value **results = op_result_values(pass->scratch, loop);
  VEC_EACH (record, records) results[record->result] = build_recorded(&b, loop, record);
  build_for_end(&b, blocks, results);
}

void narrow_arg_indices(const LoopPass *pass) {
  OpList loops = op_collect(pass->scratch, pass->function, OP_FOR);
  VEC_EACH (loop, loops) narrow_indices_of(pass, *loop);
}

// On some processors an exact maximum is a minimum between negations. There, a loop that carries a maximum carries its
// negation instead.
//   %r = for iter_args(%m = %a) { yield max(%m, %x) }   →   %r = -(for iter_args(%m = -%a) { yield min(%m, -%x) })

static bool carries_maximum(const Op *loop, int result) {
  const Value *value = for_carried(loop, result);
  for (const Op *op; (op = value_only_user(value)) && op->kind == OP_MAXIMUMF && op->block == op_body(loop);)
    value = op->results;
  return value->op && value_only_user(value) && value == for_yielded(loop, result);
}

static void negate_carried(Context *context, Op *loop, int result) {
  Builder b = builder_before(context, loop);
  use_set(for_init_use(loop, result), build_unary(&b, OP_NEGF, for_init(loop, result)));
  for (Value *held = for_carried(loop, result); value_only_user(held)->kind == OP_MAXIMUMF;) {
    Op *link = value_only_user(held);
    b = builder_before(context, link);
    held = build_binary(&b, OP_MINIMUMF, held, build_unary(&b, OP_NEGF, op_other_side(link, held)));
    op_replace(link, &held);
  }
  b = builder_after(context, loop);
  Value *maximum = build_unary(&b, OP_NEGF, op_result(loop, result));
  value_replace_uses(op_result(loop, result), maximum);
  use_set(op_source_use(maximum->op), op_result(loop, result));
}

void negate_maxima(const LoopPass *pass) {
  if (!pass->machine->prefers_minimum) return;
  OpList loops = op_collect(pass->scratch, pass->function, OP_FOR);
  VEC_EACH (loop, loops)
    for (int i = 0; i < (*loop)->result_count; i++)
      if (type_element(op_result(*loop, i)->type)->bits >= 32 && carries_maximum(*loop, i))
        negate_carried(pass->context, *loop, i);
}
