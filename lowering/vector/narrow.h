// An edge may need any number of the registers that lie side by side in a full tile, so it takes them one at a time.
//   for %k { for %l = 0 to %count { A(%k, %l) } {vectorize = 64} }
//   →  for %r = 0 to %count step 16 { for %k { for %l = 0 to min(%count - %r, 16) { A(%k, %r + %l) } {vectorize = 16} }
//   }
// That is less code too.
#pragma once

#include "lowering/vector/steps.h"

// The edge runs from `first` up to the terminator of its block. Returns the loop over its registers, or null if that
// would not be safe, or not pay.
Op *narrow_edge(const LoopPass *pass, Op *first);
