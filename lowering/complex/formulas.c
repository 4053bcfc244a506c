// Complex arithmetic in terms of real and imaginary parts. No formula branches, so all of them vectorise.
// docs/reference/numerics.md gives their accuracy and their special values.
//   (a + bi)(c + di) = (ac - bd) + (ad + bc)i
#include "lowering/complex/formulas.h"
#include "lowering/math/math.h"

#include <math.h>

// A number that was converted from a real one needs half the work, and its zero is never multiplied by an infinity.
static bool is_real(ComplexParts z) { return value_equals(z.im, 0); }

static Value *apply(FloatBuilder *f, OpKind kind, Value *x) { return build_unary(f->b, kind, x); }
static Value *less(FloatBuilder *f, Value *x, Value *y) { return build_compare(f->b, CMPF_OLT, x, y); }
static ComplexParts real(FloatBuilder *f, double value) { return (ComplexParts){number(f, value), number(f, 0)}; }
static ComplexParts conjugate(FloatBuilder *f, ComplexParts z) { return (ComplexParts){z.re, negate(f, z.im)}; }
static ComplexParts times_i(FloatBuilder *f, ComplexParts z) { return (ComplexParts){negate(f, z.im), z.re}; }
static ComplexParts over_i(FloatBuilder *f, ComplexParts z) { return (ComplexParts){z.im, negate(f, z.re)}; }

static ComplexParts apply_to_parts(FloatBuilder *f, OpKind kind, ComplexParts z, Value *x) {
  Value *re = build_binary(f->b, kind, z.re, x);
  return (ComplexParts){re, build_binary(f->b, kind, z.im, x)};
}

static ComplexParts choose_parts(FloatBuilder *f, Value *condition, ComplexParts z, ComplexParts w) {
  Value *re = choose(f, condition, z.re, w.re);
  return (ComplexParts){re, choose(f, condition, z.im, w.im)};
}

static Value *choose_number(FloatBuilder *f, Value *condition, double x, double y) {
  Value *chosen = number(f, x);
  return choose(f, condition, chosen, number(f, y));
}

static Value *larger(FloatBuilder *f, Value *x, Value *y) { return choose(f, less(f, y, x), x, y); }

static Value *larger_part(FloatBuilder *f, ComplexParts z) {
  Value *re = magnitude(f, z.re);
  return larger(f, re, magnitude(f, z.im));
}

// x·y ± u·v
static Value *two_products(FloatBuilder *f, OpKind kind, Value *x, Value *y, Value *u, Value *v) {
  Value *first = multiply(f, x, y);
  return build_binary(f->b, kind, first, multiply(f, u, v));
}

static Value *build_sum_of_squares(Builder *b, ComplexParts z) {
  FloatBuilder f = float_builder(b, z.re->type, false);
  return two_products(&f, OP_ADDF, z.re, z.re, z.im, z.im);
}

// The scale that `build_safe_scale` gives, raised to `power`. The scale is an even power of two, so its root is exact.
static Value *safe_scale_power(FloatBuilder *f, Value *largest, double power) {
  int limit = f->is_f64 ? 450 : 48;
  double exponent = power * (f->is_f64 ? 600 : 100);
  Value *if_not_large = choose_number(f, test(f, largest, CMPF_OLT, ldexp(1, -limit)), exp2(exponent), 1);
  Value *is_large = test(f, largest, CMPF_OGT, ldexp(1, limit));
  return choose(f, is_large, number(f, exp2(-exponent)), if_not_large);
}

// A power of two by which numbers of up to this magnitude can be squared without overflow or underflow.
static Value *build_safe_scale(Builder *b, Value *largest) {
  FloatBuilder f = float_builder(b, largest->type, false);
  return safe_scale_power(&f, largest, 1);
}

// A number that is scaled into a range where its square neither overflows nor underflows.
typedef struct {
  ComplexParts z;
  Value *norm, *largest; // The magnitude of `z`, and the larger part before scaling.
} ScaledComplex;

static ScaledComplex scale(FloatBuilder *f, ComplexParts z) {
  Value *largest = larger_part(f, z);
  z = apply_to_parts(f, OP_MULF, z, safe_scale_power(f, largest, 1));
  return (ScaledComplex){z, apply(f, OP_SQRT, build_sum_of_squares(f->b, z)), largest};
}

static Value *absolute(FloatBuilder *f, ComplexParts z) {
  ScaledComplex s = scale(f, z);
  return multiply(f, s.norm, safe_scale_power(f, s.largest, -1));
}

static Value *equals(FloatBuilder *f, ComplexParts z, ComplexParts w) {
  Value *re = build_compare(f->b, CMPF_OEQ, z.re, w.re);
  return both(f, re, build_compare(f->b, CMPF_OEQ, z.im, w.im));
}

static ComplexParts sum(FloatBuilder *f, ComplexParts z, ComplexParts w) {
  Value *re = add(f, z.re, w.re);
  return (ComplexParts){re, is_real(w) ? z.im : is_real(z) ? w.im : add(f, z.im, w.im)};
}

static ComplexParts difference(FloatBuilder *f, ComplexParts z, ComplexParts w) {
  Value *re = subtract(f, z.re, w.re);
  return (ComplexParts){re, subtract(f, z.im, w.im)};
}

// A part that is the constant 1 needs no product.
static Value *part_product(FloatBuilder *f, Value *x, Value *y) {
  Scalar one = scalar_from_double(f->type, 1);
  return value_equals(x, one) ? y : value_equals(y, one) ? x : multiply(f, x, y);
}

static ComplexParts product(FloatBuilder *f, ComplexParts z, ComplexParts w) {
  Value *ac = part_product(f, z.re, w.re);
  if (is_real(w)) return (ComplexParts){ac, is_real(z) ? z.im : part_product(f, z.im, w.re)};
  Value *ad = part_product(f, z.re, w.im);
  if (is_real(z)) return (ComplexParts){ac, ad};
  Value *re = subtract(f, ac, part_product(f, z.im, w.im));
  return (ComplexParts){re, add(f, ad, part_product(f, z.im, w.re))};
}

// Smith's method, which divides through by the larger part of `w`. One scale for both numbers, which leaves the
// quotient as it is, keeps its sums from overflowing or becoming subnormal.
static ComplexParts quotient(FloatBuilder *f, ComplexParts z, ComplexParts w) {
  if (is_real(w)) return apply_to_parts(f, OP_DIVF, z, w.re);
  Value *largest = larger_part(f, z);
  largest = larger(f, largest, larger_part(f, w));
  Value *factor = choose_number(f, test(f, largest, CMPF_OLT, 0x1p32), 0x1p64, 0.5);
  Value *c = magnitude(f, w.re), *is_steep = less(f, c, magnitude(f, w.im));
  z = apply_to_parts(f, OP_MULF, choose_parts(f, is_steep, over_i(f, z), z), factor);
  w = apply_to_parts(f, OP_MULF, choose_parts(f, is_steep, over_i(f, w), w), factor);
  Value *ratio = divide(f, w.im, w.re);
  ratio = choose(f, test(f, w.im, CMPF_OEQ, 0), w.im, ratio);
  Value *re = add(f, z.re, multiply(f, z.im, ratio)), *im = subtract(f, z.im, multiply(f, z.re, ratio));
  return apply_to_parts(f, OP_DIVF, (ComplexParts){re, im}, add(f, w.re, multiply(f, w.im, ratio)));
}

static ComplexParts direction(FloatBuilder *f, ComplexParts z) {
  ScaledComplex s = scale(f, z);
  ComplexParts unit = apply_to_parts(f, OP_DIVF, s.z, s.norm);
  return choose_parts(f, test(f, s.norm, CMPF_OEQ, 0), z, unit);
}

// The larger part of the root is sqrt((|a| + |z|) / 2), and the product of the two is |b| / 2.
static ComplexParts root(FloatBuilder *f, ComplexParts z) {
  ScaledComplex s = scale(f, z);
  Value *major = apply(f, OP_SQRT, times(f, add(f, magnitude(f, s.z.re), s.norm), 0.5));
  major = multiply(f, major, safe_scale_power(f, s.largest, -0.5));
  Value *b = magnitude(f, z.im), *minor = divide(f, b, add(f, major, major));
  Value *is_extreme = test(f, b, CMPF_OEQ, 0);
  minor = choose(f, either(f, is_extreme, test(f, b, CMPF_OEQ, INFINITY)), b, minor);
  ComplexParts r =
      choose_parts(f, test(f, z.re, CMPF_OLT, 0), (ComplexParts){minor, major}, (ComplexParts){major, minor});
  return (ComplexParts){r.re, with_sign_of(f, r.im, z.im)};
}

// x·sin(angle), which is zero for an angle of zero, whatever `x` is.
static Value *times_sine(FloatBuilder *f, Value *x, Value *angle) {
  Value *result = multiply(f, x, apply(f, OP_SIN, angle));
  return choose(f, test(f, angle, CMPF_OEQ, 0), angle, result);
}

// Where exp(a) alone might overflow, it is applied in two halves.
static ComplexParts exponential(FloatBuilder *f, ComplexParts z) {
  Value *is_large = test(f, z.re, CMPF_OGT, f->is_f64 ? 709 : 88);
  Value *growth = apply(f, OP_EXP, choose(f, is_large, times(f, z.re, 0.5), z.re));
  Value *rest = choose(f, is_large, growth, number(f, 1));
  Value *re = multiply(f, multiply(f, growth, apply(f, OP_COS, z.im)), rest);
  Value *im = multiply(f, times_sine(f, growth, z.im), rest);
  return (ComplexParts){re, choose(f, test(f, z.im, CMPF_OEQ, 0), z.im, im)};
}

// Near zero, the real part is expm1(a)·cos(b) - 2·sin²(b / 2).
static ComplexParts exponential_less_one(FloatBuilder *f, ComplexParts z) {
  ComplexParts e = exponential(f, z);
  Value *half = apply(f, OP_SIN, times(f, z.im, 0.5)), *growth = apply(f, OP_EXPM1, z.re);
  Value *cosine = apply(f, OP_COS, z.im);
  Value *near = two_products(f, OP_SUBF, growth, cosine, add(f, half, half), half), *far = plus(f, e.re, -1);
  return (ComplexParts){choose(f, test(f, z.re, CMPF_OLT, 1), near, far), e.im};
}

static Value *angle(FloatBuilder *f, ComplexParts z) { return build_binary(f->b, OP_ATAN2, z.im, z.re); }

// `excess` is |z|² - 1, computed without rounding |z|. It keeps the result accurate near the unit circle.
static ComplexParts logarithm_with(FloatBuilder *f, ComplexParts z, Value *excess) {
  ScaledComplex s = scale(f, z);
  Value *far = apply(f, OP_LOG, s.norm);
  far = subtract(f, far, apply(f, OP_LOG, safe_scale_power(f, s.largest, 1)));
  Value *near = times(f, apply(f, OP_LOG1P, excess), 0.5);
  Value *re = choose(f, test(f, magnitude(f, excess), CMPF_OLT, 0.5), near, far);
  return (ComplexParts){re, angle(f, z)};
}

static ComplexParts logarithm(FloatBuilder *f, ComplexParts z) {
  Value *below = plus(f, z.re, -1);
  return logarithm_with(f, z, two_products(f, OP_ADDF, below, plus(f, z.re, 1), z.im, z.im));
}

static ComplexParts logarithm_of_one_plus(FloatBuilder *f, ComplexParts z) {
  Value *excess = two_products(f, OP_ADDF, z.re, plus(f, z.re, 2), z.im, z.im);
  return logarithm_with(f, (ComplexParts){plus(f, z.re, 1), z.im}, excess);
}

static ComplexParts power(FloatBuilder *f, ComplexParts z, ComplexParts w) {
  ComplexParts zero = real(f, 0), result = exponential(f, product(f, logarithm(f, z), w));
  Value *is_zero = equals(f, z, zero);
  result = choose_parts(f, both(f, is_zero, test(f, w.re, CMPF_OGT, 0)), zero, result);
  ComplexParts one = real(f, 1);
  return choose_parts(f, equals(f, w, zero), one, result);
}

// cos(a + bi) = cos(a)·cosh(b) - i·sin(a)·sinh(b)      sin(a + bi) = sin(a)·cosh(b) + i·cos(a)·sinh(b)
static ComplexParts sine_or_cosine(FloatBuilder *f, bool is_sine, ComplexParts z) {
  Value *cosine = apply(f, OP_COS, z.re), *even = apply(f, OP_COSH, z.im), *odd = apply(f, OP_SINH, z.im);
  Value *with_sine = times_sine(f, is_sine ? even : odd, z.re);
  Value *with_cosine = multiply(f, cosine, is_sine ? odd : even);
  return is_sine ? (ComplexParts){with_sine, with_cosine} : (ComplexParts){with_cosine, negate(f, with_sine)};
}

// Kahan's formula: with s = sinh(a), t = tan(b) and k = 1 + t², it is (k·s·cosh(a) + ti) / (1 + k·s²).
static ComplexParts hyperbolic_tangent(FloatBuilder *f, ComplexParts z) {
  double flat = f->is_f64 ? 300 : 20; // Beyond this, only an imaginary part far below the real one's ULP changes.
  Value *a = at_least(f, at_most(f, z.re, flat), -flat), *s = apply(f, OP_SINH, a), *t = apply(f, OP_TAN, z.im);
  Value *ks = multiply(f, plus(f, multiply(f, t, t), 1), s), *re = multiply(f, ks, apply(f, OP_COSH, a));
  return apply_to_parts(f, OP_DIVF, (ComplexParts){re, t}, plus(f, multiply(f, ks, s), 1));
}

// atan2(y, x) = -i·log((x + iy) / sqrt(x² + y²))
static ComplexParts arc_tangent(FloatBuilder *f, ComplexParts y, ComplexParts x) {
  ComplexParts square = product(f, x, x), length = root(f, sum(f, square, product(f, y, y)));
  return over_i(f, logarithm(f, quotient(f, sum(f, x, times_i(f, y)), length)));
}

static ComplexParts reciprocal_root(FloatBuilder *f, ComplexParts z) {
  ComplexParts one = real(f, 1);
  return quotient(f, one, root(f, z));
}

ComplexParts build_formula(Builder *b, OpKind kind, ComplexParts z, ComplexParts w) {
  FloatBuilder formula = float_builder(b, z.re->type, false), *f = &formula;
  switch (kind) {
  case OP_COMPLEX_ABS: return (ComplexParts){.re = absolute(f, z)};
  case OP_COMPLEX_ANGLE: return (ComplexParts){.re = angle(f, z)};
  case OP_COMPLEX_EQ: return (ComplexParts){.re = equals(f, z, w)};
  case OP_COMPLEX_NEQ: return (ComplexParts){.re = build_binary_int(b, OP_XORI, equals(f, z, w), -1)};
  case OP_COMPLEX_ADD: return sum(f, z, w);
  case OP_COMPLEX_SUB: return difference(f, z, w);
  case OP_COMPLEX_MUL: return product(f, z, w);
  case OP_COMPLEX_DIV: return quotient(f, z, w);
  case OP_COMPLEX_POW: return power(f, z, w);
  case OP_COMPLEX_ATAN2: return arc_tangent(f, z, w);
  case OP_COMPLEX_NEG: return times_i(f, times_i(f, z));
  case OP_COMPLEX_CONJ: return conjugate(f, z);
  case OP_COMPLEX_SIGN: return direction(f, z);
  case OP_COMPLEX_SQRT: return root(f, z);
  case OP_COMPLEX_RSQRT: return reciprocal_root(f, z);
  case OP_COMPLEX_EXP: return exponential(f, z);
  case OP_COMPLEX_EXPM1: return exponential_less_one(f, z);
  case OP_COMPLEX_LOG: return logarithm(f, z);
  case OP_COMPLEX_LOG1P: return logarithm_of_one_plus(f, z);
  case OP_COMPLEX_SIN:
  case OP_COMPLEX_COS: return sine_or_cosine(f, kind == OP_COMPLEX_SIN, z);
  case OP_COMPLEX_TAN: return over_i(f, hyperbolic_tangent(f, times_i(f, z)));
  default: return hyperbolic_tangent(f, z);
  }
}

// A magnitude that is only compared needs neither its root nor its scaling: the bound is squared instead, once. Nor
// does a product with the conjugate need an imaginary part.
//   abs(z) <= 2    →    re(z)² + im(z)² <= 4.0000005, the largest number whose root rounds to 2
//   z * conj(z)    →    re(z)² + im(z)²

enum { MAX_DEPTH = 4, MAX_DISTANCE = 32 }; // How far the two searches below look.

static ComplexParts build_parts(Builder *b, Value *z) {
  Value *re = build_complex_op(b, OP_COMPLEX_RE, z, NULL);
  return (ComplexParts){re, build_complex_op(b, OP_COMPLEX_IM, z, NULL)};
}

// Whether `value` is likely to be computed less often than the ops of `block`.
static bool is_likely_invariant(const Value *value, const Block *block, int depth) {
  if (value_block(value) != block) return true;
  if (!value->op) return op_has(block_parent(block), IN_PROGRAM);
  if (!op_has(value->op, PURE) || depth == MAX_DEPTH) return false;
  for (int i = 0; i < value->op->operand_count; i++)
    if (!is_likely_invariant(op_operand(value->op, i), block, depth + 1)) return false;
  return true;
}

// Of the numbers whose root rounds to `bound`, the largest if `step` is 1, and the least if it is -1. That is the
// square of the bound, or a neighbour of it. A negative bound already lies below all squares, and stays.
static Value *build_threshold(FloatBuilder *f, Value *bound, int step) {
  Value *square = multiply(f, bound, bound);
  Value *neighbour = from_bits(f, build_binary_int(f->b, OP_ADDI, bits_of(f, square), step));
  Value *is_alike = build_compare(f->b, CMPF_OEQ, build_unary(f->b, OP_SQRT, neighbour), bound);
  Value *threshold = choose(f, is_alike, neighbour, square);
  return choose(f, test(f, bound, CMPF_OLT, 0), bound, threshold);
}

// Operand `side` of `compare` is a `complex.abs`.
static void compare_squares(Context *context, Op *compare, int side) {
  int relation = compare_predicate(compare) - (compare_predicate(compare) >= CMPF_UEQ ? CMPF_UEQ - CMPF_OEQ : 0);
  Value *bound = op_operand(compare, !side);
  if (relation < CMPF_OGT || relation > CMPF_OLE || !is_likely_invariant(bound, compare->block, 0)) return;
  Builder b = builder_before(context, compare);
  FloatBuilder f = float_builder(&b, bound->type, false);
  Op *norm = op_operand(compare, side)->op;
  ComplexParts z = build_parts(&b, op_source(norm));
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

// Whether operand `side` of `product` is the conjugate of the other operand.
static bool is_square_of_magnitude(const Op *product, int side) {
  const Value *factor = op_operand(product, side);
  return value_is(factor, OP_COMPLEX_CONJ) && values_equal(op_source(factor->op), op_operand(product, !side), 0);
}

void simplify_magnitudes(Context *context, Arena *scratch, Op *module) {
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
