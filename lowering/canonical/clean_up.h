// The second half of `clean_up`.
#pragma once

#include "sair/ir/op.h"

// Erases the ops, loop-carried values and branch results inside `root` that no effect depends on.
void remove_dead_code(Context *context, Op *root);
