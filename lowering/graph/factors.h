// Splitting and joining loops. These edits leave the old operands as they were, so restoring a copy of the `GraphNode`
// undoes them.
#pragma once

#include "lowering/graph/graph.h"

// The loop keeps the outer factor, and a new one just after it runs over `inner`. False if that cannot be said, or
// would leave a reduction with a short inner loop.
bool node_split_loop(Graph *graph, GraphNode *node, int loop, const Extent *inner);
// Likewise for a dimension of one operand, with the loops that it takes. If that fails, they may be cut in part.
bool node_split_dim(Graph *graph, GraphNode *node, int operand, int dim, const Extent *inner);
// Whether the node has loops `outer` and `inner` only as `outer · extent of inner + inner`.
bool node_may_join_loops(Graph *graph, const GraphNode *node, int outer, int inner);
// Leaves `outer` with the extent 1, for `node_tidy` to drop.
void node_join_loops(Graph *graph, GraphNode *node, int outer, int inner);
// The loop runs over `count` of its points, from `first` on.
void node_narrow_loop(Graph *graph, GraphNode *node, int loop, int64_t first, int64_t count);

// Cuts two operands that name one array until they give it the same shape. If that fails, they may be cut in part.
bool operands_align(Graph *graph, GraphNode *first, int first_operand, GraphNode *second, int second_operand);
bool accesses_have_one_shape(GraphAccess a, GraphAccess b);
