#include "runtime/interpreter/sums.h"

#include "sair/analysis/reduction.h"
#include "sair/dialects/linalg.h"
#include "sair/dialects/program.h"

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

// The argument of the body that an `fby` gives the result before this one, if nobody sees any result but the last.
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

// The argument of the body of `op` that holds an earlier run's `result`, or -1.
static int accumulator_of(Context *context, const Op *op, int result) {
  if (op->kind == OP_FOR || op->kind == OP_AFFINE_FOR) return 1 + result;
  if (op->kind == OP_MAP_REDUCE) return domain_rank(op) + result;
  if (op->kind == OP_MAP) return fby_argument(op, result);
  if (!op_is_linalg(op)) return -1;
  Linalg linalg = linalg_of(context, (Op *)op);
  int init = linalg.input_count + result;
  return linalg_argument(op, init) && !map_is_permutation(linalg.maps[init]) ? init : -1;
}

void sums_find(Interpreter *in, const Block *block, Code *code) {
  Arena *arena = in->context->arena;
  const Op *end = block->last;
  for (int result = 0; end && op_has(end, TERMINATOR) && result < end->operand_count; result++) {
    const Type *type = op_operand(end, result)->type;
    int argument = type_is_float(type) ? accumulator_of(in->context, block_parent(block), result) : -1;
    if (argument < 0) continue;
    Reduction reduction = reduction_between(arena, block_argument(block, argument), &end->operands[result]);
    if (reduction_sums_floats(&reduction))
      VEC_PUSH(arena, &code->sums, (Sum){type, argument, result, .remainder = ARENA_NEW(arena, Remainder, 1)});
  }
}

void sums_restart(const Code *code) {
  VEC_EACH (sum, code->sums) sum->remainder->amount = 0;
}

void sums_enter(Interpreter *in, const Code *code) {
  VEC_EACH (sum, code->sums) {
    Slot *accumulator = &in->slots[code->arguments.items[sum->argument].slot];
    in->slots[sum->held.slot] = *accumulator;
    accumulator->scalar = scalar_from_double(sum->type, -0.0);
  }
}

void sums_leave(Interpreter *in, const Code *code) {
  const Register *results = code->instructions[code->count - 1].results.items;
  VEC_EACH (sum, code->sums) {
    Slot *term = &in->slots[results[sum->result].slot];
    term->scalar = add_widely(sum->type, in->slots[sum->held.slot].scalar, term->scalar, sum->remainder);
  }
}
