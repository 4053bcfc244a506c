#include "sair/dialects/complex.h"

const Type *complex_result_type(Context *context, OpKind kind, const Type *operand) {
  switch (op_infos[kind].types) {
  case TYPES_FLOAT_TO_COMPLEX: return type_complex(context, operand);
  case TYPES_COMPLEX_TO_FLOAT: return operand->element;
  case TYPES_COMPLEX_TO_BOOLEAN: return type_integer(context, 1);
  default: return operand;
  }
}

Value *build_complex_op(Builder *b, OpKind kind, Value *x, Value *y) {
  return build_simple(b, kind, (Value *[]){x, y}, y ? 2 : 1, complex_result_type(b->context, kind, x->type))->results;
}

Value *build_complex_constant(Builder *b, const Type *type, Scalar re, Scalar im) {
  Context *context = b->context;
  const Attr *parts[] = {attr_scalar(context, type->element, re), attr_scalar(context, type->element, im)};
  Op *constant = build_simple(b, OP_COMPLEX_CONSTANT, NULL, 0, type);
  op_set_attr(context, constant, "value", attr_array(context, parts, 2));
  return constant->results;
}

Value *build_complex_conversion(Builder *b, Value *value, const Type *to, bool is_unsigned) {
  bool has_parts = type_is_complex(value->type);
  Value *re = has_parts ? build_complex_op(b, OP_COMPLEX_RE, value, NULL) : value;
  re = build_conversion(b, re, type_part(to), is_unsigned);
  if (!type_is_complex(to)) return re;
  Value *im = has_parts ? build_complex_op(b, OP_COMPLEX_IM, value, NULL) : build_float(b, re->type, 0);
  return build_complex(b, re, build_conversion(b, im, re->type, false));
}
