// From a stretch of ops to its graph.
#pragma once

#include "lowering/graph/stretches.h"

// Fills in a graph that has its context, arena and machine. The ops give way to their checks and to `graph->call`.
void graph_read(Graph *graph, const Stretch *stretch);
// Builds the call that stands for a surveyed graph, and has it give the results. `answers` says what has replaced a
// value.
void graph_build_call(Graph *graph, Builder b, const Map *answers, ValueList results);
