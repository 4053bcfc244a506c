// Where the innermost extent is also the stride of the next loop, and doubles or halves from round to round, some
// rounds have too few points there for lanes. With that extent a constant their subscripts are affine, and the lanes
// can go along the next loop.
//   for p { for q in 0..span { Y[2 * span * p + q] = … } }
//   →  if span == 1 { for p { Y[2 * p] = … } } else if span == 2 { … } else if span == 4 { … } else { as before }
#include "lowering/raise/rounds.h"
#include "lowering/rewrite/rewrite.h"

enum { LONGEST_SHORT_ROW = 4, MAX_SPECIALIZED_OPS = 200 };

// Its innermost loop runs `size / divisor` times.
typedef struct {
  Value *size;
  Scalar divisor;
} Row;

static bool find_row(const Rounds *rounds, const Op *access, Row *row) {
  const Op *loop = op_parent(access);
  *row = (Row){loop->kind == OP_FOR && value_equals(for_lower(loop), 0) ? for_upper(loop) : NULL, 1};
  if (!row->size || !varies_by_round(rounds, row->size) || !is_control(rounds, row->size) || op_holds(loop, OP_FOR))
    return false;
  const Op *quotient = row->size->op;
  bool divides = quotient && (quotient->kind == OP_DIVSI || quotient->kind == OP_FLOORDIVSI);
  Scalar divisor;
  if (divides && value_constant(op_operand(quotient, 1), &divisor) && divisor > 0 && divisor <= INT8_MAX)
    *row = (Row){op_operand(quotient, 0), divisor};
  for (int dim = 0; dim < access_memref(access)->type->rank; dim++) {
    Value *stride = run_time_stride(rounds, access_index(access, dim));
    Linear sum = stride ? linear_of(stride) : linear_constant(0), size = linear_of(row->size);
    if (sum.count == 1 && size.count == 1 && sum.terms->value == size.terms->value) return true;
  }
  return false;
}

// The work is small, and only its stores tell of it.
static bool work_may_be_copied(const Rounds *rounds) {
  int count = 0;
  for (Op *op = rounds->work; op->next; op = op->next) {
    WALK_OPS_FROM (inner, op) count++;
    for (int i = 0; i < op->result_count; i++)
      FOR_EACH_USE (use, op_result(op, i))
        if (use->owner == rounds_body(rounds)->last) return false;
  }
  return count <= MAX_SPECIALIZED_OPS;
}

static void build_work_for(Builder *b, Arena *arena, OpList ops, Value *size, Value *constant) {
  Map copies = {.arena = arena};
  map_put(&copies, size, constant);
  VEC_EACH (op, ops)
    if (*op != size->op) build_clone(b, *op, &copies);
}

void specialize_short_rows(Rewriter *r, const Rounds *rounds) {
  OpList stores = op_collect(r->arena, rounds->loop, OP_STORE);
  Row row;
  while (stores.count && !find_row(rounds, VEC_LAST(stores), &row)) stores.count--;
  if (!stores.count || !work_may_be_copied(rounds)) return;
  OpList copied = {0}, work = {0}; // The first has the control too, which may then fold.
  FOR_EACH_OP (op, rounds_body(rounds)) {
    if (op->next && (work.count || op == rounds->work)) VEC_PUSH(r->arena, &work, op);
    if (op->next && (work.count || !op->region_count)) VEC_PUSH(r->arena, &copied, op);
  }
  Builder b = builder_at_end(r->context, rounds_body(rounds), rounds->loop->loc);
  for (int64_t length = 1; length <= LONGEST_SHORT_ROW; length *= 2) {
    Value *size = build_index(&b, length * row.divisor);
    Op *branch = build_if_begin(&b, build_compare(&b, CMPI_EQ, row.size, size), NULL, 0);
    build_work_for(&b, r->arena, copied, row.size, size);
    build_else(&b, branch, NULL);
  }
  VEC_EACH (op, work) op_move(*op, b.block, NULL);
  while (b.block != rounds_body(rounds)) build_if_end(&b, block_parent(b.block), NULL);
}
