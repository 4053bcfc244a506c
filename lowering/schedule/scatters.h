// The loops of a kernel that scatters. They keep the order of its points, and the last runs in lanes. Updates may come
// in any order, so private copies let threads share them, and keep one from waiting for the one before.
//   for y {parallel, private = 16} { for x {vectorize = 8, private = 4} { H[X[y, x]] += 1 } }
#pragma once

#include "lowering/schedule/kernel.h"

// Whether it is a map that stores through computed indices alone, to arrays that overlap no other.
bool op_only_scatters(const Op *op);
void scatters_decide(Scheduler *scheduler, const Kernel *kernel);
