// Replaces math functions by inline formulas, which suit any target and need no library. Each reduces its argument to a
// short interval, and evaluates a minimax polynomial there. Scalars, vectors and constants all take the same formula,
// so that a function has one value for one argument. A function without a formula is left to libm, lane by lane.
// docs/reference/numerics.md gives the errors.
#include "lowering/math/math.h"
#include "lowering/rewrite/rewrite.h"

#include <math.h>

FloatBuilder float_builder(Builder *b, const Type *type, bool has_fma) {
  bool is_f64 = type_element(type)->kind == TYPE_F64;
  Context *context = b->context;
  return (FloatBuilder){.b = b,
                        .type = type_with_element(context, type, type_float(context, is_f64 ? TYPE_F64 : TYPE_F32)),
                        .bits_type = type_with_element(context, type, type_integer(context, is_f64 ? 64 : 32)),
                        .is_f64 = is_f64,
                        .has_fma = has_fma,
                        .mantissa_bits = is_f64 ? 52 : 23,
                        .bias = is_f64 ? 1023 : 127,
                        .polynomials = is_f64 ? &f64_polynomials : &f32_polynomials};
}

// The ops from here to `rare_case_end` run only if some lane is rare, and must give `common` in the other lanes. Only a
// vector of one dimension can be reduced, so any other vector always runs them.
static Op *rare_case_begin(FloatBuilder *f, Value *is_rare) {
  if (f->type->kind == TYPE_VECTOR)
    is_rare = f->type->rank == 1 ? build_across_lanes(f->b, OP_ORI, is_rare) : build_bool(f->b, true);
  return build_if_begin(f->b, is_rare, &f->type, 1);
}

static Value *rare_case_end(FloatBuilder *f, Op *branch, Value *rare, Value *common) {
  build_else(f->b, branch, &rare);
  build_if_end(f->b, branch, &common);
  return branch->results;
}

static Value *polynomial(FloatBuilder *f, const Polynomial *p, Value *x) {
  Value *sum = number(f, p->coefficients[p->count - 1]);
  for (int i = p->count - 2; i >= 0; i--) sum = fused(f, sum, x, number(f, p->coefficients[i]));
  return sum;
}

// Adding this to a small number rounds it to an integer, which then stands in the low bits of the sum.
static double rounder(const FloatBuilder *f) { return 1.5 * (double)(INT64_C(1) << f->mantissa_bits); }
// log(2) in two parts. The first is short, so its product with any exponent is exact.
static double ln2_head(const FloatBuilder *f) { return f->is_f64 ? 0x1.62e42feep-1 : 0x1.62e4p-1; }
static double ln2_tail(const FloatBuilder *f) { return f->is_f64 ? 0x1.a39ef35793c76p-33 : 0x1.7f7d1cp-20; }

// A number with twice the precision of a float, as an unevaluated sum.
typedef struct {
  Value *head, *tail;
} DoubleWord;

static DoubleWord exact_product(FloatBuilder *f, Value *x, Value *y) {
  Value *head = multiply(f, x, y);
  return (DoubleWord){head, fused(f, x, y, negate(f, head))};
}

static DoubleWord double_word_times(FloatBuilder *f, DoubleWord x, Value *y) {
  DoubleWord product = exact_product(f, x.head, y);
  return (DoubleWord){product.head, fused(f, x.tail, y, product.tail)};
}

static FloatBuilder in_f64(const FloatBuilder *f) {
  Context *context = f->b->context;
  return float_builder(f->b, type_with_element(context, f->type, type_float(context, TYPE_F64)), f->has_fma);
}

// The exponential and its kin. With n = round(x / log 2), exp(x) = 2ⁿ · exp(r), where r is small enough for a short
// polynomial. Arguments are first clamped to where the result has just overflowed or vanished.

typedef struct {
  Value *rest;     // r, the reduced argument.
  Value *exponent; // An integer whose low bits are n, plus the offset that was asked for.
} ReducedArgument;

static ReducedArgument reduce(FloatBuilder *f, Value *x, int offset) {
  Value *rounded = fused_by(f, x, M_LOG2E, number(f, rounder(f) + offset));
  Value *n = plus(f, rounded, -(rounder(f) + offset));
  Value *rest = fused_by(f, n, -ln2_tail(f), fused_by(f, n, -ln2_head(f), x));
  return (ReducedArgument){rest, bits_of(f, rounded)};
}

// The power of two with this biased exponent.
static Value *power_of_two(FloatBuilder *f, Value *exponent) {
  return from_bits(f, build_binary_int(f->b, OP_SHLI, exponent, f->mantissa_bits));
}

// x · 2ⁿ, where `exponent` is biased twice. It takes two factors to reach subnormals and infinity.
static Value *scale_in_halves(FloatBuilder *f, Value *x, Value *exponent) {
  Value *half = build_binary_int(f->b, OP_SHRUI, exponent, 1);
  x = multiply(f, x, power_of_two(f, half));
  return multiply(f, x, power_of_two(f, build_binary(f->b, OP_SUBI, exponent, half)));
}

// 1 + r·P(r)
static Value *near_one(FloatBuilder *f, const Polynomial *p, Value *r) {
  Value *slope = polynomial(f, p, r);
  return fused(f, slope, r, number(f, 1));
}

static Value *expm1_near_zero(FloatBuilder *f, Value *r) {
  Value *square = multiply(f, r, r);
  return fused(f, polynomial(f, &f->polynomials->expm1, r), square, r);
}

// Past these powers of two, even half the result is infinite, or else twice the result is zero.
static double highest_exponent(const FloatBuilder *f) { return f->bias + 3; }
static double lowest_exponent(const FloatBuilder *f) { return -f->bias - f->mantissa_bits - 2; }

// exp(x + tail) · 2^shift
static Value *shifted_exp(FloatBuilder *f, Value *x, Value *tail, int shift) {
  x = at_least(f, at_most(f, x, highest_exponent(f) * M_LN2), lowest_exponent(f) * M_LN2);
  ReducedArgument reduced = reduce(f, x, 2 * f->bias + shift);
  Value *rest = tail ? add(f, reduced.rest, tail) : reduced.rest;
  return scale_in_halves(f, near_one(f, &f->polynomials->exp, rest), reduced.exponent);
}

// exp(x + tail), where `tail` is tiny, or null.
static Value *formula_exp_of_sum(FloatBuilder *f, Value *x, Value *tail) { return shifted_exp(f, x, tail, 0); }
static Value *formula_exp(FloatBuilder *f, Value *x) { return shifted_exp(f, x, NULL, 0); }

static Value *formula_exp2(FloatBuilder *f, Value *x) {
  x = at_least(f, at_most(f, x, highest_exponent(f)), lowest_exponent(f));
  double offset = rounder(f) + 2 * f->bias;
  Value *rounded = plus(f, x, offset), *rest = subtract(f, x, plus(f, rounded, -offset));
  Value *power = near_one(f, &f->polynomials->exp2, rest);
  return scale_in_halves(f, power, bits_of(f, rounded));
}

// 2ⁿ · (exp(r) - 1) + (2ⁿ - 1), for an x whose 2ⁿ is a normal number.
static Value *moderate_expm1(FloatBuilder *f, Value *x) {
  ReducedArgument reduced = reduce(f, x, f->bias);
  Value *small = expm1_near_zero(f, reduced.rest), *power = power_of_two(f, reduced.exponent);
  return fused(f, power, small, plus(f, power, -1));
}

// Beyond this, 1 is lost beside exp(x), and exp(-x) beside 1.
static double saturation(const FloatBuilder *f) { return (f->mantissa_bits + 3) * M_LN2; }

// Computes half the result and doubles that, since 2ⁿ may overflow where the result does not.
static Value *formula_expm1(FloatBuilder *f, Value *x) {
  Value *clamped = at_least(f, at_most(f, x, (f->bias + 1.25) * M_LN2), -saturation(f));
  ReducedArgument reduced = reduce(f, clamped, f->bias - 1);
  Value *small = expm1_near_zero(f, reduced.rest), *power = power_of_two(f, reduced.exponent);
  Value *half = fused(f, power, small, plus(f, power, -0.5)), *result = add(f, half, half);
  return choose(f, test(f, magnitude(f, x), CMPF_OLT, 0x1p-60), x, result);
}

// e / (e + 2), where e = exp(2|x|) - 1.
static Value *formula_tanh(FloatBuilder *f, Value *x) {
  Value *size = at_most(f, magnitude(f, x), saturation(f) / 2);
  Value *e = moderate_expm1(f, add(f, size, size));
  return with_sign_of(f, divide(f, e, plus(f, e, 2)), x);
}

// (e + e / (e + 1)) / 2, where e = exp(|x|) - 1.
static Value *formula_sinh(FloatBuilder *f, Value *x) {
  Value *size = magnitude(f, x), *e = moderate_expm1(f, size);
  Value *moderate = times(f, add(f, e, divide(f, e, plus(f, e, 1))), 0.5), *large = shifted_exp(f, size, NULL, -1);
  return with_sign_of(f, choose(f, test(f, size, CMPF_OLT, saturation(f)), moderate, large), x);
}

static Value *formula_cosh(FloatBuilder *f, Value *x) {
  Value *half = shifted_exp(f, magnitude(f, x), NULL, -1);
  return add(f, half, divide(f, number(f, 0.25), half));
}

static Value *formula_erf(FloatBuilder *f, Value *x) {
  Value *size = at_most(f, magnitude(f, x), f->is_f64 ? 6 : 4);
  Value *small = fused(f, polynomial(f, &f->polynomials->erf, multiply(f, size, size)), size, size);
  ReducedArgument reduced = reduce(f, polynomial(f, &f->polynomials->erfc, plus(f, size, -1)), f->bias);
  Value *negated = negate(f, near_one(f, &f->polynomials->exp, reduced.rest));
  Value *power = power_of_two(f, reduced.exponent), *large = fused(f, negated, power, number(f, 1));
  return with_sign_of(f, choose(f, test(f, size, CMPF_OGE, 1), large, small), x);
}

// Logarithms and powers. With x = 2ⁿ · m and m between 1/√2 and √2, log(x) = n · log(2) + log(m), and log(m) is an odd
// function of s = (m - 1) / (m + 1), which converges fast.

typedef struct {
  Value *exponent, *mantissa; // n and m, both floats.
} SplitFloat;

// `x` is positive and finite.
static SplitFloat take_apart(FloatBuilder *f, Value *x) {
  Builder *b = f->b;
  Value *is_subnormal = test(f, x, CMPF_OLT, ldexp(1, 1 - f->bias));
  Value *bits = bits_of(f, choose(f, is_subnormal, times(f, x, ldexp(1, f->mantissa_bits)), x));
  Value *above = build_binary_int(b, OP_SUBI, bits, scalar_from_double(type_element(f->type), M_SQRT1_2));
  Value *power = build_binary_int(b, OP_ANDI, above, -(INT64_C(1) << f->mantissa_bits));
  Value *mantissa = from_bits(f, build_binary(b, OP_SUBI, bits, power));
  // Few machines can shift or convert signed 64-bit lanes, so the exponent comes from the top 32 bits.
  int low_bits = type_element(f->type)->bits - 32;
  const Type *narrow = type_with_element(b->context, f->type, type_integer(b->context, 32));
  Value *top = build_cast(b, OP_TRUNCI, build_binary_int(b, OP_SHRUI, above, low_bits), narrow);
  Value *exponent = build_cast(b, OP_SITOFP, build_binary_int(b, OP_SHRSI, top, f->mantissa_bits - low_bits), f->type);
  return (SplitFloat){choose(f, is_subnormal, plus(f, exponent, -f->mantissa_bits), exponent), mantissa};
}

// With d = m - 1, which is exact, 2s = d - s·d: so the rounding of s affects only a small term.
static Value *log_of_mantissa(FloatBuilder *f, Value *m) {
  Value *d = plus(f, m, -1), *s = divide(f, d, plus(f, m, 1)), *z = multiply(f, s, s);
  Value *series = polynomial(f, &f->polynomials->log, z);
  return fused(f, s, fused(f, series, z, negate(f, d)), d);
}

// `result`, or else the logarithm of a zero, negative, infinite or NaN x.
static Value *with_special_logs(FloatBuilder *f, Value *x, Value *result) {
  Value *pole = number(f, -INFINITY), *is_zero = test(f, x, CMPF_OEQ, 0);
  Value *outside = choose(f, is_zero, pole, number(f, NAN));
  result = choose(f, test(f, x, CMPF_OLT, INFINITY), result, x);
  return choose(f, test(f, x, CMPF_OGT, 0), result, outside);
}

static Value *add_exponent(FloatBuilder *f, Value *exponent, Value *log) {
  return fused_by(f, exponent, ln2_head(f), fused_by(f, exponent, ln2_tail(f), log));
}

static Value *finite_log(FloatBuilder *f, Value *x) {
  SplitFloat parts = take_apart(f, x);
  return add_exponent(f, parts.exponent, log_of_mantissa(f, parts.mantissa));
}

static Value *formula_log(FloatBuilder *f, Value *x) { return with_special_logs(f, x, finite_log(f, x)); }
static Value *formula_log10(FloatBuilder *f, Value *x) { return times(f, formula_log(f, x), M_LOG10E); }

static Value *formula_log2(FloatBuilder *f, Value *x) {
  SplitFloat parts = take_apart(f, x);
  return with_special_logs(f, x, fused_by(f, log_of_mantissa(f, parts.mantissa), M_LOG2E, parts.exponent));
}

// log(u) + (x - (u - 1)) / u, where u is 1 + x as rounded.
static Value *formula_log1p(FloatBuilder *f, Value *x) {
  Value *u = plus(f, x, 1), *correction = divide(f, subtract(f, x, plus(f, u, -1)), u);
  Value *result = with_special_logs(f, u, add(f, finite_log(f, u), correction));
  return choose(f, test(f, x, CMPF_OEQ, 0), x, result);
}

// The head of `x` must be zero, or no smaller than `y`.
static DoubleWord double_word_plus(FloatBuilder *f, DoubleWord x, Value *y) {
  Value *head = add(f, x.head, y);
  return (DoubleWord){head, add(f, x.tail, add(f, subtract(f, x.head, head), y))};
}

// (m - 1) / (m + 1)
static DoubleWord double_word_ratio(FloatBuilder *f, Value *m) {
  Value *above = plus(f, m, -1), *below = plus(f, m, 1), *below_tail = subtract(f, m, plus(f, below, -1));
  Value *inverse = divide(f, number(f, 1), below), *head = multiply(f, above, inverse), *negated = negate(f, head);
  return (DoubleWord){head, multiply(f, fused(f, negated, below_tail, fused(f, negated, below, above)), inverse)};
}

// n · log(2) + 2s + 2s³/3 + …, of which only those three terms need tails.
static DoubleWord double_word_log(FloatBuilder *f, Value *x) {
  const double two_thirds_tail = 0x1p-53 / 3;
  SplitFloat parts = take_apart(f, x);
  DoubleWord s = double_word_ratio(f, parts.mantissa), z = exact_product(f, s.head, s.head),
             cube = double_word_times(f, z, s.head);
  DoubleWord cubic = double_word_times(f, cube, number(f, 2.0 / 3));
  Value *series = polynomial(f, &f->polynomials->long_log, z.head);
  Value *tail = fused(f, fused(f, series, z.head, number(f, two_thirds_tail)), cube.head, cubic.tail);
  tail = fused_by(f, fused(f, s.tail, z.head, s.tail), 2, tail);
  DoubleWord sum = {times(f, parts.exponent, ln2_head(f)), NULL};
  sum.tail = fused_by(f, parts.exponent, ln2_tail(f), tail);
  sum = double_word_plus(f, double_word_plus(f, sum, add(f, s.head, s.head)), cubic.head);
  return double_word_plus(f, (DoubleWord){sum.head, number(f, -0.0)}, sum.tail);
}

// exp(y · log(x)) magnifies the error of the product by up to 700, so that takes more bits than the result.
static Value *pow_of_magnitude(FloatBuilder *f, Value *x, Value *y) {
  Builder *b = f->b;
  if (!f->is_f64) {
    FloatBuilder wide = in_f64(f);
    Value *log = formula_log2(&wide, build_cast(b, OP_EXTF, x, wide.type));
    Value *power = formula_exp2(&wide, multiply(&wide, log, build_cast(b, OP_EXTF, y, wide.type)));
    return build_cast(b, OP_TRUNCF, power, f->type);
  }
  DoubleWord log = double_word_log(f, x);
  DoubleWord product = double_word_times(f, (DoubleWord){with_special_logs(f, x, log.head), log.tail}, y);
  Value *is_moderate = test(f, magnitude(f, product.head), CMPF_OLT, 1000);
  return formula_exp_of_sum(f, product.head, choose(f, is_moderate, product.tail, number(f, 0)));
}

// The cases in which C's `pow` gives 1 for a y other than 0, although y · log|x| is NaN.
static Value *pow_is_one(FloatBuilder *f, Value *x, Value *y) {
  Value *is_one = test(f, magnitude(f, y), CMPF_OEQ, INFINITY);
  is_one = both(f, is_one, test(f, x, CMPF_OEQ, -1));
  return either(f, is_one, test(f, x, CMPF_OEQ, 1));
}

// Corrects `power`, which is |x|^y, for a negative `x` and for C's special cases.
static Value *with_special_powers(FloatBuilder *f, Value *x, Value *y, Value *power) {
  Value *signed_power = with_sign_of(f, power, x);
  Value *is_fraction = has_fraction(f, y), *is_negative = test(f, x, CMPF_OLT, 0);
  Value *of_integer = choose(f, has_fraction(f, times(f, y, 0.5)), signed_power, power);
  Value *is_complex = both(f, is_negative, test(f, x, CMPF_OGT, -INFINITY));
  Value *result = choose(f, is_fraction, choose(f, is_complex, number(f, NAN), power), of_integer);
  Value *is_one = pow_is_one(f, x, y);
  return choose(f, is_one, number(f, 1), result);
}

// `y` is not 0. For `f64` this needs FMA.
static Value *formula_any_power(FloatBuilder *f, Value *x, Value *y) {
  Value *power = pow_of_magnitude(f, magnitude(f, x), y), *is_special = test(f, x, CMPF_ULE, 0);
  Op *branch = rare_case_begin(f, either(f, is_special, build_compare(f->b, CMPF_UNO, power, power)));
  return rare_case_end(f, branch, with_special_powers(f, x, y, power), power);
}

// Powers. For a whole or half y up to MOST_SMALL_POWER in size, x, its root, or the reciprocal of either is multiplied
// by itself. Each step is chosen by a select, so a constant y leaves only its own steps, and gives the same bits as one
// that varies.

enum { MOST_SMALL_POWER = 8 };

// Powers of an `f32` are multiplied out in `f64`, which needs no tails, so a tail may be null from here on.
static DoubleWord choose_double_word(FloatBuilder *f, Value *condition, DoubleWord x, DoubleWord y) {
  Value *head = choose(f, condition, x.head, y.head);
  return (DoubleWord){head, x.tail ? choose(f, condition, x.tail, y.tail) : NULL};
}

static DoubleWord double_word_multiply(FloatBuilder *f, DoubleWord x, DoubleWord y) {
  if (!x.tail) return (DoubleWord){multiply(f, x.head, y.head), NULL};
  DoubleWord product = double_word_times(f, x, y.head);
  return (DoubleWord){product.head, fused(f, x.head, y.tail, product.tail)};
}

// Unlike `sqrt`, `pow` takes -0 and -∞ for positive.
static DoubleWord double_word_root(FloatBuilder *f, DoubleWord x) {
  Value *is_infinite = test(f, x.head, CMPF_OEQ, -INFINITY), *infinity = number(f, INFINITY);
  Value *root = build_unary(f->b, OP_SQRT, choose(f, is_infinite, infinity, plus(f, x.head, 0)));
  if (!x.tail) return (DoubleWord){root, NULL};
  Value *rest = fused(f, negate(f, root), root, x.head);
  return (DoubleWord){root, divide(f, rest, add(f, root, root))};
}

static DoubleWord double_word_reciprocal(FloatBuilder *f, DoubleWord x) {
  Value *one = number(f, 1), *head = divide(f, one, x.head);
  if (!x.tail) return (DoubleWord){head, NULL};
  Value *negated = negate(f, head);
  return (DoubleWord){head, multiply(f, fused(f, negated, x.tail, fused(f, negated, x.head, one)), head)};
}

// By squaring, from the highest bit of `count`, a vector of `i32`s below 2 · MOST_SMALL_POWER.
static DoubleWord double_word_power(FloatBuilder *f, DoubleWord base, Value *count) {
  Builder *b = f->b;
  DoubleWord power = base;
  for (int bit = MOST_SMALL_POWER / 2; bit; bit /= 2) {
    Value *zero = build_constant(b, count->type, 0);
    Value *has_bit = build_compare(b, CMPI_NE, build_binary_int(b, OP_ANDI, count, bit), zero);
    Value *has_begun = build_compare(b, CMPI_NE, build_binary_int(b, OP_ANDI, count, INT64_C(-2) * bit), zero);
    DoubleWord square = double_word_multiply(f, power, power);
    power = choose_double_word(f, has_begun,
                               choose_double_word(f, has_bit, double_word_multiply(f, square, base), square), power);
  }
  return power;
}

// Whether x^y is rounded only once. Then `f32` arithmetic gives what `f64` would be rounded to.
static bool takes_one_operation(const FloatBuilder *f, const Value *y) {
  const double powers[] = {-1, 0.5, 1, 2};
  for (int i = 0; i < COUNT_OF(powers); i++)
    if (value_equals(y, scalar_from_double(type_element(f->type), powers[i]))) return true;
  return false;
}

static Value *multiplied_out(FloatBuilder *f, Value *x, Value *y) {
  Builder *b = f->b;
  FloatBuilder wide = takes_one_operation(f, y) ? *f : in_f64(f);
  Value *is_half = has_fraction(f, y), *size = magnitude(f, y);
  Value *factors = choose(f, is_half, add(f, size, size), size);
  DoubleWord base = {build_cast(b, OP_EXTF, x, wide.type), f->is_f64 ? number(f, 0) : NULL};
  base = choose_double_word(&wide, is_half, double_word_root(&wide, base), base);
  base = choose_double_word(&wide, test(f, y, CMPF_OLT, 0), double_word_reciprocal(&wide, base), base);
  const Type *counts = type_with_element(b->context, f->type, type_integer(b->context, 32));
  DoubleWord power = double_word_power(&wide, base, build_cast(b, OP_FPTOSI, factors, counts));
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

// x^(-3/2) for `f64`, from r = x^(-1/2) and 1 / x. The rounding error of the quotient counts twice.
static Value *double_root_cubed(FloatBuilder *f, Value *x, Value *r, Value *reciprocal) {
  Value *negated = negate(f, x), *lost = fused(f, negated, reciprocal, number(f, 1));
  Value *cube = multiply(f, r, reciprocal);
  return fused(f, r, reciprocal, multiply(f, cube, add(f, lost, lost)));
}

// The same for `f32`. With e = 1 - x·r², the power is r³ · (1 + 3e/2).
static Value *single_root_cubed(FloatBuilder *f, Value *x, Value *r) {
  DoubleWord square = exact_product(f, r, r);
  Value *negated = negate(f, x), *e = fused(f, negated, square.head, number(f, 1));
  e = times(f, fused(f, negated, square.tail, e), 1.5);
  return fused(f, square.head, r, multiply(f, r, fused(f, square.head, e, square.tail)));
}

// The power -3/2 of an inverse-square law takes one root and one quotient, neither of which waits for the other. A
// special value gives NaN here, and near the least normal number the correction underflows.
static Value *reciprocal_root_cubed(FloatBuilder *f, Value *x, Value *y) {
  Builder *b = f->b;
  Value *reciprocal = divide(f, number(f, 1), x), *r = multiply(f, build_unary(b, OP_SQRT, x), reciprocal);
  Value *result = f->is_f64 ? double_root_cubed(f, x, r, reciprocal) : single_root_cubed(f, x, r);
  Value *is_rare = test(f, result, CMPF_ULT, f->is_f64 ? 0x1p-960 : 0x1p-96);
  Op *branch = rare_case_begin(f, is_rare);
  op_set_attr(b->context, branch, MARK_RARE, attr_unit(b->context));
  return rare_case_end(f, branch, choose(f, is_rare, multiplied_out(f, x, y), result), result);
}

static Value *small_power(FloatBuilder *f, Value *x, Value *y) {
  Value *is_law = test(f, y, CMPF_OEQ, -1.5);
  if (!f->has_fma || value_equals(is_law, 0)) return multiplied_out(f, x, y);
  if (value_equals(is_law, -1)) return reciprocal_root_cubed(f, x, y);
  Value *power = multiplied_out(f, x, y);
  Op *branch = rare_case_begin(f, is_law);
  return rare_case_end(f, branch, choose(f, is_law, reciprocal_root_cubed(f, x, y), power), power);
}

static Value *formula_pow(FloatBuilder *f, Value *x, Value *y) {
  Value *twice = add(f, y, y), *is_small = test(f, magnitude(f, y), CMPF_OLE, MOST_SMALL_POWER);
  is_small = both(f, is_small, build_compare(f->b, CMPF_OEQ, twice, build_unary(f->b, OP_TRUNC, twice)));
  if (value_equals(is_small, 0)) return formula_any_power(f, x, y);
  if (value_equals(is_small, -1)) return small_power(f, x, y);
  Op *branch = rare_case_begin(f, build_binary_int(f->b, OP_XORI, is_small, -1));
  Value *power = rare_case_end(f, branch, formula_any_power(f, x, y), x);
  branch = rare_case_begin(f, is_small);
  return rare_case_end(f, branch, choose(f, is_small, small_power(f, x, y), power), power);
}

// Sine, cosine and arctangent. The first two subtract a multiple of π, which leaves an argument within ±π/2 and a sign;
// they need FMA.

// r + r³·P(r²)
static Value *odd_polynomial(FloatBuilder *f, const Polynomial *p, Value *r) {
  Value *square = multiply(f, r, r), *cube = multiply(f, square, r);
  return fused(f, polynomial(f, p, square), cube, r);
}

// sin(x - turns · π), negated if the integer in the low bits of `rounded` is odd.
static Value *sine_after_turns(FloatBuilder *f, Value *x, Value *turns, Value *rounded) {
  static const double pi_parts[2][3] = {{0x1.921fb6p+1, -0x1.777a5cp-24, -0x1.ee59dap-49},
                                        {0x1.921fb54442d18p+1, 0x1.1a62633145c07p-53, -0x1.f1976b7ed8fbcp-109}};
  for (int i = 0; i < 3; i++) x = fused_by(f, turns, -pi_parts[f->is_f64][i], x);
  Value *sign = build_binary_int(f->b, OP_SHLI, bits_of(f, rounded), type_element(f->type)->bits - 1);
  return from_bits(f, build_binary(f->b, OP_XORI, bits_of(f, odd_polynomial(f, &f->polynomials->sin, x)), sign));
}

// A huge argument needs more digits of π than three floats hold. It is rare, so libm takes it.
static Value *unless_huge(FloatBuilder *f, OpKind kind, Value *x, Value *result) {
  Value *is_huge = test(f, magnitude(f, x), CMPF_OGT, f->is_f64 ? 0x1p30 : 0x1p18);
  Op *branch = rare_case_begin(f, is_huge);
  return rare_case_end(f, branch, choose(f, is_huge, build_unary(f->b, kind, x), result), result);
}

static Value *formula_sin(FloatBuilder *f, Value *x) {
  Value *rounded = fused_by(f, x, M_1_PI, number(f, rounder(f)));
  Value *sine = sine_after_turns(f, x, plus(f, rounded, -rounder(f)), rounded);
  return unless_huge(f, OP_SIN, x, choose(f, test(f, x, CMPF_OEQ, 0), x, sine));
}

// cos(x) = sin(x + π/2)
static Value *formula_cos(FloatBuilder *f, Value *x) {
  Value *rounded = plus(f, fused_by(f, x, M_1_PI, number(f, 0.5)), rounder(f));
  Value *turns = plus(f, plus(f, rounded, -rounder(f)), -0.5);
  return unless_huge(f, OP_COS, x, sine_after_turns(f, x, turns, rounded));
}

// Above 1, atan(x) = π/2 - atan(1 / x).
static Value *formula_atan(FloatBuilder *f, Value *x) {
  Value *size = magnitude(f, x), *is_large = test(f, size, CMPF_OGT, 1);
  Value *small = odd_polynomial(f, &f->polynomials->atan, choose(f, is_large, divide(f, number(f, 1), size), size));
  return with_sign_of(f, choose(f, is_large, subtract(f, number(f, M_PI_2), small), small), x);
}

static Value *(*const unary_formulas[OP_KIND_COUNT])(FloatBuilder *f, Value *x) = {
    [OP_EXP] = formula_exp,   [OP_EXP2] = formula_exp2,   [OP_EXPM1] = formula_expm1, [OP_SINH] = formula_sinh,
    [OP_COSH] = formula_cosh, [OP_TANH] = formula_tanh,   [OP_ERF] = formula_erf,     [OP_LOG] = formula_log,
    [OP_LOG2] = formula_log2, [OP_LOG10] = formula_log10, [OP_LOG1P] = formula_log1p, [OP_SIN] = formula_sin,
    [OP_COS] = formula_cos,   [OP_ATAN] = formula_atan};

static bool has_formula(const Machine *machine, const Op *op) {
  if (!unary_formulas[op->kind] && op->kind != OP_POWF) return false;
  const Type *type = op->results[0].type;
  bool needs_fma =
      op->kind == OP_POWF ? type_element(type)->kind == TYPE_F64 : op->kind == OP_SIN || op->kind == OP_COS;
  return machine->has_fma || !needs_fma;
}

// `f16` and `bf16` go through `f32`.
static void expand_function(Context *context, Op *op, bool has_fma) {
  Builder b = builder_before(context, op);
  const Type *type = op->results[0].type;
  FloatBuilder f = float_builder(&b, type, has_fma);
  Value *x = build_cast(&b, OP_EXTF, op_source(op), f.type);
  Value *result = op->kind == OP_POWF ? formula_pow(&f, x, build_cast(&b, OP_EXTF, op_rhs(op), f.type))
                                      : unary_formulas[op->kind](&f, x);
  op_replace(op, (Value *[]){build_cast(&b, OP_TRUNCF, result, type)});
}

void expand_math(Context *context, Arena *scratch, Op *root, const Machine *machine) {
  OpList calls = {0};
  WALK_OPS (op, root)
    if (has_formula(machine, op)) VEC_PUSH(scratch, &calls, op);
  VEC_EACH (call, calls) expand_function(context, *call, machine->has_fma);
}
