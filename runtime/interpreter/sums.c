// Wide sums: the reference that relaxed floats are held to. Compiled code may add a sum's terms in any order, so the
// interpreter computes the sum to twice the precision, as the float that the program sees and a remainder.
//
// A block that adds to a sum runs on an accumulator of zero, and so yields its term alone, which is then added widely:
//   %next = arith.addf %sum, %x      runs as      term = -0.0 + x;  sum, remainder = two_sum(sum, remainder, term)
#include "runtime/interpreter/instructions.h"

#include "sair/analysis/analysis.h"

#include <math.h>

// Knuth's two-sum.
Scalar add_widely(const Type *type, Scalar total, Scalar term, Remainder *remainder) {
  double a = scalar_to_double(type, total), b = scalar_to_double(type, term), sum = a + b, from_b = sum - a;
  double error = (a - (sum - from_b)) + (b - from_b) + (remainder->total == total ? remainder->amount : 0);
  total = scalar_from_double(type, isfinite(error) && error != 0 ? sum + error : sum);
  error += sum - scalar_to_double(type, total);
  *remainder = (Remainder){total, isfinite(error) ? error : 0};
  return total;
}

RuntimeValue total_load(Interpreter *in, const StridedView *view, const int64_t *indices) {
  view_load(in, view, indices);
  return (RuntimeValue){scalar_from_double(view->element, -0.0)};
}

void total_store(Interpreter *in, const StridedView *view, const int64_t *indices, RuntimeValue term) {
  Scalar total = view_load(in, view, indices).scalar;
  Remainder *kept = buffer_remainder(in, view->buffer, view_offset(view, indices)), remainder = *kept;
  view_store(in, view, indices, (RuntimeValue){add_widely(view->element, total, term.scalar, &remainder)});
  *kept = remainder;
}

void totals_find(Interpreter *in, const Op *loop) {
  AccumulationList totals = loop_totals_and_bins(in->context->arena, loop);
  VEC_EACH (total, totals) {
    if (total->load) map_put(&in->totals, total->load, total);
    map_put(&in->totals, total->op, total);
  }
}

void bins_find(Interpreter *in, const Op *map) {
  WALK_OPS (store, map) {
    ScatterUpdate update = op_is_scatter(map, store) ? update_of(in->context->arena, store) : (ScatterUpdate){0};
    if (!update.load || !reduction_sums_floats(&update.reduction)) continue;
    map_put(&in->totals, update.load, store);
    map_put(&in->totals, store, store);
  }
}

// The argument of the body of `map` that receives the previous value of `result` through an `fby`, provided that only
// the last value is seen outside. Otherwise -1.
static int fby_argument(const Op *map, int result) {
  const Use *carried = NULL;
  FOR_EACH_USE (use, op_result(map, result)) {
    if (use->owner->kind == OP_PROJ_LAST) continue;
    if (carried || use->owner->kind != OP_FBY || use_input_index(use) != 1) return -1;
    carried = use;
  }
  const Use *read = carried ? carried->owner->results->first_use : NULL;
  return read && !read->next && read->owner == map ? use_index(read) : -1;
}

// The argument of the body of `op` that holds the previous iteration's `result`, or -1.
static int accumulator_of(Interpreter *in, const Op *op, int result) {
  if (op->kind == OP_FOR || op->kind == OP_AFFINE_FOR) return 1 + result;
  if (op->kind == OP_MAP_REDUCE) return domain_rank(op) + result;
  if (op->kind == OP_MAP) return fby_argument(op, result);
  if (!op_is_linalg(op)) return -1;
  Linalg linalg = linalg_of(in->context, op);
  int init = linalg.input_count + result;
  return linalg_argument(op, init) && (!map_is_permutation(linalg.maps[init]) || map_get(&in->totals, op)) ? init : -1;
}

// The two blocks of an `scf.while` add to one sum.
static void find_while_sums(Interpreter *in, const Block *block, DecodedBlock *code) {
  Arena *arena = in->context->arena;
  const Op *loop = block_parent(block);
  CarriedSum sum;
  for (int i = 0; i < loop->operand_count; i++) {
    if (!loop_carries_sum(arena, loop, i, &sum)) continue;
    const Use *init = &loop->operands[i];
    if (!map_get(&in->totals, init)) map_put(&in->totals, init, ARENA_NEW(arena, Remainder, 1));
    bool is_before = block == op_body(loop);
    VEC_PUSH(arena, &code->sums,
             (WideSum){sum.body.type, is_before ? i : sum.result, is_before ? 1 + sum.result : i,
                       .remainder = map_get(&in->totals, init)});
  }
}

void sums_find(Interpreter *in, const Block *block, DecodedBlock *code) {
  Arena *arena = in->context->arena;
  const Op *end = block->last, *op = block_parent(block);
  if (op->kind == OP_WHILE) find_while_sums(in, block, code);
  for (int result = 0; end && op_has(end, TERMINATOR) && result < end->operand_count; result++) {
    const Type *type = op_operand(end, result)->type;
    bool is_float = type_is_float(type->kind == TYPE_VECTOR ? type->element : type);
    int argument = is_float ? accumulator_of(in, op, result) : -1;
    if (argument < 0) continue;
    Reduction reduction = reduction_between(arena, block_argument(block, argument), &end->operands[result]);
    if (!reduction_sums_floats(&reduction)) continue;
    if (!op_is_linalg(op))
      VEC_PUSH(arena, &code->sums, (WideSum){type, argument, result, .remainder = ARENA_NEW(arena, Remainder, 1)});
    else if (type_is_scalar(type))
      VEC_PUSH(arena, &code->summed_inits, argument);
  }
}

void sums_restart(const DecodedBlock *code) {
  VEC_EACH (sum, code->sums) sum->remainder->amount = 0;
}

static RuntimeValue zero_of(Interpreter *in, const Type *type) {
  RuntimeValue zero = {scalar_from_double(type_element(type), -0.0)};
  if (type_is_scalar(type)) return zero;
  ArrayObject *vector = array_of_type(in, type, NULL, ORIGIN_AUTOMATIC);
  view_fill(in, &vector->view, zero);
  return (RuntimeValue){.array = vector};
}

void sums_enter(Interpreter *in, const DecodedBlock *code) {
  VEC_EACH (sum, code->sums) {
    RuntimeValue *accumulator = &in->slots[code->arguments.items[sum->argument].slot];
    in->slots[sum->held.slot] = *accumulator;
    *accumulator = zero_of(in, sum->type);
  }
}

static void add_lanes(Interpreter *in, RuntimeValue *held, Register terms) {
  const StridedView *from = &in->slots[terms.slot].array->view;
  ArrayObject *total = array_unshare(in, held->array);
  *held = (RuntimeValue){0};
  FOR_EACH_ELEMENT (lane, from) total_store(in, &total->view, lane, view_load(in, from, lane));
  register_move(in, terms, (RuntimeValue){.array = total});
}

void sums_leave(Interpreter *in, const DecodedBlock *code) {
  const Register *results = code->instructions[code->count - 1].results.items;
  VEC_EACH (sum, code->sums) {
    RuntimeValue *term = &in->slots[results[sum->result].slot], *held = &in->slots[sum->held.slot];
    if (type_is_scalar(sum->type))
      term->scalar = add_widely(sum->type, held->scalar, term->scalar, sum->remainder);
    else
      add_lanes(in, held, results[sum->result]);
  }
}
