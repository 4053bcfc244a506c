// A `vector.reduction` names the `arith` op that combines its lanes by a `#vector.kind`.
#pragma once

#include "sair/dialects/builder.h"

// Folds the lanes of `vector` into `start`, which may be null.
Value *build_vector_reduction(Builder *b, OpKind combiner, Value *vector, Value *start);
OpKind vector_reduction_combiner(const Op *reduction);
