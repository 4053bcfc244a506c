// The tables of ops. `onnx_NAME_ops` lies in the file of that name, here or in ../layers, and ends in an empty row.
#pragma once

#include "frontend/onnx/node.h"

#define ONNX_TABLES(X) \
  X(elementwise)       \
  X(activation)        \
  X(source)            \
  X(shape)             \
  X(movement)          \
  X(indexing)          \
  X(reduction)         \
  X(product)           \
  X(control)           \
  X(sequence)          \
  X(convolution)       \
  X(pool)              \
  X(normalization)     \
  X(resize)            \
  X(sampling)          \
  X(quantization)      \
  X(recurrent)         \
  X(attention)         \
  X(linear_attention)  \
  X(sorting)           \
  X(signal)            \
  X(noise)             \
  X(microsoft)         \
  X(microsoft_quantized)

#define DECLARE_TABLE(name) extern const OnnxOp onnx_##name##_ops[];
ONNX_TABLES(DECLARE_TABLE)
