// One `sair.program` from a run of nests that may share one.
#pragma once

#include "lowering/import/nest.h"

typedef struct {
  Context *context;
  Arena *scratch;
  Map last_touches; // From an allocation to the id of the last op that can tell its elements.
  int buffer_count; // For fresh buffer names.
} ProgramMaker;

// Erases the ops, and puts the program in the place of the last, unless it would have no effect.
void program_from_nests(ProgramMaker *maker, Nest *const *nests, int count);
