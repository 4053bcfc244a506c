// Rows for ops that compute each element from the elements at the same place in their inputs, which broadcast.
#pragma once

#include "frontend/onnx/ops/tables.h"

// The inputs have one element type. So has the result, unless the formula gives a condition.
Tensor *import_elementwise(Node *n);
#define FORMULA(name, since, count, function, ...) \
  {name, since, import_elementwise, {count, count}, .formula = function, __VA_ARGS__}
#define UNUSED __attribute__((unused))
