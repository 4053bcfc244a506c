// Wide sums, which relaxed floats are held to. A body that adds to a sum runs on an accumulator of zero, and so gives
// its term alone. The sum is then known to twice the precision: as the float that the program sees, and a remainder.
#pragma once

#include "runtime/interpreter/code.h"

struct Sum {
  const Type *type;
  int argument, result; // Of the body, and of its terminator.
  Register held;        // Keeps the accumulator while the body runs.
  Remainder *remainder; // Of a scalar. The lanes of a vector have theirs in its buffer.
};

Scalar add_widely(const Type *type, Scalar total, Scalar term, Remainder *remainder);

// The parts of a sum in memory: the load gives zero, and so the store gets the term alone.
Slot total_load(Interpreter *in, const View *view, const int64_t *indices);
void total_store(Interpreter *in, const View *view, const int64_t *indices, Slot term);
// Notes in `in->totals` the ops by which `loop` keeps sums in memory.
void totals_find(Interpreter *in, const Op *loop);
// Likewise those by which a `sair.map` adds to the bins of a histogram.
void bins_find(Interpreter *in, const Op *map);

// Lists in `code` the sums that `block` adds to. The caller gives each its register.
void sums_find(Interpreter *in, const Block *block, Code *code);
// Before the first term.
void sums_restart(const Code *code);
// Before and after each run of the block.
void sums_enter(Interpreter *in, const Code *code);
void sums_leave(Interpreter *in, const Code *code);
