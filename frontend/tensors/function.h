// The function that a front end builds with tensors.h.
#pragma once

#include "frontend/tensors/tensors.h"

// A `builtin.module` with the one function that `build` makes; null if that refuses. Numbers and tensors end with the
// call, and so does `scratch`.
Op *build_tensor_function(Context *context, Location loc, const char *name,
                          void (*build)(TensorBuilder *t, Arena *scratch, void *data), void *data);

// A null size in `shape` is the caller's to choose, up to MAX_SYMBOLIC_SIZE. Messages show `spelling` as its type.
Tensor *function_argument(TensorBuilder *t, const char *name, const char *spelling, Element element, Numbers shape);
void function_result(const char *name, Tensor *x);
