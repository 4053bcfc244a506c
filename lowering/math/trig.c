// Sine, cosine and arctangent. The first two take away a multiple of π, which leaves an argument within ±π/2, and a
// sign.
#include <math.h>

#include "lowering/math/math.h"

// r + r³·P(r²)
static Value *odd_polynomial(Formula *f, const Polynomial *p, Value *r) {
  Value *square = multiply(f, r, r), *cube = multiply(f, square, r);
  return fused(f, polynomial(f, p, square), cube, r);
}

// sin(x - turns · π), negated if the integer in the low bits of `rounded` is odd.
static Value *sine_after_turns(Formula *f, Value *x, Value *turns, Value *rounded) {
  static const double pi_parts[2][3] = {{0x1.921fb6p+1, -0x1.777a5cp-24, -0x1.ee59dap-49},
                                        {0x1.921fb54442d18p+1, 0x1.1a62633145c07p-53, -0x1.f1976b7ed8fbcp-109}};
  for (int i = 0; i < 3; i++) x = fused_by(f, turns, -pi_parts[f->is_f64][i], x);
  Value *sign = build_binary_int(f->b, OP_SHLI, bits_of(f, rounded), type_element(f->type)->bits - 1);
  return from_bits(f, build_binary(f->b, OP_XORI, bits_of(f, odd_polynomial(f, &f->polynomials->sin, x)), sign));
}

// A huge argument needs more digits of π than three floats hold. It is rare, so libm takes it.
static Value *unless_huge(Formula *f, OpKind kind, Value *x, Value *result) {
  Value *is_huge = test(f, magnitude(f, x), CMPF_OGT, f->is_f64 ? 0x1p30 : 0x1p18);
  Op *branch = rare_case_begin(f, is_huge);
  return rare_case_end(f, branch, choose(f, is_huge, build_unary(f->b, kind, x), result), result);
}

Value *formula_sin(Formula *f, Value *x) {
  Value *rounded = fused_by(f, x, M_1_PI, number(f, rounder(f)));
  Value *sine = sine_after_turns(f, x, plus(f, rounded, -rounder(f)), rounded);
  return unless_huge(f, OP_SIN, x, choose(f, test(f, x, CMPF_OEQ, 0), x, sine));
}

// cos(x) = sin(x + π/2)
Value *formula_cos(Formula *f, Value *x) {
  Value *rounded = plus(f, fused_by(f, x, M_1_PI, number(f, 0.5)), rounder(f));
  Value *turns = plus(f, plus(f, rounded, -rounder(f)), -0.5);
  return unless_huge(f, OP_COS, x, sine_after_turns(f, x, turns, rounded));
}

// Above 1, atan(x) = π/2 - atan(1 / x).
Value *formula_atan(Formula *f, Value *x) {
  Value *size = magnitude(f, x), *is_large = test(f, size, CMPF_OGT, 1);
  Value *small = odd_polynomial(f, &f->polynomials->atan, choose(f, is_large, divide(f, number(f, 1), size), size));
  return with_sign_of(f, choose(f, is_large, subtract(f, number(f, M_PI_2), small), small), x);
}
