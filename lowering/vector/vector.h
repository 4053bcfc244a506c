// From scalar loops with marks to the loops that the code generator translates.
#pragma once

#include "sair/ir/ir.h"

// Obeys the marks. Splits, vectorises, unrolls, promotes, and expands math functions.
void optimize_loops(Context *context, Op *module, const Machine *machine);
