// Chooses together the register tile, the packed operands and the cache blocks of a reduction that has loops of its
// own.
#pragma once

#include "lowering/schedule/blocks.h"

bool band_is_searched(const Band *band);
// Sets the kernel's tile and which streams it packs.
Blocks band_search(Scheduler *scheduler, const Band *band);
