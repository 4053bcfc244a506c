// The reference interpreter. It runs the IR of any stage by the definition of each op, and checks every access.
#pragma once

#include "runtime/runtime.h"

// Calls `function`, a `func.func` of a verified module whose inputs and results are scalars, memrefs and tensors.
// The arguments must fit their types. A returned array either is a view of a memref argument, or has `allocated` set.
// On failure, lack of memory included, fills in `fault` and returns no results.
// It only reads the IR and uses no context, so threads may share a module. Each call has its own copy of the globals.
bool interpret(const Op *function, const Datum *arguments, Datum *results, Fault *fault);
// The same for relaxed floats: a recognised sum keeps twice the precision until its end.
bool interpret_widely(const Op *function, const Datum *arguments, Datum *results, Fault *fault);
