// Jobs, in which the compiler runs for a public entry point, and the tasks that a job runs in parallel.
#pragma once

#include "runtime/runtime.h"

// Returns false once it has recorded an error.
typedef bool Job(Context *context, void *data);

// After a success, the caller owns the returned arena of the context, and allocates no more from it. `options`, which
// may be null, say who gets the warnings.
Arena *job_run_and_keep(Job *job, void *data, const SairOptions *options, SairError **error);
bool job_run(Job *job, void *data, const SairOptions *options, SairError **error);
// Gives the library's client a copy of `text`, to pass to `free`.
bool job_export_text(Context *context, const Text *text, char **copy);

// `context` is the task's own, and ends with it. Returns false once it has recorded an error there.
typedef bool CompileTask(Context *context, void *data, int index);

// Each task's context extends `context`, which no task may change. Their messages arrive in the order of the tasks, up
// to the first that failed, so nothing depends on which thread ran what.
bool tasks_run(Context *context, const SairOptions *options, CompileTask *task, void *data, int count);
