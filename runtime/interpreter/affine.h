// Applies affine maps.
#pragma once

#include "runtime/interpreter/state.h"

// The value of each result of `map`, for its dimensions and then its symbols in `inputs`.
void affine_evaluate(Interpreter *in, const AffineMap *map, const int64_t *inputs, int64_t *results);
