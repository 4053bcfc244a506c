// Vector lanes and threads for the loops that the scheduler did not choose itself.
#pragma once

#include "lowering/schedule/kernel.h"
#include "sair/analysis/analysis.h"

// Vectorises the innermost loop of each nest that has no marks, where that is legal. In a nest that nobody wrote,
// threads also share the outermost loop. `written` holds the ops whose loops the user decided.
void mark_plain_loops(Scheduler *scheduler, const Plan *plan, const Map *written);
