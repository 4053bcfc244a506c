// The formats of floats, and the branch for rare arguments.
#include "lowering/math/math.h"
#include "lowering/rewrite/rewrite.h"

Formula formula_for(Builder *b, const Type *type, bool has_fma) {
  bool is_f64 = type_element(type)->kind == TYPE_F64;
  Context *context = b->context;
  return (Formula){.b = b,
                   .type = type_with_element(context, type, type_float(context, is_f64 ? TYPE_F64 : TYPE_F32)),
                   .bits_type = type_with_element(context, type, type_integer(context, is_f64 ? 64 : 32)),
                   .is_f64 = is_f64,
                   .has_fma = has_fma,
                   .mantissa_bits = is_f64 ? 52 : 23,
                   .bias = is_f64 ? 1023 : 127,
                   .polynomials = is_f64 ? &f64_polynomials : &f32_polynomials};
}

// Only a vector of one dimension can be reduced, so any other always takes the long way.
Op *rare_case_begin(Formula *f, Value *is_rare) {
  if (f->type->kind == TYPE_VECTOR)
    is_rare = f->type->rank == 1 ? build_across_lanes(f->b, OP_ORI, is_rare) : build_bool(f->b, true);
  return build_if_begin(f->b, is_rare, &f->type, 1);
}

Value *rare_case_end(Formula *f, Op *branch, Value *rare, Value *common) {
  build_else(f->b, branch, &rare);
  build_if_end(f->b, branch, &common);
  return branch->results;
}
