// From Sair programs to scalar loops.
#pragma once

#include "sair/ir/ir.h"

// Completes the decisions, and replaces each program by scalar loops that keep their marks.
bool emit_loops(Context *context, Op *module, const Machine *machine);
