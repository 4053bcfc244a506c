// Complex numbers become pairs of real ones, so that no later stage knows them.
#pragma once

#include "sair/ir/ir.h"

bool module_has_complex(const Op *module);
// Before bufferization: a constant of equal complex elements becomes a `tensor.splat`.
void expand_complex_splats(Context *context, Arena *scratch, Op *module);
// After it: all other complex values and arrays become real ones.
bool split_complex(Context *context, Arena *scratch, Op *module);
