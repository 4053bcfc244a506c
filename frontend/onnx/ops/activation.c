// Activation functions, and softmax. Each passes a NaN on. Those that a layer can name in an attribute have one
// definition, which serves the op of the same name too.
#include "frontend/onnx/ops/internal.h"

#include <math.h>
#include <strings.h>

Number sigmoid(Number x) { return divide(1, add(1, apply(OP_EXP, minus(x)))); }

// log(1 + exp(x)), without overflow.
static Number softplus(Number x) { return add(maximum(x, 0), apply(OP_LOG1P, apply(OP_EXP, minus(absolute(x))))); }

Number gelu(Number x, bool by_tanh) {
  Number half = mul(x, 0.5);
  if (!by_tanh) return mul(half, add(1, apply(OP_ERF, mul(x, M_SQRT1_2))));
  Number cubic = add(x, mul(0.044715, mul(x, mul(x, x))));
  return mul(half, add(1, apply(OP_TANH, mul(cubic, M_2_SQRTPI * M_SQRT1_2))));
}

static Number ramp(Number x, double slope, double offset) { return clamp(add(mul(x, slope), offset), 0, 1); }
static Number if_negative(Number x, Number value) { return choose(less(x, 0), value, x); }

// Functions that a layer can name

enum {
  RELU,
  TANH,
  SIGMOID,
  SOFTSIGN,
  SOFTPLUS,
  LEAKY,
  THRESHOLDED,
  ELU,
  AFFINE,
  SCALED_TANH,
  HARD_SIGMOID,
  CLIP,
  KINDS
};

// Each function has the first `parameter_count` of `alpha` and `beta`, with these defaults.
static const struct {
  const char *name;
  int parameter_count;
  double alpha, beta;
} functions[KINDS] = {
    [RELU] = {"Relu", 0, 0, 0},
    [TANH] = {"Tanh", 0, 0, 0},
    [SIGMOID] = {"Sigmoid", 0, 0, 0},
    [SOFTSIGN] = {"Softsign", 0, 0, 0},
    [SOFTPLUS] = {"Softplus", 0, 0, 0},
    [LEAKY] = {"LeakyRelu", 1, 0.01F, 0},
    [THRESHOLDED] = {"ThresholdedRelu", 1, 1, 0},
    [ELU] = {"Elu", 1, 1, 0},
    [AFFINE] = {"Affine", 2, 1, 0},
    [SCALED_TANH] = {"ScaledTanh", 2, 1, 1},
    [HARD_SIGMOID] = {"HardSigmoid", 2, 0.2F, 0.5},
    [CLIP] = {"Clip", 2, -INFINITY, INFINITY},
};

static double take(RealList *list, double absent) { return list->count ? (list->count--, *list->items++) : absent; }

Activation activation_named(const OnnxNode *n, const char *name, RealList *alphas, RealList *betas) {
  for (int kind = 0; kind < KINDS; kind++) {
    if (strcasecmp(name, functions[kind].name) != 0) continue;
    Activation f = {.kind = kind};
    if (functions[kind].parameter_count > 0) f.alpha = take(alphas, functions[kind].alpha);
    if (functions[kind].parameter_count > 1) f.beta = take(betas, functions[kind].beta);
    return f;
  }
  refuse(n->t, "does not support the activation '%s'", name);
}

Number activate(Activation f, Number x) {
  switch (f.kind) {
  case RELU: return maximum(x, 0);
  case TANH: return apply(OP_TANH, x);
  case SIGMOID: return sigmoid(x);
  case SOFTSIGN: return divide(x, add(1, absolute(x)));
  case SOFTPLUS: return softplus(x);
  case LEAKY: return if_negative(x, mul(x, f.alpha));
  case THRESHOLDED: return choose(less(x, f.alpha), 0, x);
  case ELU: return if_negative(x, mul(f.alpha, apply(OP_EXPM1, x)));
  case AFFINE: return add(mul(x, f.alpha), f.beta);
  case SCALED_TANH: return mul(apply(OP_TANH, mul(x, f.beta)), f.alpha);
  case HARD_SIGMOID: return ramp(x, f.alpha, f.beta);
  default: return clamp(x, f.alpha, f.beta);
  }
}

// The formulas of ops

// The row's variant is one of the functions above.
static Number named_function(const OnnxNode *n, const Number *x) {
  int kind = n->op->variant;
  return activate((Activation){kind, real(n, "alpha", functions[kind].alpha), real(n, "beta", functions[kind].beta)},
                  x[0]);
}

static Number mish(UNUSED const OnnxNode *n, const Number *x) { return mul(x[0], apply(OP_TANH, softplus(x[0]))); }
static Number hard_swish(UNUSED const OnnxNode *n, const Number *x) { return mul(x[0], ramp(x[0], 1.0 / 6, 0.5)); }
static Number swish(const OnnxNode *n, const Number *x) { return mul(x[0], sigmoid(mul(x[0], real(n, "alpha", 1)))); }
static Number gaussian(const OnnxNode *n, const Number *x) { return gelu(x[0], choice(n, "approximate", "none tanh")); }
static Number gated_swish(const OnnxNode *n, const Number *x) { return mul(swish(n, x), x[1]); }
static Number gated_gaussian(const OnnxNode *n, const Number *x) { return mul(gaussian(n, x), x[1]); }
static Number parametric_relu(UNUSED const OnnxNode *n, const Number *x) { return if_negative(x[0], mul(x[0], x[1])); }

// Unlike a layer's function of this name, the op gives 0 at the threshold itself.
static Number thresholded_relu(const OnnxNode *n, const Number *x) {
  return choose(less(real(n, "alpha", 1), x[0]), x[0], 0);
}

static Number selu(const OnnxNode *n, const Number *x) {
  Number below = mul(real(n, "alpha", 1.67326319F), apply(OP_EXPM1, x[0]));
  return mul(real(n, "gamma", 1.05070102F), if_negative(x[0], below));
}

static Number celu(const OnnxNode *n, const Number *x) {
  double alpha = real(n, "alpha", 1);
  return if_negative(x[0], mul(alpha, apply(OP_EXPM1, divide(x[0], alpha))));
}

// The input may hold integers while the bounds are fractions.
static Number shrink(const OnnxNode *n, const Number *x) {
  double bound = real(n, "lambd", 0.5), bias = real(n, "bias", 0);
  Number y = as_float(x[0]);
  return choose(less(y, -bound), add(y, bias), choose(less(bound, y), sub(y, bias), 0));
}

static Number binarizer(const OnnxNode *n, const Number *x) {
  Number y = as_float(x[0]);
  return convert(number_element(x[0]), less(real(n, "threshold", 0), y));
}

// Inference drops nothing.
static Tensor *import_dropout(OnnxNode *n) {
  Tensor *x = input(n, 0), *ratio = optional_input(n, 1), *training = optional_input(n, 2);
  if (training) {
    Number drops = ratio ? convert(BOOL, tensor_only(ratio)) : number_integer(n->t, BOOL, true);
    require(inverse(both(convert(BOOL, tensor_only(training)), drops)), "training mode is not supported");
  }
  set_output(n, 1, tensor_fill(n->opset < 10 ? x->element : BOOL, x->shape, number_index(n->t, 1)));
  return x;
}

// Each element, less the greatest in its row, so that no exponential overflows.
static Number below_top(Tensor *x, Numbers i, uint32_t dims) {
  Numbers rows = numbers_select(i, ~dims);
  Tensor *top = reduce(elements[x->element].computed, rows, SCALAR_MAX, numbers_select(i, dims), at(x, i));
  return sub(at(x, i), at(top, rows));
}

static Number row_sum(Numbers i, uint32_t dims, Number value) {
  Numbers rows = numbers_select(i, ~dims);
  return at(reduce(number_element(value), rows, SCALAR_ADD, numbers_select(i, dims), value), rows);
}

Tensor *softmax(Tensor *x, uint32_t dims) {
  Numbers i = loops_over(x->shape);
  Tensor *powers = tabulate(elements[x->element].computed, i, apply(OP_EXP, below_top(x, i, dims)));
  return tabulate(x->element, i, divide(at(powers, i), row_sum(i, dims, at(powers, i))));
}

// Before opset 13, a row is all the dimensions from the axis on.
static uint32_t row_dims(const OnnxNode *n) {
  int count = rank(input(n, 0));
  return n->opset < 13 ? UINT32_MAX << axis_attribute(n, 1, count) : 1U << axis_attribute(n, -1, count);
}

static Tensor *import_softmax(OnnxNode *n) { return softmax(float_input(n, 0), row_dims(n)); }

static Tensor *import_log_softmax(OnnxNode *n) {
  Tensor *x = float_input(n, 0);
  Numbers i = loops_over(x->shape);
  Number shifted = below_top(x, i, row_dims(n));
  return tabulate(x->element, i, sub(shifted, apply(OP_LOG, row_sum(i, row_dims(n), apply(OP_EXP, shifted)))));
}

// A 1 for the first greatest element of each row, and 0 for the others.
static Tensor *import_hardmax(OnnxNode *n) {
  Tensor *x = float_input(n, 0);
  uint32_t dims = row_dims(n);
  Numbers i = loops_over(x->shape), rows = numbers_select(i, ~dims), along = numbers_select(i, dims);
  Number position = number_index(n->t, 0);
  for (int k = 0; k < along.count; k++) position = nested(position, along.items[k]);
  Tensor *first = position_of_extreme(rows, along, at(x, i), position, SCALAR_MAX, false);
  return tabulate(x->element, i, equal(at(first, rows), convert(I64, position)));
}

const OnnxOp onnx_activation_ops[] = {
    FORMULA("Relu", 6, 1, named_function, .variant = RELU),
    FORMULA("LeakyRelu", 6, 1, named_function, .variant = LEAKY, .attributes = "alpha"),
    FORMULA("PRelu", 7, 2, parametric_relu),
    FORMULA("ThresholdedRelu", 10, 1, thresholded_relu, .attributes = "alpha"),
    FORMULA("Elu", 6, 1, named_function, .variant = ELU, .attributes = "alpha"),
    FORMULA("Selu", 6, 1, selu, .attributes = "alpha gamma"),
    FORMULA("Celu", 12, 1, celu, .attributes = "alpha"),
    FORMULA("Gelu", 20, 1, gaussian, .attributes = "approximate"),
    FORMULA("GeGLU", 29, 2, gated_gaussian, .attributes = "approximate"),
    FORMULA("Sigmoid", 6, 1, named_function, .variant = SIGMOID),
    FORMULA("HardSigmoid", 6, 1, named_function, .variant = HARD_SIGMOID, .attributes = "alpha beta"),
    FORMULA("Swish", 24, 1, swish, .attributes = "alpha"),
    FORMULA("SwiGLU", 28, 2, gated_swish, .attributes = "alpha"),
    FORMULA("HardSwish", 14, 1, hard_swish),
    FORMULA("Mish", 18, 1, mish),
    FORMULA("Softplus", 1, 1, named_function, .variant = SOFTPLUS),
    FORMULA("Softsign", 1, 1, named_function, .variant = SOFTSIGN),
    FORMULA("Shrink", 9, 1, shrink, .attributes = "bias lambd"),
    FORMULA("ai.onnx.ml.Binarizer", 1, 1, binarizer, .attributes = "threshold"),
    {"Dropout", 7, import_dropout, .inputs = {1, 1}, .more_outputs = 1, .attributes = "ratio"},
    {"Dropout", 12, import_dropout, .inputs = {1, 3}, .more_outputs = 1, .attributes = "seed"},
    {"Softmax", 1, import_softmax, .inputs = {1, 1}, .attributes = "axis"},
    {"LogSoftmax", 1, import_log_softmax, .inputs = {1, 1}, .attributes = "axis"},
    {"Hardmax", 1, import_hardmax, .inputs = {1, 1}, .attributes = "axis"},
    {0},
};
