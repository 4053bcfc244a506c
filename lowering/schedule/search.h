// Chooses together the register tile, the packed operands and the cache blocks of a band.
#pragma once

#include "lowering/schedule/blocks.h"

// Of a lone kernel, it also sets the tile and which streams are packed.
Blocks band_search(Scheduler *scheduler, const Band *band);
// The estimate of the best candidate. It leaves the kernels as they were.
double band_least_cycles(Scheduler *scheduler, const Band *band);
