// The bounds of a kernel's ragged rows are computed in its own loop over the rows, so they need no arrays, and each
// row is checked while it is at hand.
//   for i { lower = Starts[i];  upper = Starts[i + 1];  for p in lower..upper { … } }
#pragma once

#include "lowering/schedule/nest.h"

// Finds the `bounds` of `kernel`, and sets `is_bound` in their own kernels.
void bounds_adopt(Kernel *kernel);
// Decides their loops, which are the outermost of `nest`.
void bounds_decide(Scheduler *scheduler, const Nest *nest);
