// A `vector.reduction` names the `arith` op that combines its lanes by a `#vector.kind`.
#pragma once

#include "sair/dialects/builder.h"

// Folds the lanes of `vector` into `start`, which may be null.
Value *build_vector_reduction(Builder *b, OpKind combiner, Value *vector, Value *start);
OpKind vector_reduction_combiner(const Op *reduction);
// The op that a `#vector.kind<…>`, which may be null, names for this element. OP_UNREGISTERED if there is none.
OpKind vector_combiner(const Attr *kind, const Type *element);
