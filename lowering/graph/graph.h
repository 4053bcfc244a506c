// The graph: rewrites a whole network of ops on tensors before it gets buffers. It inlines element-wise ops, chooses
// layouts, packs weights at load, and forms the groups that become programs. docs/internals/graph.md describes it.
//
// A graph is read while its sizes and faults are still those of the text. A call without a callee holds its place
// until the tensors around it have their buffers, and it is then rewritten and emitted as linalg on memrefs.
#pragma once

#include "sair/ir/ir.h"

typedef struct Graph Graph;
typedef VEC(Graph *) GraphList;

// Replaces each subgraph of ops on tensors by its checks and a placeholder call. Tensor ops must have been decomposed.
GraphList read_graphs(Context *context, Arena *scratch, Op *module, const Machine *machine);
// Replaces each long run of plain loops that compute whole temporaries by a placeholder call. Their checks stay.
GraphList read_statement_graphs(Context *context, Arena *scratch, Op *module, const Machine *machine);
// Rewrites each graph, and replaces its placeholder by linalg on memrefs, or by calls of one function for each group.
void emit_graphs(Context *context, Arena *scratch, Op *module, GraphList graphs);
