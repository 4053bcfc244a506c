// Cache tiles: how far each loop that a band shares advances, from the footprints of its kernels.
#pragma once

#include "lowering/schedule/band.h"

typedef struct {
  int64_t steps[MAX_RANK]; // By the band's axes; WHOLE for no loop. Carried axes have one only in a band of one kernel.
  const char *reasons[MAX_RANK];
  AxisSet panel_axes; // The shared axes that every operand that is read by panels depends on.
} Blocks;

Blocks band_choose_blocks(const Scheduler *scheduler, const Band *band);
// What the band would take with these blocks. It decides nothing.
Estimate band_estimate(Scheduler *scheduler, const Band *band, const Blocks *blocks);
