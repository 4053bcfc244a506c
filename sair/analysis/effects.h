// What an op does to memory that existed before it, where a call does whatever its callee does.
#pragma once

#include "sair/dialects/dialects.h"

// Fills `context->function_effects`. Until then, a call may do anything.
void summarize_functions(Context *context, const Op *module);
// READS and WRITES, without those of the ops in its regions.
unsigned op_outer_effects(const Context *context, const Op *op);
// The memref that a load, a store or a `dealloc` goes to; null for any other op.
Value *accessed_memref(const Op *op);
