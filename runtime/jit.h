// Loads objects into this process, and calls the checked entry of one of its functions.
#pragma once

#include "runtime/datum.h"
#include "sair/ir/ir.h"

typedef struct Jit Jit;
// What all versions of one function share: workspaces, and the memory of globals.
typedef struct JitState JitState;

// Marks the globals that may change, or are too large for each version to have a copy, and returns their number.
int jit_mark_shared(Context *context, Op *module);
// Lives as long as `context`. With `perf_map`, the names of all code are appended to /tmp/perf-PID.map.
JitState *jit_state_create(Context *context, int shared_count, bool perf_map);

// The objects were compiled for the host from the module of `func` and from its parts. Null after an error, such
// as an external function that nothing defines. The code needs nothing of `context`, and is unloaded when `arena` ends.
Jit *jit_load(Context *context, Arena *arena, JitState *state, const Op *func, const Text *objects, int count);
// That of its function. It belongs to no context, so `==` does not compare it.
const Type *jit_type(const Jit *jit);

// Takes a datum for each input of the lowered function, and fills in one for each result. The caller has checked that
// each array has the rank, static sizes and static strides of its type, and that no written one overlaps another.
// Threads may call one function at once. On a fault, returns false and leaves nothing allocated.
bool jit_call(const Jit *jit, const Datum *arguments, Datum *results, Fault *fault);
