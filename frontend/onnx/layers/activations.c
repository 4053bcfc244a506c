#include "frontend/onnx/layers/activations.h"

#include <math.h>
#include <strings.h>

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
    [LEAKY] = {"LeakyRelu", 1, 0.01, 0},
    [THRESHOLDED] = {"ThresholdedRelu", 1, 1, 0},
    [ELU] = {"Elu", 1, 1, 0},
    [AFFINE] = {"Affine", 2, 1, 0},
    [SCALED_TANH] = {"ScaledTanh", 2, 1, 1},
    [HARD_SIGMOID] = {"HardSigmoid", 2, 0.2, 0.5},
    [CLIP] = {"Clip", 2, -INFINITY, INFINITY},
};

static double take(Reals *list, double absent) { return list->count ? (list->count--, *list->items++) : absent; }

Activation activation_named(const Node *n, const char *name, Reals *alphas, Reals *betas) {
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
  case SOFTSIGN: return divide(x, add(absolute(x), 1));
  case SOFTPLUS: return softplus(x);
  case LEAKY: return choose(less(x, 0), mul(x, f.alpha), x);
  case THRESHOLDED: return choose(less(x, f.alpha), 0, x);
  case ELU: return choose(less(x, 0), mul(apply(OP_EXPM1, x), f.alpha), x);
  case AFFINE: return add(mul(x, f.alpha), f.beta);
  case SCALED_TANH: return mul(apply(OP_TANH, mul(x, f.beta)), f.alpha);
  case HARD_SIGMOID: return clamp(add(mul(x, f.alpha), f.beta), 0, 1);
  default: return clamp(x, f.alpha, f.beta);
  }
}
