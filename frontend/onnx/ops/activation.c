// Activation functions, and softmax. Each passes a NaN on.
#include "frontend/onnx/ops/elementwise.h"

#include <math.h>

Number sigmoid(Number x) { return divide(1, add(1, apply(OP_EXP, minus(x)))); }

// log(1 + exp(x)), without overflow.
Number softplus(Number x) { return add(maximum(x, 0), apply(OP_LOG1P, apply(OP_EXP, minus(absolute(x))))); }

Number gelu(Number x, bool by_tanh) {
  Number half = mul(x, 0.5);
  if (!by_tanh) return mul(half, add(1, apply(OP_ERF, mul(x, M_SQRT1_2))));
  Number cubic = add(x, mul(0.044715, mul(x, mul(x, x))));
  return mul(half, add(1, apply(OP_TANH, mul(cubic, M_2_SQRTPI * M_SQRT1_2))));
}

static Number ramp(Number x, double slope, double offset) { return clamp(add(mul(x, slope), offset), 0, 1); }
static Number if_negative(Number x, Number value) { return choose(less(x, 0), value, x); }

static Number relu(UNUSED const Node *n, const Number *x) { return maximum(x[0], 0); }
static Number logistic(UNUSED const Node *n, const Number *x) { return sigmoid(x[0]); }
static Number soft_plus(UNUSED const Node *n, const Number *x) { return softplus(x[0]); }
static Number soft_sign(UNUSED const Node *n, const Number *x) { return divide(x[0], add(1, absolute(x[0]))); }
static Number mish(UNUSED const Node *n, const Number *x) { return mul(x[0], apply(OP_TANH, softplus(x[0]))); }
static Number hard_swish(UNUSED const Node *n, const Number *x) { return mul(x[0], ramp(x[0], 1.0 / 6, 0.5)); }
static Number swish(const Node *n, const Number *x) { return mul(x[0], sigmoid(mul(x[0], real(n, "alpha", 1)))); }
static Number gaussian(const Node *n, const Number *x) { return gelu(x[0], choice(n, "approximate", "none tanh")); }
static Number gated_swish(const Node *n, const Number *x) { return mul(swish(n, x), x[1]); }
static Number gated_gaussian(const Node *n, const Number *x) { return mul(gaussian(n, x), x[1]); }
static Number parametric_relu(UNUSED const Node *n, const Number *x) { return if_negative(x[0], mul(x[0], x[1])); }

static Number leaky_relu(const Node *n, const Number *x) {
  return if_negative(x[0], mul(x[0], real(n, "alpha", 0.01F)));
}

static Number thresholded_relu(const Node *n, const Number *x) {
  return choose(less(real(n, "alpha", 1), x[0]), x[0], 0);
}

static Number hard_sigmoid(const Node *n, const Number *x) {
  return ramp(x[0], real(n, "alpha", 0.2F), real(n, "beta", 0.5));
}

static Number elu(const Node *n, const Number *x) {
  return if_negative(x[0], mul(real(n, "alpha", 1), apply(OP_EXPM1, x[0])));
}

static Number selu(const Node *n, const Number *x) {
  Number below = mul(real(n, "alpha", 1.67326319F), apply(OP_EXPM1, x[0]));
  return mul(real(n, "gamma", 1.05070102F), if_negative(x[0], below));
}

static Number celu(const Node *n, const Number *x) {
  double alpha = real(n, "alpha", 1);
  return if_negative(x[0], mul(alpha, apply(OP_EXPM1, divide(x[0], alpha))));
}

// It also takes integers, with bounds that are none.
static Number shrink(const Node *n, const Number *x) {
  double bound = real(n, "lambd", 0.5), bias = real(n, "bias", 0);
  Number y = elements[number_element(x[0])].is_float ? x[0] : convert(F64, x[0]);
  return choose(less(y, -bound), add(y, bias), choose(less(bound, y), sub(y, bias), 0));
}

static Number binarizer(const Node *n, const Number *x) {
  Number y = elements[number_element(x[0])].is_float ? x[0] : convert(F64, x[0]);
  return convert(number_element(x[0]), less(real(n, "threshold", 0), y));
}

// Inference drops nothing.
static Tensor *import_dropout(Node *n) {
  Tensor *x = input(n, 0), *ratio = optional_input(n, 1), *training = optional_input(n, 2);
  if (training) {
    Number drops = ratio ? convert(BOOL, tensor_only(ratio)) : number_integer(n->t, BOOL, true);
    require(inverse(both(convert(BOOL, tensor_only(training)), drops)), "training mode is not supported");
  }
  set_output(n, 1, tensor_fill(n->opset < 10 ? x->element : BOOL, x->shape, number_index(n->t, 1)));
  return x;
}

// Softmax

// Each element, less the greatest along `dims`.
static Number below_top(Tensor *x, Numbers i, uint32_t dims) {
  Numbers rows = numbers_select(i, ~dims);
  Tensor *top = reduce(elements[x->element].computed, rows, MAXIMUM, numbers_select(i, dims), at(x, i));
  return sub(at(x, i), at(top, rows));
}

static Number row_sum(Numbers i, uint32_t dims, Number value) {
  Numbers rows = numbers_select(i, ~dims);
  return at(reduce(number_element(value), rows, ADD, numbers_select(i, dims), value), rows);
}

Tensor *softmax(Tensor *x, uint32_t dims) {
  Numbers i = loops_over(x->shape);
  Tensor *powers = tabulate(elements[x->element].computed, i, apply(OP_EXP, below_top(x, i, dims)));
  return tabulate(x->element, i, divide(at(powers, i), row_sum(i, dims, at(powers, i))));
}

// Before opset 13, a row is all the dimensions from the axis on.
static uint32_t row_dims(const Node *n) {
  int count = rank(input(n, 0));
  return n->opset < 13 ? UINT32_MAX << axis_attribute(n, 1, count) : 1U << axis_attribute(n, -1, count);
}

static Tensor *import_softmax(Node *n) { return softmax(float_input(n, 0), row_dims(n)); }

static Tensor *import_log_softmax(Node *n) {
  Tensor *x = float_input(n, 0);
  Numbers i = loops_over(x->shape);
  Number shifted = below_top(x, i, row_dims(n));
  return tabulate(x->element, i, sub(shifted, apply(OP_LOG, row_sum(i, row_dims(n), apply(OP_EXP, shifted)))));
}

static Tensor *import_hardmax(Node *n) {
  Tensor *x = float_input(n, 0);
  uint32_t dims = row_dims(n);
  Numbers i = loops_over(x->shape), rows = numbers_select(i, ~dims), along = numbers_select(i, dims);
  Number position = number_index(n->t, 0);
  for (int k = 0; k < along.count; k++) position = add(mul(position, loop_extent(along.items[k])), along.items[k]);
  Tensor *first = position_of_extreme(rows, along, at(x, i), position, MAXIMUM, false);
  return tabulate(x->element, i, equal(at(first, rows), convert(I64, position)));
}

const OnnxOp onnx_activation_ops[] = {
    FORMULA("Relu", 6, 1, relu),
    FORMULA("LeakyRelu", 6, 1, leaky_relu, .attributes = "alpha"),
    FORMULA("PRelu", 7, 2, parametric_relu),
    FORMULA("ThresholdedRelu", 10, 1, thresholded_relu, .attributes = "alpha"),
    FORMULA("Elu", 6, 1, elu, .attributes = "alpha"),
    FORMULA("Selu", 6, 1, selu, .attributes = "alpha gamma"),
    FORMULA("Celu", 12, 1, celu, .attributes = "alpha"),
    FORMULA("Gelu", 20, 1, gaussian, .attributes = "approximate"),
    FORMULA("GeGLU", 29, 2, gated_gaussian, .attributes = "approximate"),
    FORMULA("Sigmoid", 6, 1, logistic),
    FORMULA("HardSigmoid", 6, 1, hard_sigmoid, .attributes = "alpha beta"),
    FORMULA("Swish", 24, 1, swish, .attributes = "alpha"),
    FORMULA("SwiGLU", 28, 2, gated_swish, .attributes = "alpha"),
    FORMULA("HardSwish", 14, 1, hard_swish),
    FORMULA("Mish", 18, 1, mish),
    FORMULA("Softplus", 1, 1, soft_plus),
    FORMULA("Softsign", 1, 1, soft_sign),
    FORMULA("Shrink", 9, 1, shrink, .attributes = "bias lambd"),
    FORMULA("ai.onnx.ml.Binarizer", 1, 1, binarizer, .attributes = "threshold"),
    {"Dropout", 7, import_dropout, .inputs = {1, 1}, .more_outputs = 1, .attributes = "ratio"},
    {"Dropout", 12, import_dropout, .inputs = {1, 3}, .more_outputs = 1, .attributes = "seed"},
    {"Softmax", 1, import_softmax, .inputs = {1, 1}, .attributes = "axis"},
    {"LogSoftmax", 1, import_log_softmax, .inputs = {1, 1}, .attributes = "axis"},
    {"Hardmax", 1, import_hardmax, .inputs = {1, 1}, .attributes = "axis"},
    {0},
};
