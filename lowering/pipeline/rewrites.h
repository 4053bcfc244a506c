// Rewrites across programs that no decision can say.
#pragma once

#include "sair/ir/op.h"

// Computes a cheap temporary inside the stencil that loads it. Needs `survey_calls`.
void inline_temporaries(Context *context, Op *module);
// Before loops are raised.
void unroll_taps_of_stencils(Context *context, Op *module);
