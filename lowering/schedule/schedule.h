// The automatic schedule inside each program. docs/internals/scheduling.md describes its steps.
#pragma once

#include "lowering/sizes/sizes.h"

// Writes the decisions that the programs of `module` leave open. Needs `clean_up` and `survey_calls`. A program inside
// a pipeline or an `scf.parallel` gets no threads of its own.
bool schedule_programs(Context *context, Op *module, const ScheduleOptions *options);
// The estimated cycles of one run of `program`, which is left as it is. Negative if the scheduler may not choose its
// loops.
double program_cycles(Context *context, const ScheduleOptions *options, Op *program);
