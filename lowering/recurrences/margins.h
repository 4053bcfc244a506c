// The guards that hold everywhere but near the ends of a loop, as those of `X[k - 1] else 0` and `X[k + 2] else 0` do.
#pragma once

#include "sair/dialects/dialects.h"

typedef struct {
  int64_t before, after; // So many of the first and of the last trips may fail them.
  ValueList conditions;
} Margins;

// Of the branches in a counted loop. If `outer` is not null, it is such a loop around, and keeps the same margins.
Margins find_margins(Arena *arena, const Op *loop, const Op *outer);
// Makes the copies of those conditions true inside `root`.
void drop_guards(Context *context, const Margins *margins, const Map *copies, Op *root);
