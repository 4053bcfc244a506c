// A band is a run of kernels that share outer loops, so that what one leaves for the next is still in the cache.
// The three kernels of a softmax share the loop over rows.
#pragma once

#include "lowering/schedule/kernel.h"

enum { MAX_STAGES = 16 };

// A kernel in a band. The band's axes are those of its first kernel.
typedef struct {
  Kernel *kernel;
  int axes[MAX_RANK]; // The kernel's own axis for each shared axis of the band.
} Stage;

typedef struct {
  VEC(Stage) stages;
  AxisSet shared;      // Parallel in every kernel.
  double least_cycles; // Or 0, until it has been searched.
} Band;

// The band that starts with `kernels[0]`, which is regular.
Band band_form(Scheduler *scheduler, Kernel *const *kernels, int count);
// Writes the decisions of all its ops.
void band_decide(Scheduler *scheduler, const Band *band);

// The stage's own axes for some of the band's.
AxisSet stage_axes(const Stage *stage, AxisSet band_axes);
// Says of each stream whether it is warm or local, in this band.
void band_mark_streams(const Band *band);
