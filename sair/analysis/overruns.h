// A value is read by position, so a reader over another range may run past its end. That is checked at run time,
// against the bounds of the value's own range.
#pragma once

#include "sair/analysis/plan.h"

// Whether entry `dim` of the read's mapping may pass the end of that dimension of the value.
bool read_may_overrun(const Read *read, int dim);
// Whether `reader` can read a bound, although it is not one of its own, so that no rule has provided for it.
bool bound_is_readable(const Plan *plan, const Node *reader, const Result *bound);
