// The tables of ops. `onnx_NAME_ops` lies at the end of NAME.c, and ends in an empty row. A new op is a function and a
// row in one of those files; graph/node.h shows an example.
#pragma once

#include "frontend/onnx/graph/graph.h"

// clang-format off
#define ONNX_TABLES(X) \
  X(elementwise) X(activation) X(source) X(shape) X(indexing) X(reduction) X(product) X(control) X(sequence) \
  X(convolution) X(normalization) X(sampling) X(quantization) X(recurrent) X(attention) X(sorting) X(signal) X(loss) \
  X(microsoft)
// clang-format on

#define DECLARE_TABLE(name) extern const OnnxOp onnx_##name##_ops[];
ONNX_TABLES(DECLARE_TABLE)
