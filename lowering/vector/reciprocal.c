// Divides once by what a loop keeps dividing by, and multiplies inside the loop. The reciprocal of a tiny divisor would
// overflow, and that of a huge one lose bits, so both operands are first scaled by a power of two:
//   for … { %q = %x / %d }   →   %s = 1, or 2^±32 if %d is extreme;  %r = 1 / (%d · %s);  for … { %q = %x · %s · %r }
// Where scaling `%x` overflows or underflows, so does the quotient. Zeros, infinities and NaN come out as before.
#include <math.h>

#include "lowering/vector/lanes.h"
#include "lowering/vector/steps.h"

// 49 · (1 / 49) is just below 1, which is harmless unless it is then rounded or compared.
static bool feeds_a_decision(const Value *quotient) {
  FOR_EACH_USE (use, quotient) {
    OpKind kind = use->owner->kind;
    if (kind == OP_FPTOSI || kind == OP_FPTOUI || kind == OP_CMPF || (kind >= OP_CEIL && kind <= OP_TRUNC)) return true;
  }
  return false;
}

static Value *build_scale(Builder *b, Value *divisor) {
  const Type *type = divisor->type;
  int extreme = type->kind == TYPE_F32 ? 100 : 1000, shift = type->bits;
  Value *size = build_unary(b, OP_ABSF, divisor);
  Value *is_tiny = build_compare(b, CMPF_OLT, size, build_float(b, type, ldexp(1, -extreme)));
  Value *is_huge = build_compare(b, CMPF_OGT, size, build_float(b, type, ldexp(1, extreme)));
  Value *up = build_float(b, type, ldexp(1, shift)), *down = build_float(b, type, ldexp(1, -shift));
  return build_select(b, is_tiny, up, build_select(b, is_huge, down, build_float(b, type, 1)));
}

// The scalar that fills `vector`, or null.
static Value *splat_source(Builder *b, Value *vector) {
  Scalar bits;
  if (value_constant(vector, &bits)) return build_constant(b, vector->type->element, bits);
  Value *source = value_is(vector, OP_VECTOR_BROADCAST) ? op_operand(vector->op, 0) : NULL;
  return source && type_is_scalar(source->type) ? source : NULL;
}

// The next clean-up moves the reciprocal out of the loop.
static void replace_division(Context *context, Op *division) {
  const Type *type = division->results[0].type;
  if (type->kind != TYPE_VECTOR || type->rank != 1 || type->element->bits < 32 || feeds_a_decision(division->results))
    return;
  Builder b = builder_before(context, division);
  Value *divisor = splat_source(&b, op_operand(division, 1)), *dividend = op_operand(division, 0);
  if (!divisor) return;
  Value *scale = build_scale(&b, divisor), *scaled = build_binary(&b, OP_MULF, divisor, scale);
  Value *reciprocal = build_binary(&b, OP_DIVF, build_float(&b, divisor->type, 1), scaled);
  int lanes = lane_count(dividend);
  if (!value_equals(scale, scalar_from_double(scale->type, 1)))
    dividend = build_binary(&b, OP_MULF, dividend, build_splat(&b, scale, lanes));
  op_replace(division, (Value *[]){build_binary(&b, OP_MULF, dividend, build_splat(&b, reciprocal, lanes))});
}

void hoist_reciprocals(const LoopPass *pass) {
  OpList divisions = op_collect(pass->scratch, pass->function, OP_DIVF);
  VEC_EACH (division, divisions) replace_division(pass->context, *division);
}
