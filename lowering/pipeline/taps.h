#pragma once

#include "sair/ir/ir.h"

// Short reductions over tables and windows, while they are loops, become plain stencils.
void unroll_taps_of_stencils(Context *context, Op *module);
