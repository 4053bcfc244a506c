// Builders for the `complex` dialect. `build_constant`, `build_float` and `build_conversion` give complex numbers too.
#pragma once

#include "sair/dialects/builder.h"

// The type of the result of an op of the dialect, given that of its operands. Not for a constant or a bitcast.
const Type *complex_result_type(Context *context, OpKind kind, const Type *operand);

// `y` is null for an op of one operand.
Value *build_complex_op(Builder *b, OpKind kind, Value *x, Value *y);
static inline Value *build_complex(Builder *b, Value *re, Value *im) {
  return build_complex_op(b, OP_COMPLEX_CREATE, re, im);
}
Value *build_complex_constant(Builder *b, const Type *type, Scalar re, Scalar im);
// From any number to a complex one, or from a complex one to any. A real number is made of the real part.
Value *build_complex_conversion(Builder *b, Value *value, const Type *to, bool is_unsigned);
