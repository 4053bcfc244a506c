// Dominance among the blocks of a region: a block dominates another if every path to the other passes through it.
#pragma once

#include "sair/ir/ir.h"

typedef struct Dominance Dominance;

// Every successor must lie in `region`.
Dominance *dominance_compute(Arena *arena, const Region *region);
// A block that control never reaches is dominated by all those that it does reach.
bool block_dominates(const Dominance *dominance, const Block *a, const Block *b);
