// A loop nest under construction, over the axes of a kernel. Each level narrows one axis to a smaller step:
//   j by 128, i by 6, j by 64, k by 1, i by 1, j by 1
// is written on an op as stripe(j, [128]), stripe(i, [6]), stripe(j, [128, 64]), k, stripe(i, [6, 1]), …
#pragma once

#include "lowering/schedule/kernel.h"
#include "sair/dialects/dialects.h"

// The step of an axis that no level has narrowed.
#define WHOLE INT64_MAX

typedef struct {
  int axis;
  int64_t step;
  LoopDecision loop; // All but `iter`.
} Level;

typedef struct {
  const Kernel *kernel;
  int count;
  Level levels[MAX_LOOPS];
} Nest;

// The points of `axis` that one iteration of the nest covers.
int64_t nest_step(const Nest *nest, int axis);
// Adds a level, and returns it; or returns null if the axis is already that narrow.
__attribute__((format(printf, 5, 6))) Level *nest_narrow(Scheduler *scheduler, Nest *nest, int axis, int64_t step,
                                                         const char *reason, ...);
// The typical number of iterations of one level.
double nest_trips(const Nest *nest, int level);
// The stripe of dimension `dim` that the levels of `axis` before `end` make, narrowed further to `step` if it is not 0.
const Expr *nest_stripe(Context *context, const Nest *nest, int end, int axis, int64_t step, int dim);

// Gives the op of `member` the next place in the sequence, and the loops of `nest` unless that is null.
Decisions nest_decide(Scheduler *scheduler, const Nest *nest, const Member *member);

// Says what the loops of `op` are expected to cost, for `sair explain` and `sair tune`.
void estimate_report(Scheduler *scheduler, const Op *op, Estimate estimate);
// A name that is new in the module, with its reason for `sair explain`.
const char *name_create(Scheduler *scheduler, const char *stem, const char *reason);
// Adds a clause to the reason for a name.
void name_add_reason(Scheduler *scheduler, const char *name, const char *reason);
