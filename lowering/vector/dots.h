// Partial sums of integers that are only ever added up across their lanes do not care which lane a term joins. So the
// products of narrow integers are summed in neighbouring pairs first, which is the processor's dot instruction, and
// half of the accumulators fall idle.
//   T[l] += a[l] · b[l]   →   T[l] += a[2l] · b[2l] + a[2l + 1] · b[2l + 1]   in the lower half of the lanes
#pragma once

#include "lowering/vector/widen.h"

// On such an addition, whose second operand is the product: how many neighbours to sum.
#define MARK_DOT "sair.dot"

// The sum for an addition with that mark, or null if it has no such form in these lanes.
Value *widen_dot(Widener *w, const Op *addition);
