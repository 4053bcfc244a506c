// Which memrefs may hold the same elements.
#pragma once

#include "sair/ir/op.h"

// An exported entry assumes that its arguments do not overlap, but a call inside the module may pass one array twice.
// This puts `sair.overlapping_arguments` on each function that may be called so.
void mark_overlapping_arguments(Context *context, Op *module);
