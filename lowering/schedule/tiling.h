// A *tiling* is the list of a nest's loops, while they are being chosen. Each level narrows one axis to a smaller step:
//   j by 128, i by 6, j by 64, k by 1, i by 1, j by 1
// is written on an op as stripe(j, [128]), stripe(i, [6]), stripe(j, [128, 64]), k, stripe(i, [6, 1]), …
#pragma once

#include "lowering/schedule/nest.h"
#include "sair/dialects/dialects.h"

// The step of an axis that no level has narrowed.
#define WHOLE INT64_MAX

#define TOO_LITTLE_WORK "stays serial, since it is too little work to repay waking a thread"

enum { MAX_BAND_NESTS = 16 };

typedef struct {
  int axis;
  int64_t step;
  LoopDecision loop; // All but `iter`.
} TilingLevel;

typedef struct {
  const FusedNest *nest;
  const char *why_no_threads; // The reason to give if no level ends up parallel.
  int count;
  TilingLevel levels[MAX_LOOPS];
} Tiling;

// One candidate's loops: the tiling of the main phase of each nest of a band. Packed references have their
// `pack_depth`.
struct TrialLayout {
  int count;
  int shared; // The number of outer levels that all the tilings share.
  Tiling tilings[MAX_BAND_NESTS];
};

// tiling.c

// Says what the loops of `op` are expected to cost, for `sair explain` and `sair tune`.
void estimate_report(Scheduler *scheduler, const Op *op, Estimate estimate);
// Makes a name for a loop or a buffer that is new in the module, and records its reason for `sair explain`.
const char *name_create(Scheduler *scheduler, const char *stem, const char *reason);
// Adds a clause to the reason for a name, unless the reason has it already.
void name_add_reason(Scheduler *scheduler, const char *name, const char *reason);

// The points of `axis` that one iteration of the innermost level covers.
int64_t tiling_step(const Tiling *tiling, int axis);
// The typical number of iterations of one level.
double tiling_trips(const Tiling *tiling, int level);
// Adds a level, and returns it; or returns null if the axis is already that narrow.
__attribute__((format(printf, 5, 6))) TilingLevel *tiling_narrow(Scheduler *scheduler, Tiling *tiling, int axis,
                                                                 int64_t step, const char *reason, ...);
// The stripe of dimension `dim` that the levels of `axis` before `end` make, narrowed further to `step` if that is not
// 0.
const Expr *tiling_stripe(Context *context, const Tiling *tiling, int end, int axis, int64_t step, int dim);
// Marks the levels from `first` on as parallel, until they have enough iterations for the threads.
void tiling_parallelize(Scheduler *scheduler, Tiling *tiling, int first);
// Narrows the parallel axes to one register tile. With `is_threaded`, threads share the new loops.
void tiling_add_tiles(Scheduler *scheduler, Tiling *tiling, bool is_threaded);

// Gives the op of `member` the next place in the sequence, and the loops of `tiling` unless that is null. If those have
// no threads, it records why.
Decisions decide_member(Scheduler *scheduler, const Tiling *tiling, const NestMember *member);
// Adds to `tiles` the loops inside one register tile, and writes the result on the ops of one phase.
void phase_decide(Scheduler *scheduler, const Tiling *tiles, NestPhase phase);

// Finds the `bounds` of a nest with ragged rows, and sets `is_bound` in the nests that those come from.
void nest_find_row_bounds(FusedNest *nest);
// Gives those bounds the outermost loops of `tiling`, down to single rows.
void decide_row_bounds(Scheduler *scheduler, const Tiling *tiling);

// packing.c

// Packs `ref` inside the loops of `outer`, and makes the nest read the copy. With `is_threaded`, threads share the
// copying.
void pack_reference(Scheduler *scheduler, const Tiling *outer, const ReferenceGroup *ref, bool is_threaded);

// cost.c

Estimate trial_estimate(const TrialLayout *trial);

// scatters.c

// Writes the decisions of a nest that scatters.
void scatters_decide(Scheduler *scheduler, const FusedNest *nest);

// plain_loops.c

// Gives lanes and threads to the loops that the scheduler did not choose. `written` holds the ops whose loops the user
// did.
void mark_plain_loops(Scheduler *scheduler, const Plan *plan, const Map *written);
