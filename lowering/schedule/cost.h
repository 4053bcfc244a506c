// The time of a kernel's loop nest: the cycles that its instructions take, and those of its traffic between the levels
// of the memory hierarchy, of which the greater mostly hides the rest.
#pragma once

#include "lowering/schedule/nest.h"

// `nest` has all the loops of the main phase. Each packed stream has its `pack_depth` in it.
Estimate nest_estimate(const Nest *nest);
// The greater of the two says what bounds their sum.
static inline void estimate_add(Estimate *sum, Estimate part) {
  *sum = (Estimate){sum->cycles + part.cycles, part.cycles > sum->cycles ? part.bound : sum->bound};
}
