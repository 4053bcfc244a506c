// One schedule cannot serve all sizes: a product with a narrow or small operand should pay for neither packing nor a
// wide tile. Such a program is cloned under an `scf.if`. Each clone costs compile time, so there is at most one.
#pragma once

#include "lowering/schedule/kernel.h"

typedef struct {
  Value *condition; // Built before the program. Null if one version serves.
  Assumption assumption;
} SmallCase;

SmallCase small_case_find(Scheduler *scheduler, KernelList kernels);
