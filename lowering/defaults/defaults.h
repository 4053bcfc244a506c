// Completes every decision that is still open, as the naive schedule does.
#pragma once

#include "sair/analysis/analysis.h"

// Gives each compute op one instance with all its decisions, adds the copies that storage needs, and returns the plan
// of the result, which lives in `arena`. Null, with an error, if the decisions are illegal or cannot be completed;
// the program may then be half rewritten. A program that is complete stays as it is.
// `survey_calls` must have run on the module.
Plan *complete_program(Context *context, Arena *arena, Op *program);
// The same for each program of a module.
bool complete_decisions(Context *context, Op *module);
