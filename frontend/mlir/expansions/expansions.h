// The ops that are short for a few of ours, or for none. Each is read as an unregistered op, and replaced once the
// whole file is read, so no later stage knows of it. An op that the IR has may be replaced too, if the IR lacks one of
// its forms.
//   math.isnan %x      →      arith.cmpf uno, %x, %x
#pragma once

#include "frontend/mlir/grammar/grammar.h"

// Adds the expansions to a table that `syntax_table` has made.
void add_expansions(Context *context, Map *syntax_by_name);
// Replaces what `parse_ops` has left pending.
bool expand_module(Context *context, Arena *scratch, Op *module, const PendingExpansions *pending);
