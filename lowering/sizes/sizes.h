// What a compilation may assume about the arguments of a call: their typical sizes, and their layouts.
#pragma once

#include "lowering/sizes/layouts.h"
#include "lowering/sizes/typical.h"

typedef enum { BOUND_UNKNOWN, BOUND_ARITHMETIC, BOUND_LATENCY, BOUND_L1, BOUND_L2, BOUND_L3, BOUND_MEMORY } Bound;
// What the cost model expects of one loop nest, in one run of its program at the typical sizes.
typedef struct {
  double cycles; // That pass on the clock, so threads make them fewer.
  Bound bound;   // The largest part of them: arithmetic, a chain of latencies, or the traffic of one level.
} Estimate;
typedef struct {
  Machine machine;
  // Typical sizes: maps an array argument of a function to `int64_t[rank]`, and an integer argument to one `int64_t`.
  // The code stays right for all sizes. May be null.
  const Map *typical_sizes;
  // The same for strides, in elements, of arguments that are known to lie in that order. May be null.
  const Map *typical_strides;
  bool serves_classes;  // Each class of calls is scheduled in turn, and those that agree share their code.
  bool sizes_are_rough; // Each stands for a wide class of sizes, so no tile can count on dividing it.
  int candidate;        // 0 for the model's choice; `sair tune` counts up from there through its neighbours.
  // If not null, gets an entry for each loop or buffer, by its name: a sentence that says why it is so.
  Map *reasons;
  // If not null, maps one computing op of each loop nest to its `Estimate`. Those of ops that share loops add up.
  // The name of a pipeline has that of all its stages.
  Map *estimates;
} ScheduleOptions;
