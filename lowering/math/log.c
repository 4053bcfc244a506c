// Logarithms and powers. With x = 2ⁿ · m and m between 1/√2 and √2, log(x) = n · log(2) + log(m), and log(m) is an odd
// function of s = (m - 1) / (m + 1), which converges fast.
#include <math.h>

#include "lowering/math/math.h"

typedef struct {
  Value *exponent, *mantissa; // n and m, both floats.
} Parts;

// Of a positive, finite x.
static Parts take_apart(Formula *f, Value *x) {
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
  return (Parts){choose(f, is_subnormal, plus(f, exponent, -f->mantissa_bits), exponent), mantissa};
}

// With d = m - 1, which is exact, 2s = d - s·d: so the rounding of s touches only a small term.
static Value *log_of_mantissa(Formula *f, Value *m) {
  Value *d = plus(f, m, -1), *s = divide(f, d, plus(f, m, 1)), *z = multiply(f, s, s);
  Value *series = polynomial(f, &f->polynomials->log, z);
  return fused(f, s, fused(f, series, z, negate(f, d)), d);
}

// `result`, or else the logarithm of a zero, negative, infinite or NaN x.
static Value *with_special_logs(Formula *f, Value *x, Value *result) {
  Value *pole = number(f, -INFINITY), *is_zero = test(f, x, CMPF_OEQ, 0);
  Value *outside = choose(f, is_zero, pole, number(f, NAN));
  result = choose(f, test(f, x, CMPF_OLT, INFINITY), result, x);
  return choose(f, test(f, x, CMPF_OGT, 0), result, outside);
}

static Value *add_exponent(Formula *f, Value *exponent, Value *log) {
  return fused_by(f, exponent, ln2_head(f), fused_by(f, exponent, ln2_tail(f), log));
}

static Value *finite_log(Formula *f, Value *x) {
  Parts parts = take_apart(f, x);
  return add_exponent(f, parts.exponent, log_of_mantissa(f, parts.mantissa));
}

Value *formula_log(Formula *f, Value *x) { return with_special_logs(f, x, finite_log(f, x)); }
Value *formula_log10(Formula *f, Value *x) { return times(f, formula_log(f, x), M_LOG10E); }

Value *formula_log2(Formula *f, Value *x) {
  Parts parts = take_apart(f, x);
  return with_special_logs(f, x, fused_by(f, log_of_mantissa(f, parts.mantissa), M_LOG2E, parts.exponent));
}

// log(u) + (x - (u - 1)) / u, where u is 1 + x as rounded.
Value *formula_log1p(Formula *f, Value *x) {
  Value *u = plus(f, x, 1), *correction = divide(f, subtract(f, x, plus(f, u, -1)), u);
  Value *result = with_special_logs(f, u, add(f, finite_log(f, u), correction));
  return choose(f, test(f, x, CMPF_OEQ, 0), x, result);
}

// The head of `x` is zero, or no smaller than `y`.
static Long long_plus(Formula *f, Long x, Value *y) {
  Value *head = add(f, x.head, y);
  return (Long){head, add(f, x.tail, add(f, subtract(f, x.head, head), y))};
}

// (m - 1) / (m + 1)
static Long long_ratio(Formula *f, Value *m) {
  Value *above = plus(f, m, -1), *below = plus(f, m, 1), *below_tail = subtract(f, m, plus(f, below, -1));
  Value *inverse = divide(f, number(f, 1), below), *head = multiply(f, above, inverse), *negated = negate(f, head);
  return (Long){head, multiply(f, fused(f, negated, below_tail, fused(f, negated, below, above)), inverse)};
}

// n · log(2) + 2s + 2s³/3 + …, of which only those three terms need tails.
static Long long_log(Formula *f, Value *x) {
  const double two_thirds_tail = 0x1p-53 / 3;
  Parts parts = take_apart(f, x);
  Long s = long_ratio(f, parts.mantissa), z = long_product(f, s.head, s.head), cube = long_times(f, z, s.head);
  Long cubic = long_times(f, cube, number(f, 2.0 / 3));
  Value *series = polynomial(f, &f->polynomials->long_log, z.head);
  Value *tail = fused(f, fused(f, series, z.head, number(f, two_thirds_tail)), cube.head, cubic.tail);
  tail = fused_by(f, fused(f, s.tail, z.head, s.tail), 2, tail);
  Long sum = {times(f, parts.exponent, ln2_head(f)), NULL};
  sum.tail = fused_by(f, parts.exponent, ln2_tail(f), tail);
  sum = long_plus(f, long_plus(f, sum, add(f, s.head, s.head)), cubic.head);
  return long_plus(f, (Long){sum.head, number(f, -0.0)}, sum.tail);
}

// exp(y · log(x)) magnifies the error of the product by up to 700, so that takes more bits than the result.
static Value *pow_of_magnitude(Formula *f, Value *x, Value *y) {
  Builder *b = f->b;
  if (!f->is_f64) {
    Formula wide = in_f64(f);
    Value *log = formula_log2(&wide, build_cast(b, OP_EXTF, x, wide.type));
    Value *power = formula_exp2(&wide, multiply(&wide, log, build_cast(b, OP_EXTF, y, wide.type)));
    return build_cast(b, OP_TRUNCF, power, f->type);
  }
  Long log = long_log(f, x);
  Long product = long_times(f, (Long){with_special_logs(f, x, log.head), log.tail}, y);
  Value *is_moderate = test(f, magnitude(f, product.head), CMPF_OLT, 1000);
  return formula_exp_of_sum(f, product.head, choose(f, is_moderate, product.tail, number(f, 0)));
}

// The cases in which C's `pow` gives 1 for a y other than 0, although y · log|x| is NaN.
static Value *pow_is_one(Formula *f, Value *x, Value *y) {
  Value *is_one = test(f, magnitude(f, y), CMPF_OEQ, INFINITY);
  is_one = both(f, is_one, test(f, x, CMPF_OEQ, -1));
  return either(f, is_one, test(f, x, CMPF_OEQ, 1));
}

// `power` is that of |x|.
static Value *with_special_powers(Formula *f, Value *x, Value *y, Value *power) {
  Value *signed_power = with_sign_of(f, power, x);
  Value *is_fraction = has_fraction(f, y), *is_negative = test(f, x, CMPF_OLT, 0);
  Value *of_integer = choose(f, has_fraction(f, times(f, y, 0.5)), signed_power, power);
  Value *is_complex = both(f, is_negative, test(f, x, CMPF_OGT, -INFINITY));
  Value *result = choose(f, is_fraction, choose(f, is_complex, number(f, NAN), power), of_integer);
  Value *is_one = pow_is_one(f, x, y);
  return choose(f, is_one, number(f, 1), result);
}

Value *formula_any_power(Formula *f, Value *x, Value *y) {
  Value *power = pow_of_magnitude(f, magnitude(f, x), y), *is_special = test(f, x, CMPF_ULE, 0);
  Op *branch = rare_case_begin(f, either(f, is_special, build_compare(f->b, CMPF_UNO, power, power)));
  return rare_case_end(f, branch, with_special_powers(f, x, y, power), power);
}
