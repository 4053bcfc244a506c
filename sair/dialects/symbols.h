// References to the functions and globals of a module. `symbols` are those of `module_symbols`.
#pragma once

#include "sair/ir/ir.h"

// What a call or a use of a global refers to; null for any other op.
Op *referenced_by(const Map *symbols, const Op *op);
// A new module that has a copy of `func`, first, and of all that it reaches.
Op *module_around(Context *context, const Map *symbols, const Op *func);
void drop_unreached_functions(Context *context, Op *module, const Op *func);
// Whether some function has MARK_GROUP.
bool module_has_groups(const Op *module);
// The bytes of a large constant global, which code can read where they lie; null for any other op.
Blob *global_weights(const Op *op);
