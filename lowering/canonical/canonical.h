// Rewrites that keep a module in its own dialects.
#pragma once

#include "sair/ir/ir.h"

// Folds ops, and simplifies each Sair program as far as its decisions allow.
void canonicalize_module(Context *context, Op *module);
// Spells out each `map_reduce` as `fby`, `map` and `proj_last`.
void lower_map_reduce(Context *context, Op *module);
