// Which memrefs a module may write, at any stage of lowering.
#pragma once

#include "sair/ir/op.h"

// Has an entry for each value whose elements may be written through it, or through a value that it is passed on to.
Map written_memrefs(Arena *arena, const Op *module);
