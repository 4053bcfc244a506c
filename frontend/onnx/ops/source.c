// Ops that make a tensor from nothing but settings: constants, ranges and noise.
#include "frontend/onnx/ops/internal.h"

#include <math.h>

static Tensor *listed_constant(const OnnxNode *n, const char *name, int type) {
  const Onnx__Attribute *value = find_attribute(n, name, type)->value;
  if (type == ATTRIBUTE_REALS)
    return tensor_table(n->t, F32, NUMBERS(number_index(n->t, (int64_t)value->n_reals)), value->reals);
  return tensor_table(n->t, I64, NUMBERS(number_index(n->t, (int64_t)value->n_integers)), value->integers);
}

static Tensor *import_constant(OnnxNode *n) {
  if (n->source->attributes.count != 1) refuse(n->t, "needs exactly one attribute");
  const BoundAttribute *sparse = find_attribute(n, "sparse_value", ATTRIBUTE_SPARSE_TENSOR);
  if (sparse) return import_sparse_tensor(n->source->scope->im, sparse->value->sparse_tensor);
  if (has_attribute(n, "value_int")) return tensor_scalar(I64, number_index(n->t, integer(n, "value_int", 0)));
  if (has_attribute(n, "value_float")) return tensor_scalar(F32, number_real(n->t, F32, real(n, "value_float", 0)));
  if (has_attribute(n, "value_ints")) return listed_constant(n, "value_ints", ATTRIBUTE_INTEGERS);
  if (has_attribute(n, "value_floats")) return listed_constant(n, "value_floats", ATTRIBUTE_REALS);
  return tensor_attribute(n, "value");
}

static Tensor *import_constant_of_shape(OnnxNode *n) {
  Tensor *value = tensor_attribute(n, "value");
  return tensor_fill(value ? value->element : F32, index_input(n, 0),
                     value ? tensor_only(value) : number_index(n->t, 0));
}

static Tensor *import_eye_like(OnnxNode *n) {
  Tensor *x = ranked_input(n, 0, 2, 2);
  Number i = loop_over(size(x, 0)), j = loop_over(size(x, 1));
  return tabulate(element_attribute(n, "dtype", x->element), NUMBERS(i, j), equal(sub(j, i), integer(n, "k", 0)));
}

static Tensor *float_range(const OnnxNode *n) {
  Element element = input(n, 0)->element;
  Element exact = elements[element].bits == 16 ? element_attribute(n, "stash_type", F32) : element;
  Number start = convert(exact, tensor_only(input(n, 0))), limit = convert(exact, tensor_only(input(n, 1)));
  Number delta = convert(exact, tensor_only(input(n, 2)));
  require(less(0, absolute(delta)), "needs a step that is not 0");
  Number steps = apply(OP_CEIL, divide(convert(F64, sub(limit, start)), convert(F64, delta)));
  Number i = loop_over(maximum(number_now(convert(INDEX, steps)), 0));
  return tabulate(element, NUMBERS(i), add(start, mul(convert(exact, i), delta)));
}

static Tensor *import_range(OnnxNode *n) {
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

// The noise that generative models mix in. An element is a hash of the seed and its position (SplitMix64), so lanes and
// threads may draw in any order, and every call gives the same bits.

enum { IS_NORMAL = 1, IS_LIKE_INPUT = 2 };

static Number mixed(Number x, int shift, uint64_t factor) {
  x = number_operate(SCALAR_XOR, OPERAND(x), OPERAND(apply2(OP_SHRUI, x, shift)));
  return mul(x, (int64_t)factor);
}

static Number hashed(Number x) { return mixed(mixed(mixed(x, 30, 0xbf58476d1ce4e5b9), 27, 0x94d049bb133111eb), 31, 1); }

// The draw of this position, in [0, 1), with as many bits as `element` holds. A node without a seed takes one from its
// number.
static Number draw(const OnnxNode *n, Element element, Number position) {
  double stated = real(n, "seed", ir_builder(n->t)->loc.line + 0.5);
  int64_t seed;
  memcpy(&seed, &stated, sizeof seed);
  Number state = add(hashed(number_integer(n->t, I64, seed)), mul(convert(I64, position), (int64_t)0x9e3779b97f4a7c15));
  int bits = element == F64 ? 53 : 24;
  return mul(convert(element, apply2(OP_SHRUI, hashed(state), 64 - bits)), ldexp(1, -bits));
}

static Numbers stated_shape(const OnnxNode *n) {
  IntegerList sizes = integers(n, "shape");
  if (sizes.count > MAX_RANK) refuse(n->t, "has %d sizes, but the limit is %d", sizes.count, MAX_RANK);
  Numbers shape = NO_NUMBERS;
  for (int dim = 0; dim < sizes.count; dim++) numbers_push(&shape, number_index(n->t, sizes.items[dim]));
  return shape;
}

static Tensor *import_noise(OnnxNode *n) {
  for (const Op *around = block_parent(ir_builder(n->t)->block); around; around = op_parent(around))
    if (around->kind == OP_FOR || around->kind == OP_WHILE)
      refuse(n->t, "would draw the same numbers on each trip of its loop");
  Tensor *model = n->op->variant & IS_LIKE_INPUT ? input(n, 0) : NULL;
  Element element = element_attribute(n, "dtype", model ? model->element : F32), wide = elements[element].computed;
  if (!elements[element].is_float) refuse(n->t, "cannot give %s", elements[element].name);
  Numbers shape = model ? model->shape : stated_shape(n);
  Number i = loop_over(numbers_product(n->t, shape)), first = draw(n, wide, mul(i, 2));
  Number value = add(mul(first, real(n, "high", 1) - real(n, "low", 0)), real(n, "low", 0));
  if (n->op->variant & IS_NORMAL) { // By Box and Muller.
    Number radius = apply(OP_SQRT, mul(apply(OP_LOG, sub(1, first)), -2));
    Number cosine = apply(OP_COS, mul(draw(n, wide, add(mul(i, 2), 1)), 2 * M_PI));
    value = add(mul(mul(radius, cosine), real(n, "scale", 1)), real(n, "mean", 0));
  }
  return tensor_reshape(tabulate(element, NUMBERS(i), value), shape);
}

const OnnxOp onnx_source_ops[] = {
    {"Constant", 1, import_constant, .attributes = "value sparse_value value_int value_ints value_float value_floats"},
    {"ConstantOfShape", 9, import_constant_of_shape, .inputs = {1, 1}, .attributes = "value"},
    {"EyeLike", 9, import_eye_like, .inputs = {1, 1}, .attributes = "dtype k"},
    {"Range", 11, import_range, .inputs = {3, 3}, .attributes = "stash_type"},

    {"RandomUniform", 1, import_noise, .inputs = {0, 0}, .attributes = "dtype high low seed shape"},
    {"RandomUniformLike", 1, import_noise, .inputs = {1, 1}, .attributes = "dtype high low seed", IS_LIKE_INPUT},
    {"RandomNormal", 1, import_noise, .inputs = {0, 0}, .attributes = "dtype mean scale seed shape", IS_NORMAL},
    {"RandomNormalLike", 1, import_noise, .inputs = {1, 1}, .attributes = "dtype mean scale seed",
     IS_NORMAL | IS_LIKE_INPUT},
    {0},
};
