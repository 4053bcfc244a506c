// The automatic schedule between programs. It chooses which neighbouring programs run as the stages of one pipeline,
// a few rows of each in turn, and which temporaries are computed again instead of stored.
#pragma once

#include "lowering/sizes/sizes.h"

// Unrolls short reductions over tables and windows into plain stencils. It runs before loops are raised.
void unroll_taps_of_stencils(Context *context, Op *module);
// Writes the decisions of the pipelines that pay, and returns the first stage of each. Needs `survey_calls`.
OpList choose_pipelines(Context *context, Op *module, const ScheduleOptions *options);
// Removes the decisions of each chosen pipeline that the verifier no longer accepts, so that its stages run one after
// another. That happens if the scheduling of a stage hides a fact from the dependence test.
void dissolve_refused(Context *context, OpList chosen);
