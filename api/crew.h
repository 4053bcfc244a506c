// Runs the parts of a compilation on all cores. The caller only waits: it reports progress, and hears of cancelling.
#pragma once

#include "include/sair.h"
#include "sair/ir/ir.h"

// `context` is the task's own, and ends with it. Returns false once it has recorded an error there.
typedef bool Task(Context *context, void *data, int index);

// Each task's context extends `context`, which no task may change. Their messages arrive in the order of the tasks, up
// to the first that failed, so nothing depends on which thread ran what.
bool crew_run(Context *context, const SairOptions *options, Task *task, void *data, int count);
