// Math functions as inline code, and the short notation for float arithmetic that they are written in. The notation
// builds ops on `f32` or `f64`, or on vectors of them.
//   times(f, add(f, x, y), 0.5)      builds      %sum = arith.addf %x, %y;  arith.mulf %sum, %half
#pragma once

#include "lowering/math/polynomials.h"
#include "sair/dialects/dialects.h"

typedef struct {
  Builder *b;
  const Type *type, *bits_type; // The type of the floats, and that of integers as wide.
  bool is_f64, has_fma;
  int mantissa_bits, bias;
  const Polynomials *polynomials;
} FloatBuilder;

static inline Value *number(FloatBuilder *f, double value) { return build_float(f->b, f->type, value); }
static inline Value *add(FloatBuilder *f, Value *x, Value *y) { return build_binary(f->b, OP_ADDF, x, y); }
static inline Value *subtract(FloatBuilder *f, Value *x, Value *y) { return build_binary(f->b, OP_SUBF, x, y); }
static inline Value *multiply(FloatBuilder *f, Value *x, Value *y) { return build_binary(f->b, OP_MULF, x, y); }
static inline Value *divide(FloatBuilder *f, Value *x, Value *y) { return build_binary(f->b, OP_DIVF, x, y); }
static inline Value *negate(FloatBuilder *f, Value *x) { return build_unary(f->b, OP_NEGF, x); }
static inline Value *magnitude(FloatBuilder *f, Value *x) { return build_unary(f->b, OP_ABSF, x); }
static inline Value *with_sign_of(FloatBuilder *f, Value *x, Value *y) { return build_binary(f->b, OP_COPYSIGN, x, y); }
static inline Value *plus(FloatBuilder *f, Value *x, double y) { return add(f, x, number(f, y)); }
static inline Value *times(FloatBuilder *f, Value *x, double y) { return multiply(f, x, number(f, y)); }

// x·y + z, rounded once if the machine can.
static inline Value *fused(FloatBuilder *f, Value *x, Value *y, Value *z) {
  return f->has_fma ? build_elementwise(f->b, OP_FMA, (Value *[]){x, y, z}, 3, f->type, NULL)
                    : add(f, multiply(f, x, y), z);
}
static inline Value *fused_by(FloatBuilder *f, Value *x, double y, Value *z) { return fused(f, x, number(f, y), z); }

static inline Value *test(FloatBuilder *f, Value *x, FloatPredicate predicate, double y) {
  return build_compare(f->b, (int)predicate, x, number(f, y));
}
static inline Value *choose(FloatBuilder *f, Value *condition, Value *x, Value *y) {
  return build_select(f->b, condition, x, y);
}
// These two clamps let a NaN through, and are one instruction on x86.
static inline Value *at_most(FloatBuilder *f, Value *x, double most) {
  Value *bound = number(f, most);
  return choose(f, build_compare(f->b, CMPF_OLT, bound, x), bound, x);
}
static inline Value *at_least(FloatBuilder *f, Value *x, double least) {
  Value *bound = number(f, least);
  return choose(f, build_compare(f->b, CMPF_OGT, bound, x), bound, x);
}

static inline Value *both(FloatBuilder *f, Value *p, Value *q) { return build_binary(f->b, OP_ANDI, p, q); }
static inline Value *either(FloatBuilder *f, Value *p, Value *q) { return build_binary(f->b, OP_ORI, p, q); }
static inline Value *has_fraction(FloatBuilder *f, Value *x) {
  return build_compare(f->b, CMPF_ONE, x, build_unary(f->b, OP_TRUNC, x));
}

static inline Value *bits_of(FloatBuilder *f, Value *x) { return build_cast(f->b, OP_BITCAST, x, f->bits_type); }
static inline Value *from_bits(FloatBuilder *f, Value *bits) { return build_cast(f->b, OP_BITCAST, bits, f->type); }

// The builder computes in `f64` if `type` has such elements, and else in `f32`. It keeps the shape of `type`.
FloatBuilder float_builder(Builder *b, const Type *type, bool has_fma);

// Replaces each `math` op inside `root` that has a formula on this machine by the formula.
void expand_math(Context *context, Arena *scratch, Op *root, const Machine *machine);
