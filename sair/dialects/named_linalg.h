// What a row of sair/ops/named_linalg_ops.h expands to. Passes see the result through sair/dialects/linalg.h.
#pragma once

#include "sair/dialects/builder.h"

// Whether an `indexing_maps` attribute, if the op has one, gives its maps.
bool linalg_takes_maps(OpKind kind);

bool named_linalg_has_indexing(OpKind kind);
// The entries of `strides` and of `dilations`: 0 unless the op is a convolution or a pooling.
int named_linalg_window_rank(OpKind kind);
const AffineMap *named_linalg_map(Context *context, const Op *op, int operand);

// The number of inputs that the op takes. -1 if its attributes choose a function that is not supported.
int named_linalg_input_count(OpKind kind, const Attr *attrs);
// Fills the builder's block, which has a scalar argument for each operand, and ends it. False if the op's function is
// not defined on such elements.
bool build_named_linalg_body(Builder *b, OpKind kind, const Attr *attrs);
