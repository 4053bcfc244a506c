// The automatic schedule between programs: which of them run as the stages of one pipeline.
#pragma once

#include "lowering/sizes/sizes.h"

// Short reductions over tables and windows, while they are loops, become plain stencils.
void unroll_taps_of_stencils(Context *context, Op *module);
// Returns the first stage of each pipeline. Needs `survey_calls`.
OpList choose_pipelines(Context *context, Op *module, const ScheduleOptions *options);
// Scheduling a stage may hide from the dependence test what it had shown. The stages then run one after another.
void dissolve_refused(Context *context, OpList chosen);
