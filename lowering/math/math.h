// A short notation for formulas on `f32` or `f64`, or vectors of them, and the math functions that are written in it.
#pragma once

#include "lowering/math/polynomials.h"
#include "sair/dialects/dialects.h"

typedef struct {
  Builder *b;
  const Type *type, *bits_type; // Of floats, and of integers as wide.
  bool is_f64, has_fma;
  int mantissa_bits, bias;
  const Polynomials *polynomials;
} Formula;

static inline Value *number(Formula *f, double value) { return build_float(f->b, f->type, value); }
static inline Value *add(Formula *f, Value *x, Value *y) { return build_binary(f->b, OP_ADDF, x, y); }
static inline Value *subtract(Formula *f, Value *x, Value *y) { return build_binary(f->b, OP_SUBF, x, y); }
static inline Value *multiply(Formula *f, Value *x, Value *y) { return build_binary(f->b, OP_MULF, x, y); }
static inline Value *divide(Formula *f, Value *x, Value *y) { return build_binary(f->b, OP_DIVF, x, y); }
static inline Value *negate(Formula *f, Value *x) { return build_unary(f->b, OP_NEGF, x); }
static inline Value *magnitude(Formula *f, Value *x) { return build_unary(f->b, OP_ABSF, x); }
static inline Value *with_sign_of(Formula *f, Value *x, Value *y) { return build_binary(f->b, OP_COPYSIGN, x, y); }
static inline Value *plus(Formula *f, Value *x, double y) { return add(f, x, number(f, y)); }
static inline Value *times(Formula *f, Value *x, double y) { return multiply(f, x, number(f, y)); }

// x·y + z, rounded once if the machine can.
static inline Value *fused(Formula *f, Value *x, Value *y, Value *z) {
  return f->has_fma ? build_elementwise(f->b, OP_FMA, (Value *[]){x, y, z}, 3, f->type, NULL)
                    : add(f, multiply(f, x, y), z);
}
static inline Value *fused_by(Formula *f, Value *x, double y, Value *z) { return fused(f, x, number(f, y), z); }

static inline Value *polynomial(Formula *f, const Polynomial *p, Value *x) {
  Value *sum = number(f, p->coefficients[p->count - 1]);
  for (int i = p->count - 2; i >= 0; i--) sum = fused(f, sum, x, number(f, p->coefficients[i]));
  return sum;
}

static inline Value *test(Formula *f, Value *x, FloatPredicate predicate, double y) {
  return build_compare(f->b, (int)predicate, x, number(f, y));
}
static inline Value *choose(Formula *f, Value *condition, Value *x, Value *y) {
  return build_select(f->b, condition, x, y);
}
// These let a NaN through, and are one instruction on x86.
static inline Value *at_most(Formula *f, Value *x, double most) {
  Value *bound = number(f, most);
  return choose(f, build_compare(f->b, CMPF_OLT, bound, x), bound, x);
}
static inline Value *at_least(Formula *f, Value *x, double least) {
  Value *bound = number(f, least);
  return choose(f, build_compare(f->b, CMPF_OGT, bound, x), bound, x);
}

static inline Value *both(Formula *f, Value *p, Value *q) { return build_binary(f->b, OP_ANDI, p, q); }
static inline Value *either(Formula *f, Value *p, Value *q) { return build_binary(f->b, OP_ORI, p, q); }
static inline Value *has_fraction(Formula *f, Value *x) {
  return build_compare(f->b, CMPF_ONE, x, build_unary(f->b, OP_TRUNC, x));
}

static inline Value *bits_of(Formula *f, Value *x) { return build_cast(f->b, OP_BITCAST, x, f->bits_type); }
static inline Value *from_bits(Formula *f, Value *bits) { return build_cast(f->b, OP_BITCAST, bits, f->type); }

// Adding this to a small number rounds it to an integer, which then stands in the low bits of the sum.
static inline double rounder(const Formula *f) { return 1.5 * (double)(INT64_C(1) << f->mantissa_bits); }
// log(2) in two parts. The first is short, so its product with any exponent is exact.
static inline double ln2_head(const Formula *f) { return f->is_f64 ? 0x1.62e42feep-1 : 0x1.62e4p-1; }
static inline double ln2_tail(const Formula *f) { return f->is_f64 ? 0x1.a39ef35793c76p-33 : 0x1.7f7d1cp-20; }

// A number with twice the precision, as a sum.
typedef struct {
  Value *head, *tail;
} Long;

static inline Long long_product(Formula *f, Value *x, Value *y) {
  Value *head = multiply(f, x, y);
  return (Long){head, fused(f, x, y, negate(f, head))};
}

static inline Long long_times(Formula *f, Long x, Value *y) {
  Long product = long_product(f, x.head, y);
  return (Long){product.head, fused(f, x.tail, y, product.tail)};
}

Formula formula_for(Builder *b, const Type *type, bool has_fma);
static inline Formula in_f64(const Formula *f) {
  Context *context = f->b->context;
  return formula_for(f->b, type_with_element(context, f->type, type_float(context, TYPE_F64)), f->has_fma);
}

// What is built between these two runs only if some lane is rare. It must give `common` in the other lanes.
Op *rare_case_begin(Formula *f, Value *is_rare);
Value *rare_case_end(Formula *f, Op *branch, Value *rare, Value *common);

// exp.c
// exp(x + tail), where `tail` is tiny, or null.
Value *formula_exp_of_sum(Formula *f, Value *x, Value *tail);
Value *formula_exp(Formula *f, Value *x);
Value *formula_exp2(Formula *f, Value *x);
Value *formula_expm1(Formula *f, Value *x);
Value *formula_sinh(Formula *f, Value *x);
Value *formula_cosh(Formula *f, Value *x);
Value *formula_tanh(Formula *f, Value *x);
Value *formula_erf(Formula *f, Value *x);

// log.c
Value *formula_log(Formula *f, Value *x);
Value *formula_log2(Formula *f, Value *x);
Value *formula_log10(Formula *f, Value *x);
Value *formula_log1p(Formula *f, Value *x);
// For `f64` it needs FMA. `y` is not 0.
Value *formula_any_power(Formula *f, Value *x, Value *y);

// pow.c
// For `f64` it needs FMA.
Value *formula_pow(Formula *f, Value *x, Value *y);

// trig.c
Value *formula_atan(Formula *f, Value *x);
// These two need FMA.
Value *formula_sin(Formula *f, Value *x);
Value *formula_cos(Formula *f, Value *x);
