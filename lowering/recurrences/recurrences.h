// Rewrites of plain loops that bring out the independent work in a recurrence. They run just before loops are raised,
// and leave loops: what they find parallel then takes the same path as any other nest.
#pragma once

#include "sair/dialects/dialects.h"

// Needs `normalize_loops`, which has inserted the check of every access.
void restructure_recurrences(Context *context, Op *module, const Machine *machine);
