// Describes a scheduled module for people: its loops, buffers and statements with the scheduler's reasons, and the time
// that a call should take.
#pragma once

#include "lowering/passes.h"

typedef struct {
  Context *context;
  Op *module;
  ScheduleOptions schedule; // As the scheduler had them, with its estimates; for an explanation, also its reasons.
  const char *cpu;
  const char *entry; // If not null, the other public functions are left out.
  bool is_naive;     // The scheduler did not run.
} ScheduledModule;

// Completes the open decisions, and appends a listing, or with `as_graph` a drawing for Graphviz. False after an error.
bool explain_module(const ScheduledModule *scheduled, bool as_graph, Text *out);
// The time of one call of `func` at the typical sizes; 0 if some of its loops have no estimate.
double estimate_seconds(const ScheduledModule *scheduled, const Op *func);
