// The names under which values and blocks are printed.
#pragma once

#include "sair/ir/ir.h"

// Both tables are indexed by id. A value's name has no `%`, and ends in `#N` if its op's results share one name.
typedef struct {
  const char **values;
  int *blocks;
} Names;

// Numbers `root` anew. A value keeps the user's name, with a suffix if another value in sight has it; the rest count
// up.
Names choose_names(Context *context, Arena *arena, Op *root);
