// The automatic schedule of each program by itself.
#pragma once

#include "lowering/sizes/sizes.h"

// Needs `clean_up` and `survey_calls`. A program in a stage of a pipeline gets no threads.
bool schedule_programs(Context *context, Op *module, const ScheduleOptions *options);
// What one run would be estimated to take. Negative if its loops are not the scheduler's to choose.
double program_cycles(Context *context, const ScheduleOptions *options, Op *program);
