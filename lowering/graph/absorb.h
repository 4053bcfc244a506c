// Reading through a producer.
#pragma once

#include "lowering/graph/graph.h"

// The operands of `producer`, a map that writes operand `index` of `reader`, as the reader's loops would name them.
// Those may be cut to suit. Null, and no change, if there is no way.
Operand *translate_operands(Graph *graph, GraphNode *reader, int index, GraphNode producer);
