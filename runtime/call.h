// Calls the checked entry of a compiled function.
#pragma once

#include "runtime/datum.h"
#include "sair/dialects/dialects.h"

typedef struct Callable Callable;

// Lives in `arena` alone. Null, after an error, if `func` takes or returns something that a Datum cannot hold.
Callable *callable_create(Context *context, Arena *arena, const Op *func, JitEntry *entry);
const Type *callable_type(const Callable *callable);
// As `jit_call`.
bool callable_call(const Callable *callable, const Datum *arguments, Datum *results, Fault *fault);
