// What a module may do with each memref, at any stage of lowering: through that value, or through one that it is
// passed on to.
#pragma once

#include "sair/ir/ir.h"

// Has an entry for each value whose elements may be written.
Map written_memrefs(Arena *arena, const Op *module);
// Has an entry for each value that may be freed, or be stored in memory as a memref.
Map claimed_memrefs(Arena *arena, const Op *module);
// Has an entry for each value that may be stored in memory, reach an opaque function, or be returned by a `returner`.
Map escaping_memrefs(Arena *arena, const Op *module, const OpList *returners);

// Whether it is external, and may do anything with a memref. Only MLIR's printers are known not to.
bool func_is_opaque(const Op *func);
