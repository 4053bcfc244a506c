// A load that is guarded by nothing but its array's bounds, as `X[i - 1] else v` is, needs no branch. In lanes it is a
// *clipped* read (access.h), which may run anywhere, so the taps of a window can share it.
//   scf.if (0 <= %i < dim X) { load X[%i] } else { %v }   →   transfer_read X[%i], %v {clipped}
#pragma once

#include "lowering/vector/access.h"

// On such a branch, with a bit for each dimension that it tests.
#define MARK_CLIPS "sair.clips"

// The load of a branch with that mark; null for any other op.
static inline Op *clipped_load(const Op *op) { return op_attr(op, MARK_CLIPS) ? if_then(op)->first : NULL; }
static inline bool clips_dim(const Op *branch, int dim) { return op_int_attr(branch, MARK_CLIPS, 0) >> dim & 1; }
static inline Value *clipped_fill(const Op *branch) { return op_operand(if_else(branch)->last, 0); }

// The real access for a clipped read of consecutive lanes.
Value *lower_clipped_read(Builder *b, const Machine *machine, const MemoryAccess *read);
