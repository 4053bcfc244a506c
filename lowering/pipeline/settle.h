// The least decisions that the rules allow a pipeline, from its dependences.
#pragma once

#include "sair/analysis/analysis.h"

typedef struct {
  Pipeline pipeline;
  StageDependences dependences;
  bool may_tile;
  int64_t skew; // Negative if the loop around cannot be skewed.
} Draft;

// Adds a stage, unless it may have to wait for all of an earlier one.
bool draft_add_stage(Draft *draft, Op *loop);
// Has each stage run as little ahead as will do, makes windows of the temporaries that can be, and finds what the
// shared loop may do.
void draft_settle(Draft *draft);
// Gives all stages this outermost loop, and the overlaps that its strips need.
void draft_share(Draft *draft, SharedLoop shared);
// Takes the windows back.
void draft_discard(Draft *draft);
