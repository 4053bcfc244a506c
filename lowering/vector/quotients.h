// Quotients and remainders of an index that counts up with the lanes, by a divisor that they share. One scalar division
// places the first lane, and a multiplication of small numbers places the others after it. Their elements lie so close
// together that a register of them can be loaded and permuted.
//   X[(%i + l) / 3]   →   X[%i / 3 …] permuted by (%i mod 3 + l) / 3
#pragma once

#include "lowering/vector/widen.h"

// These give null for any other op.
Value *widen_division(Widener *w, const Op *op);
Value *widen_repeating_load(Widener *w, const Op *load);
