// A program that reduces to scalars, its *totals*, can run in pieces too. Each piece leaves its share in an array, and
// a loop after the pipeline folds those in order, so that threads change no result.
//   %r = sair.program { max[i, j](R[i, j]) }
//   →  for %y { %P[%y] = sair.program { max[j](R[%y, j]) } };  …;  %r = for %y { max(%P[%y]) }
#pragma once

#include "sair/analysis/analysis.h"

typedef struct {
  const Reduction *reduction;
  Value *init;
  Value *shares; // With a dimension for each level of the cut.
} Total;

// One for each result of a program.
typedef VEC(Total) Totals;

// Whether each result of the program is a reduction whose points may come in any order, and which nothing else in it
// reads.
bool yields_totals(Arena *arena, const Op *program, bool strict_fp);
// Whether `op` is one of those reductions.
bool op_is_total(const Op *op);

// Has the reductions of such a program start from their identities, and allocates their shares at the builder.
Totals totals_begin(Builder *b, Arena *arena, Op *program, Value *const *piece_counts, int levels);
// Folds the shares and frees them.
Value *build_total(Builder *b, const Total *total);
