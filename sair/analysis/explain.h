// A complete plan, told to the user: the loop tree and the buffers, with the reason for each choice.
#pragma once

#include "sair/analysis/plan.h"

// `reasons` maps the interned name of a loop or a buffer to a sentence, and may be null.
void explain_text(Text *out, const Plan *plan, const Map *reasons);
// One Graphviz `digraph` of the ops, grouped by loop, with a cluster for each plan.
void explain_dot(Text *out, const Plan *const *plans, int count, const Map *reasons);
