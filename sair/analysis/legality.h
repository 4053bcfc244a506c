// Whether a program's decisions are well formed, and keep its results.
#pragma once

#include "sair/analysis/plan.h"

// Checks the decisions of one `sair.program`, whose ops have passed `verify_ops`. Undecided parts pass.
bool verify_decisions(Context *context, Op *program);
// `verify_ops`, then `verify_decisions` on every program, and the rules of every pipeline.
bool verify_module(Context *context, Op *module);

// Whether a loop of a complete plan could be marked `vectorize` or `parallel` with its storage as it is. Silent.
bool loop_may_be_marked(const Plan *plan, const Loop *loop);
