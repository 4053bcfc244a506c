// Builders for the `complex` dialect, and what a function keeps of its complex parameters once they are lowered.
// `build_constant`, `build_float` and `build_conversion` give complex numbers too.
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

// In `arg_attrs` and `res_attrs`, once complex numbers are lowered: on each of the two parts of a scalar, and on a
// memref whose last dimension holds the parts.
#define MARK_COMPLEX "sair.complex"
// Argument or result number `index` of a function, as its callers outside see it. A complex scalar stands for the next
// one too.
const Type *outside_parameter(Context *context, const Op *func, bool is_result, int index);
// The function's type, with its complex memrefs as they were. Complex scalars travel as their parts.
const Type *func_outside_type(Context *context, const Op *func);
