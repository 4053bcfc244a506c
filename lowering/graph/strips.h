// A chain of nodes may run a few rows at a time, in one loop. The arrays between them then hold one such strip, which
// stays in the cache, and each node is still scheduled by itself. Such an array has the strips as its first dimensions.
//   for s { V[i, y, c] = X[4·s + y, …];   M[i, y, o] += V[i, y, c] · U[i, c, o];   Y[4·s + y, …] = M[i, y, o] … }
#pragma once

#include "lowering/fuser/fuser.h"
#include "lowering/graph/graph.h"

typedef struct Strips {
  int rank;           // So many loops over rows count strips; perhaps none.
  int64_t length;     // The last of them leaves so many of its points to each strip.
  const Extent *rows; // All those points, if the last strip may have fewer.
  bool are_parallel;  // Threads take whole strips. Otherwise they share each node.
} Strips;

// What a chain does in all.
typedef struct {
  int node_count;
  double cycles;   // Of arithmetic.
  double overlap;  // The cycles that a strip computes again, if it cuts the last of `rows`.
  NestChain chain; // Its rows are the points of `rows` and `across`.
  int rank;
  const Extent *rows[MAX_RANK]; // Its outermost parallel loops, along which the constants stay the same.
  const Extent *across;         // The further points that share them.
} ChainWork;

// The cycles of the whole chain in these strips. It decides whether they are parallel.
double price_strips(const Machine *machine, const ChainWork *work, Strips *strips);
// Where the estimate would cut. If `rows` is set, the last loop must be lengthened to whole strips.
Strips choose_strips(const Graph *graph, const ChainWork *work);
// Each node but the first is the only reader of the output of the one before. All have the loops `rows`, which the
// arrays between them have as plain dimensions.
void cut_into_strips(Graph *graph, GraphNode *const *chain, int count, const int *rows, Strips strips);

// Whether each of these loops can start at a point that only the run knows.
bool node_may_shift(const GraphNode *node, LoopSet loops);
// The first of its operands whose array holds strips, or null.
const Operand *node_stripped_operand(const GraphNode *node);
// The group in whose loop the node can read its strips, or null. The arrays that it cannot read so become whole.
Group *node_strip_group(const GraphNode *node);
// A copy of the node that runs over the strip with these indices, which has `length` rows unless that is null.
GraphNode *node_within_strip(Graph *graph, const GraphNode *node, const Extent *const *indices, const Extent *length);
