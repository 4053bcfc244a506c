// The memory that a program's bodies write. A read of any other memory may run at any time.
#pragma once

#include "sair/analysis/analysis.h"

// One use for each memref that is written.
MemoryUses program_writes(const Context *context, Arena *arena, const Op *program);
// Those uses of `op` that may conflict with `writes`. What it reads from a `from_memref`, or gives to a `to_memref`,
// counts as a use at unknown subscripts.
MemoryUses op_contested_uses(const Context *context, Arena *arena, const Op *op, MemoryUses writes);
// Whether a `from_memref` or a `to_memref` has such memory, so that it matters when their values are read.
bool boundaries_are_contested(const Context *context, Arena *arena, const Op *program, MemoryUses writes);

// Whether `op`, or an op inside it, may use `memref` in one of these `ways`: READS, WRITES or both. A call, a print and
// a program that is given the memref may do anything.
bool op_may_touch(const Op *op, Value *memref, OpTrait ways);
