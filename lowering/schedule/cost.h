// The time of a kernel's loop nest: the cycles that its instructions take, and those of its traffic between the levels
// of the memory hierarchy, of which the greater mostly hides the rest.
#pragma once

#include "lowering/schedule/band.h"
#include "lowering/schedule/nest.h"

// The main nests of a band's kernels, with all their loops. Each packed stream has its `pack_depth` in them.
struct Trial {
  int count, shared; // So many loops are the same in all.
  Nest nests[MAX_STAGES];
};

void trial_add(Trial *trial, const Nest *nest);
Estimate trial_estimate(const Trial *trial);
