// Cuts a unit into pieces of a few rows, which a pipeline can then interleave with those of others.
//   sair.program { Y[i in 1..m, j] = f(i, j) }
//   →  scf.for %y = 1 to %m step 4 { sair.program { Y[%y + i, j] = f(%y + i, j)   for i in 0..min(%m - %y, 4) } }
#pragma once

#include "lowering/pipeline/totals.h"
#include "lowering/pipeline/units.h"
#include "sair/support/support.h"

// Which dimensions of the written arrays are cut, outermost first. A negative one counts from the end.
typedef struct {
  int levels;
  int dims[MAX_PIPELINE_LEVELS];
  int64_t rows; // In a piece, along the last of them. Along the others it has one.
} Cut;

// Builds a copy of the unit in pieces, just before its writer, and returns the outermost of its loops, which are marked
// as a stage. Null if that could change the results; then it may have left ops that nothing uses.
// A unit that writes just one row gets a loop of one trip, and a loop stays as it is, if its step suits.
// `totals` gets what is left to do for the writer's results.
Op *build_pieces(Context *context, Arena *arena, const Unit *unit, const Cut *cut, Totals *totals);
