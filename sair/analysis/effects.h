// What ops and functions do to memory, at any stage of lowering.
#pragma once

#include "sair/dialects/dialects.h"
#include "sair/ir/ir.h"

// By op: its effects on memory that existed before it. A call does whatever its callee does.

// Fills `context->function_effects`. Until then, a call may do anything.
void summarize_functions(Context *context, const Op *module);
// Which of READS and WRITES the op has, not counting the ops in its regions.
unsigned op_outer_effects(const Context *context, const Op *op);
// The memref that a load, a store or a `dealloc` goes to; null for any other op.
Value *accessed_memref(const Op *op);

// By memref: what the module may do with it, through that value or through any that it is passed on to.

// The set of memrefs whose elements may be written.
Map written_memrefs(Arena *arena, const Op *module);
// The set of memrefs that may be freed, or be stored in memory themselves.
Map consumed_memrefs(Arena *arena, const Op *module);
// The set of memrefs that may be stored in memory, reach an opaque function, or be returned by one of `returners`.
Map escaping_memrefs(Arena *arena, const Op *module, const OpList *returners);

// Whether a function is external, and so may do anything with a memref. Only MLIR's printers are known not to.
bool func_is_opaque(const Op *func);
