// Gathers that need no load for each lane, since their elements lie within a few registers.
#pragma once

#include "lowering/vector/flat.h"
#include "lowering/vector/widen.h"

// How many elements one instruction permutes.
int permuted_lanes(const Machine *machine, const Type *element);
// Lane l is lane `offsets[l]` of `table`, which fills one such register.
Value *build_permuted(Builder *b, Value *table, Value *offsets);

// A row that is resampled is mostly read at places close together. Where a test finds that, a register or two of it
// are loaded and permuted. Null for any other load.
//   X[%y, index(f32(%x) * 0.75)]   →   if all lie within 16 of the first { X[%y, first …] permuted } else { gather }
Value *widen_resampling_load(Widener *w, const Op *load);
