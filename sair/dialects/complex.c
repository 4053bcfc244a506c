#include "sair/dialects/complex.h"

#include "sair/support/support.h"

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

// Null if it is not marked.
static const Type *marked_type(const Op *func, bool is_result, int index) {
  const Attr *dicts = op_attr(func, is_result ? "res_attrs" : "arg_attrs");
  if (!dicts || index >= dicts->count || !dict_get(dicts->items[index], MARK_COMPLEX)) return NULL;
  return (is_result ? func_type(func)->results : func_type(func)->inputs)[index];
}

static int64_t halved(int64_t count) { return count == DYNAMIC ? DYNAMIC : count / 2; }

static const Type *memref_of_pairs(Context *context, const Type *parts) {
  Type whole = *parts;
  whole.element = type_complex(context, parts->element);
  if (parts->rank == UNRANKED) return type_intern(context, whole);
  if (!parts->rank || parts->sizes[--whole.rank] != 2 || memref_stride(parts, (int)whole.rank) != 1) return parts;
  int64_t strides[MAX_RANK];
  for (int dim = 0; parts->strides && dim < whole.rank; dim++) strides[dim] = halved(parts->strides[dim]);
  whole.strides = parts->strides ? strides : NULL;
  whole.offset = halved(parts->offset);
  return type_intern(context, whole);
}

const Type *outside_parameter(Context *context, const Op *func, bool is_result, int index) {
  const Type *type = (is_result ? func_type(func)->results : func_type(func)->inputs)[index];
  if (!marked_type(func, is_result, index) || !type_can_be_part(type_element(type))) return type;
  if (type->kind == TYPE_MEMREF) return memref_of_pairs(context, type);
  return type_is_scalar(type) && marked_type(func, is_result, index + 1) == type ? type_complex(context, type) : type;
}

static const Type **outside_types(Context *context, const Op *func, bool are_results, const Type *const *own,
                                  int count) {
  const Type **types = ARENA_COPY(context->arena, const Type *, own, count);
  for (int i = 0; i < count; i++)
    if (types[i]->kind == TYPE_MEMREF) types[i] = outside_parameter(context, func, are_results, i);
  return types;
}

const Type *func_outside_type(Context *context, const Op *func) {
  const Type *own = func_type(func);
  return type_function(context, outside_types(context, func, false, own->inputs, own->input_count), own->input_count,
                       outside_types(context, func, true, own->results, own->result_count), own->result_count);
}
