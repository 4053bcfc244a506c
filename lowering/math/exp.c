// The exponential and its kin. With n = round(x / log 2), exp(x) = 2ⁿ · exp(r), where r is small enough for a short
// polynomial. Arguments are first clamped to where the result has just overflowed or vanished.
#include <math.h>

#include "lowering/math/math.h"

typedef struct {
  Value *rest;     // r.
  Value *exponent; // An integer whose low bits are n, plus the offset that was asked for.
} Reduced;

static Reduced reduce(Formula *f, Value *x, int offset) {
  Value *rounded = fused_by(f, x, M_LOG2E, number(f, rounder(f) + offset));
  Value *n = plus(f, rounded, -(rounder(f) + offset));
  Value *rest = fused_by(f, n, -ln2_tail(f), fused_by(f, n, -ln2_head(f), x));
  return (Reduced){rest, bits_of(f, rounded)};
}

// The power of two with this biased exponent.
static Value *power_of_two(Formula *f, Value *exponent) {
  return from_bits(f, build_binary_int(f->b, OP_SHLI, exponent, f->mantissa_bits));
}

// x · 2ⁿ, where `exponent` is biased twice. It takes two factors to reach subnormals and infinity.
static Value *scale_in_halves(Formula *f, Value *x, Value *exponent) {
  Value *half = build_binary_int(f->b, OP_SHRUI, exponent, 1);
  x = multiply(f, x, power_of_two(f, half));
  return multiply(f, x, power_of_two(f, build_binary(f->b, OP_SUBI, exponent, half)));
}

// 1 + r·P(r)
static Value *near_one(Formula *f, const Polynomial *p, Value *r) {
  Value *slope = polynomial(f, p, r);
  return fused(f, slope, r, number(f, 1));
}

static Value *expm1_near_zero(Formula *f, Value *r) {
  Value *square = multiply(f, r, r);
  return fused(f, polynomial(f, &f->polynomials->expm1, r), square, r);
}

// Past these powers of two, even half the result is infinite, or else twice the result is zero.
static double highest_exponent(const Formula *f) { return f->bias + 3; }
static double lowest_exponent(const Formula *f) { return -f->bias - f->mantissa_bits - 2; }

// exp(x + tail) · 2^shift
static Value *shifted_exp(Formula *f, Value *x, Value *tail, int shift) {
  x = at_least(f, at_most(f, x, highest_exponent(f) * M_LN2), lowest_exponent(f) * M_LN2);
  Reduced reduced = reduce(f, x, 2 * f->bias + shift);
  Value *rest = tail ? add(f, reduced.rest, tail) : reduced.rest;
  return scale_in_halves(f, near_one(f, &f->polynomials->exp, rest), reduced.exponent);
}

Value *formula_exp_of_sum(Formula *f, Value *x, Value *tail) { return shifted_exp(f, x, tail, 0); }
Value *formula_exp(Formula *f, Value *x) { return shifted_exp(f, x, NULL, 0); }

Value *formula_exp2(Formula *f, Value *x) {
  x = at_least(f, at_most(f, x, highest_exponent(f)), lowest_exponent(f));
  double offset = rounder(f) + 2 * f->bias;
  Value *rounded = plus(f, x, offset), *rest = subtract(f, x, plus(f, rounded, -offset));
  Value *power = near_one(f, &f->polynomials->exp2, rest);
  return scale_in_halves(f, power, bits_of(f, rounded));
}

// 2ⁿ · (exp(r) - 1) + (2ⁿ - 1), for an x whose 2ⁿ is a normal number.
static Value *moderate_expm1(Formula *f, Value *x) {
  Reduced reduced = reduce(f, x, f->bias);
  Value *small = expm1_near_zero(f, reduced.rest), *power = power_of_two(f, reduced.exponent);
  return fused(f, power, small, plus(f, power, -1));
}

// Beyond this, 1 is lost beside exp(x), and exp(-x) beside 1.
static double saturation(const Formula *f) { return (f->mantissa_bits + 3) * M_LN2; }

// It computes half the result and doubles that, since 2ⁿ may overflow where the result does not.
Value *formula_expm1(Formula *f, Value *x) {
  Value *clamped = at_least(f, at_most(f, x, (f->bias + 1.25) * M_LN2), -saturation(f));
  Reduced reduced = reduce(f, clamped, f->bias - 1);
  Value *small = expm1_near_zero(f, reduced.rest), *power = power_of_two(f, reduced.exponent);
  Value *half = fused(f, power, small, plus(f, power, -0.5)), *result = add(f, half, half);
  return choose(f, test(f, magnitude(f, x), CMPF_OLT, 0x1p-60), x, result);
}

// e / (e + 2), where e = exp(2|x|) - 1.
Value *formula_tanh(Formula *f, Value *x) {
  Value *size = at_most(f, magnitude(f, x), saturation(f) / 2);
  Value *e = moderate_expm1(f, add(f, size, size));
  return with_sign_of(f, divide(f, e, plus(f, e, 2)), x);
}

// (e + e / (e + 1)) / 2, where e = exp(|x|) - 1.
Value *formula_sinh(Formula *f, Value *x) {
  Value *size = magnitude(f, x), *e = moderate_expm1(f, size);
  Value *moderate = times(f, add(f, e, divide(f, e, plus(f, e, 1))), 0.5), *large = shifted_exp(f, size, NULL, -1);
  return with_sign_of(f, choose(f, test(f, size, CMPF_OLT, saturation(f)), moderate, large), x);
}

Value *formula_cosh(Formula *f, Value *x) {
  Value *half = shifted_exp(f, magnitude(f, x), NULL, -1);
  return add(f, half, divide(f, number(f, 0.25), half));
}

Value *formula_erf(Formula *f, Value *x) {
  Value *size = at_most(f, magnitude(f, x), f->is_f64 ? 6 : 4);
  Value *small = fused(f, polynomial(f, &f->polynomials->erf, multiply(f, size, size)), size, size);
  Reduced reduced = reduce(f, polynomial(f, &f->polynomials->erfc, plus(f, size, -1)), f->bias);
  Value *negated = negate(f, near_one(f, &f->polynomials->exp, reduced.rest));
  Value *power = power_of_two(f, reduced.exponent), *large = fused(f, negated, power, number(f, 1));
  return with_sign_of(f, choose(f, test(f, size, CMPF_OGE, 1), large, small), x);
}
