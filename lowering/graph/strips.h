// A chain of nodes may run a few rows at a time, in one loop. The arrays between them then hold one such strip, which
// stays in the cache, and each node is still scheduled by itself. Such an array has the strips as its first dimensions.
//   for s { V[i, y, c] = X[4·s + y, …];   M[i, y, o] += V[i, y, c] · U[i, c, o];   Y[4·s + y, …] = M[i, y, o] … }
#pragma once

#include "lowering/graph/graph.h"

typedef struct Strips {
  int rank;
  bool are_parallel; // Threads take whole strips. Otherwise they share each node.
} Strips;

// Each node but the first is the only reader of the output of the one before. All have the parallel loops `rows`,
// outermost first, which the arrays between them have as plain dimensions. The estimate decides where to cut, if at
// all.
void cut_into_strips(Graph *graph, Node *const *chain, int count, const int *rows, int row_count);

// The first of its operands whose array holds strips, or null.
const Operand *node_stripped_operand(const Node *node);
// The group in whose loop the node can read its strips, or null. The arrays that it cannot read so become whole.
Group *node_strip_group(const Node *node);
// A copy of the node that runs over the strip with these indices.
Node *node_within_strip(Graph *graph, const Node *node, const Extent *const *indices);
