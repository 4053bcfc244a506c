// The simplifications that run between passes.
#pragma once

#include "sair/ir/ir.h"

// Folds, hoists and merges pure ops, and removes dead code. It leaves Sair's own ops alone.
void clean_up(Context *context, Op *root);
// The same as `clean_up`, but a loop of one trip stays, since its index may be all that names a dimension of size 1.
void clean_up_keeping_loops(Context *context, Op *root);
// Erases the ops, loop-carried values and branch results inside `root` that no effect depends on.
void remove_dead_code(Context *context, Op *root);
