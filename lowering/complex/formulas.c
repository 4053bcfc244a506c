// Complex arithmetic on the parts. No formula branches, so all of them vectorise; docs/numerics.md says what they keep.
//   (a + bi)(c + di) = (ac - bd) + (ad + bc)i
#include "lowering/complex/steps.h"
#include "lowering/math/math.h"

#include <math.h>

// A number that was made of a real one needs half the work, and its zero never meets an infinity.
static bool is_real(Parts z) { return value_equals(z.im, 0); }

static Value *apply(Formula *f, OpKind kind, Value *x) { return build_unary(f->b, kind, x); }
static Value *less(Formula *f, Value *x, Value *y) { return build_compare(f->b, CMPF_OLT, x, y); }
static Parts real(Formula *f, double value) { return (Parts){number(f, value), number(f, 0)}; }
static Parts conjugate(Formula *f, Parts z) { return (Parts){z.re, negate(f, z.im)}; }
static Parts times_i(Formula *f, Parts z) { return (Parts){negate(f, z.im), z.re}; }
static Parts over_i(Formula *f, Parts z) { return (Parts){z.im, negate(f, z.re)}; }

static Parts each_with(Formula *f, OpKind kind, Parts z, Value *x) {
  Value *re = build_binary(f->b, kind, z.re, x);
  return (Parts){re, build_binary(f->b, kind, z.im, x)};
}

static Parts choose_parts(Formula *f, Value *condition, Parts z, Parts w) {
  Value *re = choose(f, condition, z.re, w.re);
  return (Parts){re, choose(f, condition, z.im, w.im)};
}

static Value *choose_number(Formula *f, Value *condition, double x, double y) {
  Value *chosen = number(f, x);
  return choose(f, condition, chosen, number(f, y));
}

static Value *larger(Formula *f, Value *x, Value *y) { return choose(f, less(f, y, x), x, y); }

static Value *larger_part(Formula *f, Parts z) {
  Value *re = magnitude(f, z.re);
  return larger(f, re, magnitude(f, z.im));
}

// x·y ± u·v
static Value *two_products(Formula *f, OpKind kind, Value *x, Value *y, Value *u, Value *v) {
  Value *first = multiply(f, x, y);
  return build_binary(f->b, kind, first, multiply(f, u, v));
}

Value *build_sum_of_squares(Builder *b, Parts z) {
  Formula f = formula_for(b, z.re->type, false);
  return two_products(&f, OP_ADDF, z.re, z.re, z.im, z.im);
}

// The scale is an even power of two, so any root of it that is needed is exact. This gives the scale to the `power`.
static Value *scale_to_the(Formula *f, Value *largest, double power) {
  int limit = f->is_f64 ? 450 : 48;
  double exponent = power * (f->is_f64 ? 600 : 100);
  Value *if_not_large = choose_number(f, test(f, largest, CMPF_OLT, ldexp(1, -limit)), exp2(exponent), 1);
  Value *is_large = test(f, largest, CMPF_OGT, ldexp(1, limit));
  return choose(f, is_large, number(f, exp2(-exponent)), if_not_large);
}

Value *build_safe_scale(Builder *b, Value *largest) {
  Formula f = formula_for(b, largest->type, false);
  return scale_to_the(&f, largest, 1);
}

// A number in a range where nothing overflows or underflows.
typedef struct {
  Parts z;
  Value *norm, *largest; // The magnitude of `z`, and the larger part before scaling.
} Scaled;

static Scaled scale(Formula *f, Parts z) {
  Value *largest = larger_part(f, z);
  z = each_with(f, OP_MULF, z, scale_to_the(f, largest, 1));
  return (Scaled){z, apply(f, OP_SQRT, build_sum_of_squares(f->b, z)), largest};
}

static Value *absolute(Formula *f, Parts z) {
  Scaled s = scale(f, z);
  return multiply(f, s.norm, scale_to_the(f, s.largest, -1));
}

static Value *equals(Formula *f, Parts z, Parts w) {
  Value *re = build_compare(f->b, CMPF_OEQ, z.re, w.re);
  return both(f, re, build_compare(f->b, CMPF_OEQ, z.im, w.im));
}

static Parts sum(Formula *f, Parts z, Parts w) {
  Value *re = add(f, z.re, w.re);
  return (Parts){re, is_real(w) ? z.im : is_real(z) ? w.im : add(f, z.im, w.im)};
}

static Parts difference(Formula *f, Parts z, Parts w) {
  Value *re = subtract(f, z.re, w.re);
  return (Parts){re, subtract(f, z.im, w.im)};
}

// A part that is the constant 1 needs no product.
static Value *part_product(Formula *f, Value *x, Value *y) {
  Scalar one = scalar_from_double(f->type, 1);
  return value_equals(x, one) ? y : value_equals(y, one) ? x : multiply(f, x, y);
}

static Parts product(Formula *f, Parts z, Parts w) {
  Value *ac = part_product(f, z.re, w.re);
  if (is_real(w)) return (Parts){ac, is_real(z) ? z.im : part_product(f, z.im, w.re)};
  Value *ad = part_product(f, z.re, w.im);
  if (is_real(z)) return (Parts){ac, ad};
  Value *re = subtract(f, ac, part_product(f, z.im, w.im));
  return (Parts){re, add(f, ad, part_product(f, z.im, w.re))};
}

// Smith's method, which divides through by the larger part of `w`. One scale for both numbers, which leaves the
// quotient as it is, keeps its sums from overflowing or becoming subnormal.
static Parts quotient(Formula *f, Parts z, Parts w) {
  if (is_real(w)) return each_with(f, OP_DIVF, z, w.re);
  Value *largest = larger_part(f, z);
  largest = larger(f, largest, larger_part(f, w));
  Value *factor = choose_number(f, test(f, largest, CMPF_OLT, 0x1p32), 0x1p64, 0.5);
  Value *c = magnitude(f, w.re), *is_steep = less(f, c, magnitude(f, w.im));
  z = each_with(f, OP_MULF, choose_parts(f, is_steep, over_i(f, z), z), factor);
  w = each_with(f, OP_MULF, choose_parts(f, is_steep, over_i(f, w), w), factor);
  Value *ratio = divide(f, w.im, w.re);
  ratio = choose(f, test(f, w.im, CMPF_OEQ, 0), w.im, ratio);
  Value *re = add(f, z.re, multiply(f, z.im, ratio)), *im = subtract(f, z.im, multiply(f, z.re, ratio));
  return each_with(f, OP_DIVF, (Parts){re, im}, add(f, w.re, multiply(f, w.im, ratio)));
}

static Parts direction(Formula *f, Parts z) {
  Scaled s = scale(f, z);
  Parts unit = each_with(f, OP_DIVF, s.z, s.norm);
  return choose_parts(f, test(f, s.norm, CMPF_OEQ, 0), z, unit);
}

// The larger part of the root is sqrt((|a| + |z|) / 2), and the product of the two is |b| / 2.
static Parts root(Formula *f, Parts z) {
  Scaled s = scale(f, z);
  Value *major = apply(f, OP_SQRT, times(f, add(f, magnitude(f, s.z.re), s.norm), 0.5));
  major = multiply(f, major, scale_to_the(f, s.largest, -0.5));
  Value *b = magnitude(f, z.im), *minor = divide(f, b, add(f, major, major));
  Value *is_extreme = test(f, b, CMPF_OEQ, 0);
  minor = choose(f, either(f, is_extreme, test(f, b, CMPF_OEQ, INFINITY)), b, minor);
  Parts r = choose_parts(f, test(f, z.re, CMPF_OLT, 0), (Parts){minor, major}, (Parts){major, minor});
  return (Parts){r.re, with_sign_of(f, r.im, z.im)};
}

// x·sin(angle), which is zero for an angle of zero, whatever `x` is.
static Value *times_sine(Formula *f, Value *x, Value *angle) {
  Value *result = multiply(f, x, apply(f, OP_SIN, angle));
  return choose(f, test(f, angle, CMPF_OEQ, 0), angle, result);
}

// Where exp(a) alone might overflow, it is applied in two halves.
static Parts exponential(Formula *f, Parts z) {
  Value *is_large = test(f, z.re, CMPF_OGT, f->is_f64 ? 709 : 88);
  Value *growth = apply(f, OP_EXP, choose(f, is_large, times(f, z.re, 0.5), z.re));
  Value *rest = choose(f, is_large, growth, number(f, 1));
  Value *re = multiply(f, multiply(f, growth, apply(f, OP_COS, z.im)), rest);
  Value *im = multiply(f, times_sine(f, growth, z.im), rest);
  return (Parts){re, choose(f, test(f, z.im, CMPF_OEQ, 0), z.im, im)};
}

// Near zero, the real part is expm1(a)·cos(b) - 2·sin²(b / 2).
static Parts exponential_less_one(Formula *f, Parts z) {
  Parts e = exponential(f, z);
  Value *half = apply(f, OP_SIN, times(f, z.im, 0.5)), *growth = apply(f, OP_EXPM1, z.re);
  Value *cosine = apply(f, OP_COS, z.im);
  Value *near = two_products(f, OP_SUBF, growth, cosine, add(f, half, half), half), *far = plus(f, e.re, -1);
  return (Parts){choose(f, test(f, z.re, CMPF_OLT, 1), near, far), e.im};
}

static Value *angle(Formula *f, Parts z) { return build_binary(f->b, OP_ATAN2, z.im, z.re); }

// Near the unit circle it needs `excess`, which is |z|² - 1 without the rounding of |z|.
static Parts logarithm_with(Formula *f, Parts z, Value *excess) {
  Scaled s = scale(f, z);
  Value *far = apply(f, OP_LOG, s.norm);
  far = subtract(f, far, apply(f, OP_LOG, scale_to_the(f, s.largest, 1)));
  Value *near = times(f, apply(f, OP_LOG1P, excess), 0.5);
  Value *re = choose(f, test(f, magnitude(f, excess), CMPF_OLT, 0.5), near, far);
  return (Parts){re, angle(f, z)};
}

static Parts logarithm(Formula *f, Parts z) {
  Value *below = plus(f, z.re, -1);
  return logarithm_with(f, z, two_products(f, OP_ADDF, below, plus(f, z.re, 1), z.im, z.im));
}

static Parts logarithm_of_one_plus(Formula *f, Parts z) {
  Value *excess = two_products(f, OP_ADDF, z.re, plus(f, z.re, 2), z.im, z.im);
  return logarithm_with(f, (Parts){plus(f, z.re, 1), z.im}, excess);
}

static Parts power(Formula *f, Parts z, Parts w) {
  Parts zero = real(f, 0), result = exponential(f, product(f, logarithm(f, z), w));
  Value *is_zero = equals(f, z, zero);
  result = choose_parts(f, both(f, is_zero, test(f, w.re, CMPF_OGT, 0)), zero, result);
  Parts one = real(f, 1);
  return choose_parts(f, equals(f, w, zero), one, result);
}

// cos(a + bi) = cos(a)·cosh(b) - i·sin(a)·sinh(b)      sin(a + bi) = sin(a)·cosh(b) + i·cos(a)·sinh(b)
static Parts wave(Formula *f, bool is_sine, Parts z) {
  Value *cosine = apply(f, OP_COS, z.re), *even = apply(f, OP_COSH, z.im), *odd = apply(f, OP_SINH, z.im);
  Value *with_sine = times_sine(f, is_sine ? even : odd, z.re);
  Value *with_cosine = multiply(f, cosine, is_sine ? odd : even);
  return is_sine ? (Parts){with_sine, with_cosine} : (Parts){with_cosine, negate(f, with_sine)};
}

// Kahan's formula: with s = sinh(a), t = tan(b) and k = 1 + t², it is (k·s·cosh(a) + ti) / (1 + k·s²).
static Parts hyperbolic_tangent(Formula *f, Parts z) {
  double flat = f->is_f64 ? 300 : 20; // Beyond this, only an imaginary part far below the real one's ULP changes.
  Value *a = at_least(f, at_most(f, z.re, flat), -flat), *s = apply(f, OP_SINH, a), *t = apply(f, OP_TAN, z.im);
  Value *ks = multiply(f, plus(f, multiply(f, t, t), 1), s), *re = multiply(f, ks, apply(f, OP_COSH, a));
  return each_with(f, OP_DIVF, (Parts){re, t}, plus(f, multiply(f, ks, s), 1));
}

// atan2(y, x) = -i·log((x + iy) / sqrt(x² + y²))
static Parts arc_tangent(Formula *f, Parts y, Parts x) {
  Parts square = product(f, x, x), length = root(f, sum(f, square, product(f, y, y)));
  return over_i(f, logarithm(f, quotient(f, sum(f, x, times_i(f, y)), length)));
}

static Parts reciprocal_root(Formula *f, Parts z) {
  Parts one = real(f, 1);
  return quotient(f, one, root(f, z));
}

Parts build_formula(Builder *b, OpKind kind, Parts z, Parts w) {
  Formula formula = formula_for(b, z.re->type, false), *f = &formula;
  switch (kind) {
  case OP_COMPLEX_ABS: return (Parts){.re = absolute(f, z)};
  case OP_COMPLEX_ANGLE: return (Parts){.re = angle(f, z)};
  case OP_COMPLEX_EQ: return (Parts){.re = equals(f, z, w)};
  case OP_COMPLEX_NEQ: return (Parts){.re = build_binary_int(b, OP_XORI, equals(f, z, w), -1)};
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
  case OP_COMPLEX_COS: return wave(f, kind == OP_COMPLEX_SIN, z);
  case OP_COMPLEX_TAN: return over_i(f, hyperbolic_tangent(f, times_i(f, z)));
  default: return hyperbolic_tangent(f, z);
  }
}
