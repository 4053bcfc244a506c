// Rewrites across programs that no decision can say. All need `survey_calls`.
#pragma once

#include "lowering/sizes/sizes.h"

// fission.c

void split_program(Context *context, Arena *arena, Op *program);
// Those of a program that have no use and no effect. A `from_memref` stays, since it is a check.
void erase_unused_ops(Op *program);

// recompute.c

// Erases a temporary if computing its elements again is quicker than storing them.
void weigh_recomputing(Context *context, Arena *arena, const ScheduleOptions *options, Op *alloc);
