// The arithmetic that each node of a model needs, and the least time in which the machine could do it.
#pragma once

#include "api/pipeline.h"

typedef struct {
  int line;
  double operations, cycles;
} Work;
typedef VEC(Work) WorkList;

// Of one call of the entry at the typical sizes. `c` is imported, and not yet scheduled.
WorkList count_work(const Compilation *c);
