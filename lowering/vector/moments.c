// An arg-max carries, in each lane, the index at which it last took a new key. That has 64 bits, and so takes twice the
// registers of an `f32`, and masks as wide. Within a block of 2³¹ indices, the loop carries the moment in 32 bits
// instead, and makes the index from it afterwards. Keys of 64 bits still gain, since all indices share one moment.
//   for %k iter_args(%at) { yield select(%wins, f(%k), %at) }
//   →  %t = for %k iter_args(%t = -1) { yield select(%wins, %k, %t) };  %at = select(%t ≥ 0, f(%t), %at)
#include "lowering/rewrite/rewrite.h"
#include "lowering/vector/steps.h"
#include "sair/support/support.h"

enum { NEVER = -1, LEAST_TRIPS = 8 };

// Carried value number `result` becomes  `rate` · index + `rest` + `lanes`  whenever `choice` takes operand `taken`.
typedef struct {
  int result, taken;
  const Op *choice;
  int64_t rate;
  Linear rest;
  Value *lanes; // A vector, or null.
  int moment;   // The carried value that records when.
} Record;

typedef VEC(Record) RecordList;

// The bits of the lanes that `condition` compares, or 0.
static int compared_bits(const Value *condition) {
  if (!value_is(condition, OP_CMPI) && !value_is(condition, OP_CMPF)) return 0;
  const Type *type = op_operand(condition->op, 0)->type;
  return type->kind == TYPE_VECTOR && type->rank == 1 ? type->element->bits : 0;
}

static bool match_new_value(const Op *loop, const Value *value, Record *record) {
  if (value_is(value, OP_ADDI) && !op_defines_inside(loop, op_operand(value->op, 1))) {
    record->lanes = op_operand(value->op, 1);
    value = op_operand(value->op, 0);
  }
  if (!value_is(value, OP_VECTOR_BROADCAST) || op_operand(value->op, 0)->type->kind != TYPE_INDEX) return false;
  record->rest = linear_of(op_operand(value->op, 0));
  record->rate = linear_remove(&record->rest, for_index(loop));
  FOR_EACH_TERM (term, &record->rest)
    if (op_defines_inside(loop, term->value)) return false;
  return true;
}

static bool match_record(const Op *loop, Record *record) {
  const Value *carried = for_carried(loop, record->result), *next = op_operand(for_yield(loop), record->result);
  const Op *choice = record->choice = next->op;
  if (!value_is(next, OP_SELECT) || !value_only_use(next) || !value_only_use(carried) ||
      carried->first_use->owner != choice || !compared_bits(op_operand(choice, 0)))
    return false;
  record->taken = op_operand(choice, 2) == carried ? 1 : 2;
  return match_new_value(loop, op_operand(choice, record->taken), record);
}

static Value *build_next_moment(Context *context, Op *loop, const Record *record, const Type *type) {
  Builder b = builder_before(context, for_yield(loop));
  Value *now =
      build_cast(&b, OP_INDEX_CAST, build_binary(&b, OP_SUBI, for_index(loop), for_lower(loop)), type->element);
  Value *choices[2];
  choices[record->taken - 1] = build_splat(&b, now, (int)type->sizes[0]);
  choices[2 - record->taken] = block_add_argument(context, op_body(loop), type);
  return build_select(&b, op_operand(record->choice, 0), choices[0], choices[1]);
}

// Returns the loop that takes the place of `loop`. Records that change together share a moment.
static Op *carry_moments(Builder *b, Arena *arena, Op *loop, RecordList records) {
  ValueList operands = {0}, yielded = {0};
  for (int i = 0; i < loop->operand_count; i++) VEC_PUSH(arena, &operands, op_operand(loop, i));
  for (int i = 0; i < loop->result_count; i++) VEC_PUSH(arena, &yielded, op_operand(for_yield(loop), i));
  VEC_EACH (record, records) {
    const Record *same = records.items;
    while (op_operand(same->choice, 0) != op_operand(record->choice, 0) || same->taken != record->taken) same++;
    record->moment = same == record ? yielded.count : same->moment;
    if (same != record) continue;
    const Type *type =
        type_with_element(b->context, record->choice->results->type,
                          type_integer(b->context, compared_bits(op_operand(record->choice, 0)) > 32 ? 64 : 32));
    Builder before = builder_before(b->context, loop);
    VEC_PUSH(arena, &operands, build_constant(&before, type, NEVER));
    VEC_PUSH(arena, &yielded, build_next_moment(b->context, loop, record, type));
  }
  op_set_operands(b->context, for_yield(loop), yielded.items, yielded.count);
  Op *rebuilt = op_rebuild(b->context, loop, operands, value_types(arena, yielded.items, yielded.count), yielded.count);
  op_erase(loop);
  return rebuilt;
}

static Value *build_recorded(Builder *b, const Op *loop, const Record *record) {
  Value *moment = op_result(loop, record->moment), *before = for_init(loop, record->result);
  Value *start = build_binary_int(b, OP_MULI, for_lower(loop), record->rate);
  Value *index = build_splat(b, build_binary(b, OP_ADDI, start, build_linear(b, &record->rest)), lane_count(moment));
  Value *since = build_binary_int(b, OP_MULI, build_cast(b, OP_INDEX_CAST, moment, index->type), record->rate);
  index = build_binary(b, OP_ADDI, index, since);
  if (record->lanes) index = build_binary(b, OP_ADDI, index, record->lanes);
  return build_select(b, build_compare(b, CMPI_EQ, moment, build_constant(b, moment->type, NEVER)), before, index);
}

static void narrow_moments_of(const LoopPass *pass, Op *loop) {
  RecordList records = {0};
  for (int i = 0; i < loop->result_count; i++) {
    Record record = {.result = i};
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
  loop = carry_moments(&b, pass->scratch, loop, records);
  Value **results = op_result_values(pass->scratch, loop);
  VEC_EACH (record, records) results[record->result] = build_recorded(&b, loop, record);
  build_for_end(&b, blocks, results);
}

void narrow_moments(const LoopPass *pass) {
  OpList loops = op_collect(pass->scratch, pass->function, OP_FOR);
  VEC_EACH (loop, loops) narrow_moments_of(pass, *loop);
}
