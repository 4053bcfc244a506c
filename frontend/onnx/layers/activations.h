// The functions that a layer names in an attribute, as a recurrent one does for its gates.
#pragma once

#include "frontend/onnx/node.h"

typedef struct {
  int kind;
  double alpha, beta;
} Activation;

// Takes the parameters that the function has from the front of the two lists.
Activation activation_named(const Node *n, const char *name, Reals *alphas, Reals *betas);
Number activate(Activation f, Number x);
