// Which memrefs may hold the same elements.
#pragma once

#include "sair/analysis/plan.h"

// Brings up to date what is known of calls; a pass does so before it asks about memory, or builds a plan.
// An exported entry assumes that its arguments do not overlap, but a call inside the module may pass one array twice,
// or a view that overlaps itself: each function that may be called so gets `sair.overlapping_arguments`. The effects of
// functions are summarized too.
void survey_calls(Context *context, Op *module);

// On a call, loop, branch or function: each memref that is its result, or an argument of a block inside it, is an
// allocation that no other live memref overlaps. A function's own arguments are not meant.
#define MARK_UNSHARED "sair.unshared"

// Memrefs with different origins share no element. Null stands for a memref that may overlap any other.
const void *memref_origin(Value *memref);
bool memrefs_may_overlap(Value *a, Value *b);
// The same for the memrefs that a Sair value holds.
const void *result_origin(const Result *result);
// Equal for two Sair values that hold one and the same memref.
const void *result_memref(const Result *result);

// Whether different indices are known to give different elements, in a memref that is written.
bool memref_is_one_to_one(Value *memref);
bool result_is_one_to_one(const Result *result);
