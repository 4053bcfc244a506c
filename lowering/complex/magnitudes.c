// A magnitude that is only compared needs neither its root nor its scaling: the bound is squared instead, once.
//   abs(z) <= 2        re(z)² + im(z)² <= 4.0000005, the largest number whose root rounds to 2
//   z * conj(z)        re(z)² + im(z)², a real number
#include "lowering/complex/steps.h"
#include "lowering/math/math.h"

enum { MAX_DEPTH = 4, MAX_DISTANCE = 32 }; // How far the two searches below look.

static Parts build_parts(Builder *b, Value *z) {
  Value *re = build_complex_op(b, OP_COMPLEX_RE, z, NULL);
  return (Parts){re, build_complex_op(b, OP_COMPLEX_IM, z, NULL)};
}

// Whether `value` is likely to be computed less often than the ops of `block`.
static bool is_settled(const Value *value, const Block *block, int depth) {
  if (value_block(value) != block) return true;
  if (!value->op) return op_has(block_parent(block), IN_PROGRAM);
  if (!op_has(value->op, PURE) || depth == MAX_DEPTH) return false;
  for (int i = 0; i < value->op->operand_count; i++)
    if (!is_settled(op_operand(value->op, i), block, depth + 1)) return false;
  return true;
}

// Of the numbers whose root rounds to `bound`, the largest (`step` is 1) or the least (-1). It is the square of the
// bound or a neighbour of that. A negative bound lies below all squares as it is.
static Value *build_threshold(Formula *f, Value *bound, int step) {
  Value *square = multiply(f, bound, bound);
  Value *neighbour = from_bits(f, build_binary_int(f->b, OP_ADDI, bits_of(f, square), step));
  Value *is_alike = build_compare(f->b, CMPF_OEQ, build_unary(f->b, OP_SQRT, neighbour), bound);
  Value *threshold = choose(f, is_alike, neighbour, square);
  return choose(f, test(f, bound, CMPF_OLT, 0), bound, threshold);
}

// The operand number `side` of `compare` is a magnitude.
static void compare_squares(Context *context, Op *compare, int side) {
  int relation = compare_predicate(compare) - (compare_predicate(compare) >= CMPF_UEQ ? CMPF_UEQ - CMPF_OEQ : 0);
  Value *bound = op_operand(compare, !side);
  if (relation < CMPF_OGT || relation > CMPF_OLE || !is_settled(bound, compare->block, 0)) return;
  Builder b = builder_before(context, compare);
  Formula f = formula_for(&b, bound->type, false);
  Op *norm = op_operand(compare, side)->op;
  Parts z = build_parts(&b, op_operand(norm, 0));
  Value *scale = build_safe_scale(&b, bound);
  if (!value_equals(scale, scalar_from_double(f.type, 1))) {
    z.re = multiply(&f, z.re, scale);
    z.im = multiply(&f, z.im, scale);
    bound = multiply(&f, bound, scale);
  }
  bool ties_are_small = (relation == CMPF_OLE || relation == CMPF_OGT) == (side == 0);
  use_set(&compare->operands[!side], build_threshold(&f, bound, ties_are_small ? 1 : -1));
  use_set(&compare->operands[side], build_sum_of_squares(&b, z));
  if (!op_is_used(norm)) op_erase(norm);
}

static bool follows_without_writes(const Op *first, const Op *second) {
  for (int distance = 0; first && distance < MAX_DISTANCE && !(op_effects(first) & WRITES); distance++)
    if ((first = first->next) == second) return true;
  return false;
}

static bool values_equal(const Value *x, const Value *y, int depth) {
  if (x == y) return true;
  const Op *a = x->op, *b = y->op;
  if (!a || !b || a->kind != b->kind || a->attrs != b->attrs || a->operand_count != b->operand_count ||
      x->type != y->type || x->index != y->index || depth == MAX_DEPTH)
    return false;
  bool reads_alike = a->kind == OP_LOAD && (follows_without_writes(a, b) || follows_without_writes(b, a));
  if (!reads_alike && !op_has(a, PURE)) return false;
  for (int i = 0; i < a->operand_count; i++)
    if (!values_equal(op_operand(a, i), op_operand(b, i), depth + 1)) return false;
  return true;
}

// Whether the factor number `side` is the conjugate of the other.
static bool is_square_of_magnitude(const Op *product, int side) {
  const Value *factor = op_operand(product, side);
  return value_is(factor, OP_COMPLEX_CONJ) && values_equal(op_operand(factor->op, 0), op_operand(product, !side), 0);
}

void shorten_magnitudes(Context *context, Arena *scratch, Op *module) {
  OpList comparisons = op_collect(scratch, module, OP_CMPF), products = op_collect(scratch, module, OP_COMPLEX_MUL);
  VEC_EACH (compare, comparisons)
    for (int side = 0; side < 2; side++)
      if (value_is(op_operand(*compare, side), OP_COMPLEX_ABS)) compare_squares(context, *compare, side);
  VEC_EACH (product, products) {
    bool is_left = is_square_of_magnitude(*product, 0);
    if (!is_left && !is_square_of_magnitude(*product, 1)) continue;
    Builder b = builder_before(context, *product);
    Value *z = op_operand(*product, is_left), *square = build_sum_of_squares(&b, build_parts(&b, z));
    op_replace(*product, (Value *[]){build_conversion(&b, square, z->type, false)});
  }
}
