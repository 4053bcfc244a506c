// Rewrites that keep a module in its own dialects.
#pragma once

#include "sair/ir/ir.h"

void canonicalize_module(Context *context, Op *module);
void lower_map_reduce(Context *context, Op *module);
