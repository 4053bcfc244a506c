// Rewrites of plain loops that bring out the independent work in a recurrence. They run just before loops are raised,
// and leave loops: what they find parallel then takes the same path as any other nest.
#pragma once

#include "sair/dialects/dialects.h"

// Needs `normalize_loops`, which has checked every access.
void restructure_recurrences(Context *context, Op *module, const Machine *machine);

typedef struct {
  Context *context;
  Arena *arena;
  const Machine *machine;
} Restructuring;

// If `loop` reduces down the columns of a matrix at each step of a factorisation.
void transpose_matrices(const Restructuring *pass, Op *loop);

// Each may rewrite the loops around `loop`, which is innermost, and returns the op that holds the result; or null.
// `loop` reduces the earlier results of a loop around it.
Op *block_recurrence(const Restructuring *pass, Op *loop);
// It sweeps along a row, and the rows depend on each other too.
Op *form_wavefront(const Restructuring *pass, Op *loop);
// It sweeps along a row, and the rows are independent.
Op *transpose_sweeps(const Restructuring *pass, Op *loop);
// It fills a temporary from the mirror image of what the next loop updates.
Op *fold_mirror(const Restructuring *pass, Op *loop);
// It updates what the steps around it will not look at for a while.
Op *delay_updates(const Restructuring *pass, Op *loop);
// It updates a row from the pivot row of a step.
Op *block_pivots(const Restructuring *pass, Op *loop);
