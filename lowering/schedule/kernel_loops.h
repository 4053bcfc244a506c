// The loops of one kernel, inside those that its band shares.
#pragma once

#include "lowering/schedule/nest.h"

// Narrows the parallel axes of `nest` to one register tile. With `is_threaded`, threads share the new loops.
void nest_add_tiles(Scheduler *scheduler, Nest *nest, bool is_threaded);
// Completes `tiles` for the ops of one phase, and decides them.
void phase_decide(Scheduler *scheduler, const Nest *tiles, Phase phase);
// Marks levels from `first` on as parallel, until they have iterations enough.
void nest_share_out(Scheduler *scheduler, Nest *nest, int first);
