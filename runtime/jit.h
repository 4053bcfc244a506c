// Loads an object into this process, and calls the checked entry of one of its functions.
#pragma once

#include "runtime/datum.h"
#include "sair/ir/op.h"

typedef struct Jit Jit;

// `object` was compiled for the host from the module of `func`, which is a lowered function; the bytes are copied.
// Null after an error, such as an external function that nothing defines. The code is unloaded when the
// arena of `context` ends. With `perf_map`, its names are appended to /tmp/perf-PID.map.
Jit *jit_load(Context *context, const Op *func, const Text *object, bool perf_map);

// Takes a datum for each input of the lowered function, and fills in one for each result. The caller has checked that
// each array has the rank, static sizes and static strides of its type, and that no written one overlaps another.
// Threads may call one function at once. On a fault, returns false and leaves nothing allocated.
bool jit_call(const Jit *jit, const Datum *arguments, Datum *results, Fault *fault);
