// A plan for Graphviz: a box for each statement, a cluster for each loop, and an edge for each value.
#pragma once

#include "sair/analysis/analysis.h"

// Appends statements of a `digraph`. Each plan in it needs a `number` of its own.
void draw_plan(Text *out, const Plan *plan, int number);
