// The noise that generative models mix in. An element is a hash of the seed and its position (SplitMix64), so lanes and
// threads may draw in any order, and every call gives the same bits.
#include "frontend/onnx/layers/layers.h"

#include <math.h>
#include <string.h>

enum { IS_NORMAL = 1, IS_LIKE_INPUT = 2 };

static Number mixed(Number x, int shift, uint64_t factor) {
  x = number_operate(XOR, OPERAND(x), OPERAND(apply2(OP_SHRUI, x, shift)));
  return mul(x, (int64_t)factor);
}

static Number hashed(Number x) { return mixed(mixed(mixed(x, 30, 0xbf58476d1ce4e5b9), 27, 0x94d049bb133111eb), 31, 1); }

// Draw number `position`, in [0, 1), with as many bits as `element` holds. Nodes without a seed differ by their
// numbers.
static Number draw(const Node *n, Element element, Number position) {
  double stated = real(n, "seed", ir_builder(n->t)->loc.line + 0.5);
  int64_t seed;
  memcpy(&seed, &stated, sizeof seed);
  Number state = add(hashed(number_integer(n->t, I64, seed)), mul(convert(I64, position), (int64_t)0x9e3779b97f4a7c15));
  int bits = element == F64 ? 53 : 24;
  return mul(convert(element, apply2(OP_SHRUI, hashed(state), 64 - bits)), ldexp(1, -bits));
}

static Numbers stated_shape(const Node *n) {
  Integers sizes = integers(n, "shape");
  if (sizes.count > MAX_RANK) refuse(n->t, "has %d sizes, but the limit is %d", sizes.count, MAX_RANK);
  Numbers shape = NO_NUMBERS;
  for (int dim = 0; dim < sizes.count; dim++) numbers_push(&shape, number_index(n->t, sizes.items[dim]));
  return shape;
}

static Tensor *import_noise(Node *n) {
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

const OnnxOp onnx_noise_ops[] = {
    {"RandomUniform", 1, import_noise, .inputs = {0, 0}, .attributes = "dtype high low seed shape"},
    {"RandomUniformLike", 1, import_noise, .inputs = {1, 1}, .attributes = "dtype high low seed", IS_LIKE_INPUT},
    {"RandomNormal", 1, import_noise, .inputs = {0, 0}, .attributes = "dtype mean scale seed shape", IS_NORMAL},
    {"RandomNormalLike", 1, import_noise, .inputs = {1, 1}, .attributes = "dtype mean scale seed",
     IS_NORMAL | IS_LIKE_INPUT},
    {0},
};
