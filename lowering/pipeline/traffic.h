// The time of a pipeline, and of its stages one after another: their arithmetic, which the scheduler prices, and what
// moves between the levels of the memory hierarchy.
#pragma once

#include "lowering/sizes/sizes.h"
#include "sair/analysis/analysis.h"

// For one thread, whose first cache holds everything.
ScheduleOptions options_in_cache(const ScheduleOptions *options);
// Of one run of a program, a loop or scalar code. Negative if it is not the scheduler's
// to decide.
double op_cycles(Context *context, const ScheduleOptions *options, Op *op);
// Of all the trips of a stage, with what it costs to start each.
double stage_cycles(Context *context, const ScheduleOptions *options, Op *loop);
// The typical bytes of an array; 0 if there is no telling.
double typical_bytes(const ScheduleOptions *options, const Value *memref);

typedef struct {
  const Value *memref;
  double row_bytes; // That one position reaches anew.
  double rows;      // That are alive at once.
  double bytes;     // In all.
  bool is_written;
} ArrayTraffic;

typedef VEC(ArrayTraffic) ArrayTraffics;

typedef struct {
  double cycles; // As `stage_cycles` gives them.
  double alone;  // The scheduler's estimate, were it no stage.
  ArrayTraffics arrays;
} StageTraffic;

typedef struct {
  const Machine *machine;
  const Pipeline *pipeline;
  VEC(StageTraffic) stages;
  ArrayTraffics arrays;    // Of all stages together.
  double rows, time_steps; // Typical, of the outermost shared loop and of the loop around it.
} Traffic;

// `alone` has an entry for each stage.
Traffic traffic_measure(const ScheduleOptions *options, const Pipeline *pipeline, const double *alone);
// Both are for one step of any time loop. The second takes the decisions that the pipeline has now.
double cycles_apart(const Traffic *traffic);
Estimate estimate_together(const Traffic *traffic);
