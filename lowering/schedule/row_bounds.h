// The bounds of a kernel's ragged rows are computed in its own loop over the rows, so they need no arrays, and each
// row is checked while it is at hand.
//   for i { lower = Starts[i];  upper = Starts[i + 1];  for p in lower..upper { … } }
#pragma once

#include "lowering/schedule/nest.h"

// Sets `is_bound` in the kernels that compute nothing but such bounds of `kernel`.
void bounds_adopt(const Kernel *kernel);
// Decides their loops, which are the outermost of `nest`.
void bounds_decide(Scheduler *scheduler, const Nest *nest);
