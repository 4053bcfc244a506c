// What one call is expected to take. The scheduler prices single runs of loop nests; this follows a function's
// branches, loops and calls at the typical sizes, and adds up the nests that it meets.
#pragma once

#include "api/pipeline.h"
#include "lowering/passes.h"

enum { BOUND_COUNT = BOUND_MEMORY + 1 };

typedef struct {
  double cycles[BOUND_COUNT]; // By what bounds them.
  int first_unpriced;         // The line of the first loops that have no estimate, or 0.
} Forecast;

typedef struct {
  const Compilation *compilation; // Scheduled, with `estimates`.
  Map symbols, values, forecasts;
} Forecaster;

Forecaster forecaster_make(const Compilation *compilation);
// False if the typical sizes do not settle this integer.
bool typical_value(Forecaster *f, const Value *value, Scalar *bits);
// Whether they give every size of the function's arrays.
bool has_typical_sizes(const Forecaster *f, const Op *func);
// A loop whose count is unknown is unpriced, and a branch that they do not settle goes the general way, to `else`.
Forecast forecast_call(Forecaster *f, const Op *func);

double forecast_seconds(const Forecaster *f, const Forecast *forecast);
// Of the largest part.
Bound forecast_bound(const Forecast *forecast);
// "arithmetic", "traffic to L2", …; null for BOUND_UNKNOWN.
const char *bound_name(Bound bound);
