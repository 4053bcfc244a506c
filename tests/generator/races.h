// The interpreter runs the iterations of a marked loop one after another, so by itself it would never see a race.
#pragma once

#include "sair/ir/ir.h"

// Makes a function of scalar loops fault if two iterations of an `scf.parallel`, or of a loop marked for vectorising,
// access one element and either writes it.
void watch_for_races(Context *context, Op *function);
