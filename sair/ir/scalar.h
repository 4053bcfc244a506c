// Scalars of every type as 64 bits, and their forms in memory and as doubles.
#pragma once

#include "sair/ir/type.h"

// The bits of a scalar: an integer sign-extended from its width (so `true` is -1), a float zero-extended.
typedef int64_t Scalar;

// In memory an `i1` is a byte that holds 0 or 1.
Scalar scalar_load(const Type *type, const void *address);
void scalar_store(const Type *type, void *address, Scalar scalar);
// Exact for every float type.
double scalar_to_double(const Type *type, Scalar scalar);
// Rounds once, to nearest even.
Scalar scalar_from_double(const Type *type, double value);
