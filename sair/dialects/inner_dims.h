// An element that is itself a small array, such as a vector or a complex number, as further dimensions of its memref.
//   memref<?xvector<4xf32>, strided<[3]>>      memref<?x4xf32, strided<[12, 1]>>
#pragma once

#include "sair/dialects/verifier.h"

// The element of `array` is laid out as the vector type `inner` is.
const Type *type_add_inner_dims(Context *context, const Type *array, const Type *inner);
// Adapts an op that makes a view of its first operand, or asks for its layout, once that and the results have their new
// types. Leaves any other op alone. It checks only what it needs, so the op need not be verified.
bool view_add_inner_dims(Verifier *v, Op *op, const Type *inner);
