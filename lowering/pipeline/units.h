// A block as runs of *units*, each of which may become a stage: an op that writes memory or has totals, with the
// scalar code that reads for it what others write.
//   %pivot = memref.load %A[%k, %k];   sair.program { A[i, k] /= %pivot }         is one unit
#pragma once

#include "sair/analysis/analysis.h"

typedef struct {
  Op *writer;  // A program, a store or a loop.
  OpList tied; // In order. Nothing else uses their results.
  MemoryUses uses;
} Unit;

typedef VEC(Unit) UnitList;
typedef VEC(UnitList) UnitRuns;

// Within a run, whatever lies between the units may run before them all, and nothing uses their results.
UnitRuns find_unit_runs(Context *context, Arena *arena, Block *block, bool strict_fp);

// Ops that are out of their block, and use nothing, until they are put back.
typedef struct {
  Op *op, *before;
  Value **operands; // Of the op, and then of each inside it.
} Withdrawn;
typedef VEC(Withdrawn) WithdrawnOps;

void unit_withdraw(Arena *arena, const Unit *unit, WithdrawnOps *withdrawn);
// In the reverse order, so that each finds its place.
void restore_withdrawn(WithdrawnOps withdrawn);
