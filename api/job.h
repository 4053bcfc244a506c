// The boundary between a public entry point and the compiler: a fresh context, a landing place for the jump that
// follows a failed allocation or a request to stop, and diagnostics turned into an error.
#pragma once

#include "runtime/runtime.h"

// Returns false once it has recorded an error.
typedef bool Job(Context *context, void *data);

// After a success, the caller owns the returned arena of the context, and allocates no more from it.
// `options`, which may be null, say who hears of warnings.
Arena *job_run_and_keep(Job *job, void *data, const SairOptions *options, SairError **error);
bool job_run(Job *job, void *data, const SairOptions *options, SairError **error);
// Hands over a copy of `text` for `free`.
bool job_export_text(Context *context, const Text *text, char **copy);
