// How many points each axis of a kernel typically has.
#pragma once

#include "lowering/schedule/kernel.h"

// Takes each extent from the types or the caller's typical sizes, and guesses the others.
void kernel_find_extents(const Scheduler *scheduler, Kernel *kernel);
