// Powers. For a whole or half y up to MOST_SMALL_POWER in size, x, its root, or the reciprocal of either is multiplied
// by itself. Each step is chosen by a select, so a constant y leaves only its own steps, and gives the same bits as one
// that varies.
#include <math.h>

#include "lowering/math/math.h"

enum { MOST_SMALL_POWER = 8 };

// `f32` is multiplied in `f64`, which needs no tails.
static Long choose_long(Formula *f, Value *condition, Long x, Long y) {
  Value *head = choose(f, condition, x.head, y.head);
  return (Long){head, x.tail ? choose(f, condition, x.tail, y.tail) : NULL};
}

static Long long_multiply(Formula *f, Long x, Long y) {
  if (!x.tail) return (Long){multiply(f, x.head, y.head), NULL};
  Long product = long_times(f, x, y.head);
  return (Long){product.head, fused(f, x.head, y.tail, product.tail)};
}

// Unlike `sqrt`, `pow` takes -0 and -∞ for positive.
static Long long_root(Formula *f, Long x) {
  Value *is_infinite = test(f, x.head, CMPF_OEQ, -INFINITY), *infinity = number(f, INFINITY);
  Value *root = build_unary(f->b, OP_SQRT, choose(f, is_infinite, infinity, plus(f, x.head, 0)));
  if (!x.tail) return (Long){root, NULL};
  Value *rest = fused(f, negate(f, root), root, x.head);
  return (Long){root, divide(f, rest, add(f, root, root))};
}

static Long long_reciprocal(Formula *f, Long x) {
  Value *one = number(f, 1), *head = divide(f, one, x.head);
  if (!x.tail) return (Long){head, NULL};
  Value *negated = negate(f, head);
  return (Long){head, multiply(f, fused(f, negated, x.tail, fused(f, negated, x.head, one)), head)};
}

// By squaring, from the highest bit of `count`, a vector of `i32`s below 2 · MOST_SMALL_POWER.
static Long long_power(Formula *f, Long base, Value *count) {
  Builder *b = f->b;
  Long power = base;
  for (int bit = MOST_SMALL_POWER / 2; bit; bit /= 2) {
    Value *zero = build_constant(b, count->type, 0);
    Value *has_bit = build_compare(b, CMPI_NE, build_binary_int(b, OP_ANDI, count, bit), zero);
    Value *has_begun = build_compare(b, CMPI_NE, build_binary_int(b, OP_ANDI, count, INT64_C(-2) * bit), zero);
    Long square = long_multiply(f, power, power);
    power = choose_long(f, has_begun, choose_long(f, has_bit, long_multiply(f, square, base), square), power);
  }
  return power;
}

// With one rounding, `f32` gives what `f64` would be rounded to.
static bool takes_one_operation(const Formula *f, const Value *y) {
  const double powers[] = {-1, 0.5, 1, 2};
  for (int i = 0; i < COUNT_OF(powers); i++)
    if (value_equals(y, scalar_from_double(type_element(f->type), powers[i]))) return true;
  return false;
}

static Value *multiplied_out(Formula *f, Value *x, Value *y) {
  Builder *b = f->b;
  Formula wide = takes_one_operation(f, y) ? *f : in_f64(f);
  Value *is_half = has_fraction(f, y), *size = magnitude(f, y);
  Value *factors = choose(f, is_half, add(f, size, size), size);
  Long base = {build_cast(b, OP_EXTF, x, wide.type), f->is_f64 ? number(f, 0) : NULL};
  base = choose_long(&wide, is_half, long_root(&wide, base), base);
  base = choose_long(&wide, test(f, y, CMPF_OLT, 0), long_reciprocal(&wide, base), base);
  const Type *counts = type_with_element(b->context, f->type, type_integer(b->context, 32));
  Long power = long_power(&wide, base, build_cast(b, OP_FPTOSI, factors, counts));
  Value *result = build_cast(b, OP_TRUNCF, power.head, f->type);
  if (power.tail) {
    // A square is x · x. The tail of a zero, an infinity or a NaN means nothing.
    Value *wants_tail = test(f, y, CMPF_ONE, 2), *tail_size = magnitude(f, power.tail);
    wants_tail = both(f, wants_tail, test(f, factors, CMPF_OGT, 1));
    Value *has_tail = both(f, build_compare(b, CMPF_OLT, tail_size, magnitude(f, result)), wants_tail);
    result = choose(f, has_tail, add(f, result, power.tail), result);
  }
  Value *is_one = test(f, y, CMPF_OEQ, 0);
  return choose(f, is_one, number(f, 1), result);
}

// What the quotient lost counts twice.
static Value *double_root_cubed(Formula *f, Value *x, Value *r, Value *reciprocal) {
  Value *negated = negate(f, x), *lost = fused(f, negated, reciprocal, number(f, 1));
  Value *cube = multiply(f, r, reciprocal);
  return fused(f, r, reciprocal, multiply(f, cube, add(f, lost, lost)));
}

// With e = 1 - x·r², the power is r³ · (1 + 3e/2).
static Value *single_root_cubed(Formula *f, Value *x, Value *r) {
  Long square = long_product(f, r, r);
  Value *negated = negate(f, x), *e = fused(f, negated, square.head, number(f, 1));
  e = times(f, fused(f, negated, square.tail, e), 1.5);
  return fused(f, square.head, r, multiply(f, r, fused(f, square.head, e, square.tail)));
}

// The power -3/2 of an inverse-square law takes one root and one quotient, neither of which waits for the other. A
// special value gives NaN here, and near the least normal number the correction underflows.
static Value *reciprocal_root_cubed(Formula *f, Value *x, Value *y) {
  Builder *b = f->b;
  Value *reciprocal = divide(f, number(f, 1), x), *r = multiply(f, build_unary(b, OP_SQRT, x), reciprocal);
  Value *result = f->is_f64 ? double_root_cubed(f, x, r, reciprocal) : single_root_cubed(f, x, r);
  Value *is_rare = test(f, result, CMPF_ULT, f->is_f64 ? 0x1p-960 : 0x1p-96);
  Op *branch = rare_case_begin(f, is_rare);
  op_set_attr(b->context, branch, MARK_RARE, attr_unit(b->context));
  return rare_case_end(f, branch, choose(f, is_rare, multiplied_out(f, x, y), result), result);
}

static Value *small_power(Formula *f, Value *x, Value *y) {
  Value *is_law = test(f, y, CMPF_OEQ, -1.5);
  if (!f->has_fma || value_equals(is_law, 0)) return multiplied_out(f, x, y);
  if (value_equals(is_law, -1)) return reciprocal_root_cubed(f, x, y);
  Value *power = multiplied_out(f, x, y);
  Op *branch = rare_case_begin(f, is_law);
  return rare_case_end(f, branch, choose(f, is_law, reciprocal_root_cubed(f, x, y), power), power);
}

Value *formula_pow(Formula *f, Value *x, Value *y) {
  Value *twice = add(f, y, y), *is_small = test(f, magnitude(f, y), CMPF_OLE, MOST_SMALL_POWER);
  is_small = both(f, is_small, build_compare(f->b, CMPF_OEQ, twice, build_unary(f->b, OP_TRUNC, twice)));
  if (value_equals(is_small, 0)) return formula_any_power(f, x, y);
  if (value_equals(is_small, -1)) return small_power(f, x, y);
  Op *branch = rare_case_begin(f, build_binary_int(f->b, OP_XORI, is_small, -1));
  Value *power = rare_case_end(f, branch, formula_any_power(f, x, y), x);
  branch = rare_case_begin(f, is_small);
  return rare_case_end(f, branch, choose(f, is_small, small_power(f, x, y), power), power);
}
