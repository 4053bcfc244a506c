// Complex arithmetic in terms of real and imaginary parts.
#pragma once

#include "sair/dialects/dialects.h"

typedef struct {
  Value *re, *im;
} ComplexParts;

// What an op of the `complex` dialect computes, unless it is a constant or a bitcast. `im` is null for a real result.
ComplexParts build_formula(Builder *b, OpKind kind, ComplexParts z, ComplexParts w);
// Avoids the root where a magnitude is only compared or squared.
void simplify_magnitudes(Context *context, Arena *scratch, Op *module);
