// Ops that make a tensor from nothing but settings.
#include "frontend/onnx/importer.h"
#include "frontend/onnx/ops/tables.h"

static Tensor *listed_constant(const Node *n, const char *name, int type) {
  const Onnx__Attribute *value = find_attribute(n, name, type)->value;
  if (type == ATTRIBUTE_REALS)
    return tensor_table(n->t, F32, NUMBERS(number_index(n->t, (int64_t)value->n_reals)), value->reals);
  return tensor_table(n->t, I64, NUMBERS(number_index(n->t, (int64_t)value->n_integers)), value->integers);
}

static Tensor *import_constant(Node *n) {
  if (n->source->attributes.count != 1) refuse(n->t, "needs exactly one attribute");
  const BoundAttribute *sparse = find_attribute(n, "sparse_value", ATTRIBUTE_SPARSE_TENSOR);
  if (sparse) return import_sparse_tensor(n->source->scope->im, sparse->value->sparse_tensor);
  if (has_attribute(n, "value_int")) return tensor_scalar(I64, number_index(n->t, integer(n, "value_int", 0)));
  if (has_attribute(n, "value_float")) return tensor_scalar(F32, number_real(n->t, F32, real(n, "value_float", 0)));
  if (has_attribute(n, "value_ints")) return listed_constant(n, "value_ints", ATTRIBUTE_INTEGERS);
  if (has_attribute(n, "value_floats")) return listed_constant(n, "value_floats", ATTRIBUTE_REALS);
  return tensor_attribute(n, "value");
}

static Tensor *import_constant_of_shape(Node *n) {
  Tensor *value = tensor_attribute(n, "value");
  return tensor_fill(value ? value->element : F32, index_input(n, 0),
                     value ? tensor_only(value) : number_index(n->t, 0));
}

static Tensor *import_eye_like(Node *n) {
  Tensor *x = ranked_input(n, 0, 2, 2);
  Number i = loop_over(size(x, 0)), j = loop_over(size(x, 1));
  return tabulate(element_attribute(n, "dtype", x->element), NUMBERS(i, j), equal(sub(j, i), integer(n, "k", 0)));
}

static Tensor *float_range(const Node *n) {
  Element element = input(n, 0)->element;
  Element exact = elements[element].bits == 16 ? element_attribute(n, "stash_type", F32) : element;
  Number start = convert(exact, tensor_only(input(n, 0))), limit = convert(exact, tensor_only(input(n, 1)));
  Number delta = convert(exact, tensor_only(input(n, 2)));
  require(less(0, absolute(delta)), "needs a step that is not 0");
  Number steps = apply(OP_CEIL, divide(convert(F64, sub(limit, start)), convert(F64, delta)));
  Number i = loop_over(maximum(number_now(convert(INDEX, steps)), 0));
  return tabulate(element, NUMBERS(i), add(start, mul(convert(exact, i), delta)));
}

static Tensor *import_range(Node *n) {
  Tensor *first = input(n, 0);
  check_same_element(first, input(n, 1));
  check_same_element(first, input(n, 2));
  if (elements[first->element].is_float) return float_range(n);
  Number start = index_scalar(first), limit = index_scalar(input(n, 1)), delta = index_scalar(input(n, 2));
  require(inverse(equal(delta, 0)), "needs a step that is not 0");
  Number span = choose(less(delta, 0), sub(start, limit), sub(limit, start));
  Number i = loop_over(maximum(divide_up(span, absolute(delta)), 0));
  return tabulate(first->element, NUMBERS(i), add(start, mul(i, delta)));
}

const OnnxOp onnx_source_ops[] = {
    {"Constant", 1, import_constant, .attributes = "value sparse_value value_int value_ints value_float value_floats"},
    {"ConstantOfShape", 9, import_constant_of_shape, .inputs = {1, 1}, .attributes = "value"},
    {"EyeLike", 9, import_eye_like, .inputs = {1, 1}, .attributes = "dtype k"},
    {"Range", 11, import_range, .inputs = {3, 3}, .attributes = "stash_type"},
    {0},
};
