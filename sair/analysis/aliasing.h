// Which memrefs may share elements, and whether the elements of one memref may overlap each other.
#pragma once

#include "sair/dialects/dialects.h"

// Updates what is known about calls. A pass calls this before it asks about memory, or builds a plan.
// An exported entry assumes that its arguments do not overlap, but a call inside the module may pass one array twice,
// or a view that overlaps itself, or an array that other threads are writing. Each function that may be called so gets
// `sair.overlapping_arguments`. This also runs `summarize_functions`.
void survey_calls(Context *context, Op *module);

// Whether an `scf.parallel` calls the function, directly or through other functions.
bool func_is_concurrent(const Op *func);
// Whether other threads may run beside `op`. A rewrite must then store no element that the program does not store.
bool op_is_concurrent(const Op *op);

// Marks a call, loop, branch or function, and promises that each memref that is its result, or an argument of a block
// inside it, is an allocation that no other live memref overlaps. It says nothing of a function's own arguments.
#define MARK_UNSHARED "sair.unshared"

// An opaque tag for the memory that `memref` views. Memrefs with different origins share no element. Null stands for a
// memref that may overlap any other.
const void *memref_origin(Value *memref);
bool memrefs_may_overlap(Value *a, Value *b);

// Whether different indices are known to give different elements, in a memref that is written.
bool memref_is_one_to_one(Value *memref);

// Whether a stride of the slice may be 0, so that it repeats an element.
bool slice_may_repeat(const Slice *slice);
// Marks a `memref.reinterpret_cast`, and promises that different indices give different elements.
#define MARK_ONE_TO_ONE "sair.one_to_one"
// Whether the dimensions of a `memref.reinterpret_cast` can be ordered so that each is known to step over all of the
// one before.
bool strides_nest(const Op *cast);
