// Linalg on tensors goes through graphs on its way to buffers; docs/graph.md says what becomes of it. A graph is read
// while its sizes and faults are still those of the text, and written once the tensors around it have their buffers.
#pragma once

#include "sair/ir/ir.h"

typedef struct Graph Graph;
typedef VEC(Graph *) GraphList;

// Replaces each stretch of ops by its checks, and by a call without a callee. Tensor ops must have been decomposed.
GraphList read_graphs(Context *context, Arena *scratch, Op *module, const Machine *machine);
// The same for each long run of plain loops that compute whole temporaries. Their checks stay where they are.
GraphList read_statement_graphs(Context *context, Arena *scratch, Op *module, const Machine *machine);
// Rewrites each graph, and puts linalg on memrefs, or calls of its groups, in the place of that call.
void emit_graphs(Context *context, Arena *scratch, Op *module, GraphList graphs);
