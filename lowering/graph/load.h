// The function that runs once, at load.
#pragma once

#include "lowering/graph/scope.h"

// Adds to it a call of each of the graph's groups that runs then.
void call_at_load(Linker *linker, Graph *graph);
