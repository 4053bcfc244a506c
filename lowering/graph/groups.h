// Groups, and the loops that may surround their nodes. A group becomes one program, so the arrays between its nodes
// need not reach memory. Three kinds of group have a loop of their own instead, with programs inside it: strips of a
// chain (strips.c), strips of windows (windows.c), and blocks of keys (softmax.c).
#pragma once

#include "lowering/fuser/fuser.h"
#include "lowering/graph/nodes.h"

enum { MAX_GROUP_NODES = 16 };

// A node's *place* is its position in `nodes`.
struct NodeGroup {
  GraphNodeList nodes;
  int position; // In `graph->groups`.
  bool is_read; // Another group depends on this one.
  // The loop around the nodes, if there is one. A group has strips of a chain if its first node has a strip operand.
  const struct KeyBlocks *blocks;
  const struct WindowStrips *windows;
};

static inline bool group_runs_at_load(const NodeGroup *group) { return group->nodes.items[0]->runs_at_load; }
// The place of the operand's producer, or -1 if it has none in the group. Sets `*output` as `array_producer` does.
int producer_place(const NodeGroup *group, const GraphOperand *operand, int *output);
// Joins the loops that all of the group's arrays hold side by side, so that equal groups get equal functions.
void group_join_loops(Graph *graph, NodeGroup *group);
// Removes the groups without nodes from `graph->groups`, and renumbers the others.
void drop_empty_groups(Graph *graph);

// Axes

// Loops of two nodes lie on one axis if they run over the same dimension of an array that passes between the nodes.
typedef struct {
  const NodeGroup *group;
  int same[MAX_GROUP_NODES * MAX_RANK]; // A union-find forest over all loops of all nodes.
} GroupAxes;

// Each array that passes between the group's nodes must have one shape, and plain accesses.
void find_axes(const NodeGroup *group, GroupAxes *axes);
int axis_of(const GroupAxes *axes, int place, int loop);
LoopSet loops_along(const GroupAxes *axes, int place, int axis);
// The node's loop along `axis`, if it has exactly one and that is parallel; or -1.
int parallel_loop_along(const GroupAxes *axes, int place, int axis);

// Strips of a chain

// How the outer loops of a chain of nodes are cut. The first `rank - 1` loops give each strip one point, and the next
// gives it `length` points.
typedef struct Strips {
  int rank; // 0 if the chain runs whole.
  int64_t length;
  const Extent *rows; // The extent of the loop that is cut by `length`, if its last strip may be shorter; or null.
  bool are_parallel;  // Threads take whole strips. Otherwise they share each node of a strip.
} Strips;

// The work of a whole chain, from which the price of any strips follows.
typedef struct {
  int node_count;
  double cycles;   // Of arithmetic.
  double overlap;  // The cycles that each strip computes again, if strips cut the last loop of `rows`.
  NestChain chain; // `chain.rows` counts the points of `rows` and `across` together.
  int rank;
  const Extent *rows[MAX_RANK]; // The outer parallel loops, which strips may cut. The weights do not depend on them.
  const Extent *across;         // The points within one row that also share the weights.
} ChainWork;

// Returns the cycles of the whole chain in these strips, and sets `strips->are_parallel`.
double price_strips(const Machine *machine, const ChainWork *work, Strips *strips);
// The strips with the least price. If they have `rows`, the caller must round that loop up to whole strips.
Strips choose_strips(const Graph *graph, const ChainWork *work);
// Makes the arrays between the nodes of `chain` hold one strip. Each node must be the only reader of the node before
// it. `rows` numbers the loops that strips cut, which every node has, and every such array as plain dimensions.
void cut_into_strips(Graph *graph, GraphNode *const *chain, int count, const int *rows, Strips strips);

// Whether each of these loops can start at a point that only the run knows.
bool node_may_shift(const GraphNode *node, LoopSet loops);
// The node's first operand whose array holds one strip at a time, or null.
const GraphOperand *node_strip_operand(const GraphNode *node);
// The group in whose loop the node can read its strips, or null. An array that the node cannot read or write a strip at
// a time becomes whole again.
NodeGroup *node_strip_group(const GraphNode *node);
// A copy of the node that runs over the strip with these indices. The strip has `length` rows, unless that is null.
GraphNode *node_within_strip(Graph *graph, const GraphNode *node, const Extent *const *indices, const Extent *length);

// Strips of windows

// One of the groups that were merged: a writer of the array, or its reader.
typedef struct {
  GraphNodeList nodes;
  // Each node's loops along the array's leading dimensions. A node that writes a single row has -1 for the rows.
  int loops[MAX_GROUP_NODES][MAX_RANK];
  // The rows of the array that a writer writes. Both are 0 for a part that is cut just as the reader is.
  int64_t first_row, row_count;
} WindowPart;

typedef struct WindowStrips {
  const GraphArray *array;
  Strips strips;                  // Of the reader's loops.
  const Extent *counts[MAX_RANK]; // The number of strips along each of those loops.
  // Strip `s` holds `span` rows of the array, from row `offset + stride · strips.length · s` on.
  int64_t stride, offset, span;
  VEC(WindowPart) parts; // The reader is the last.
} WindowStrips;

// The rows that one part computes for one strip.
typedef struct {
  const Extent *first, *count;
  const Extent *place; // The row of the strip that a writer puts `first` in. Null stands for 0.
} StripRows;

// A copy of the node at `place` in `part`, which runs over `rows` of the strip with these indices.
GraphNode *node_within_window_strip(Graph *graph, const WindowStrips *windows, const WindowPart *part, int place,
                                    const Extent *const *indices, StripRows rows);

// Blocks of keys

// The loop of an online softmax, which takes one block of keys at a time.
typedef struct KeyBlocks {
  int first, end;              // The places of the nodes inside the loop.
  const Extent *keys;          // The length of the whole axis.
  int64_t length;              // Of a full block.
  const Extent *start, *count; // Of the present block. Their symbols get values when the loop is emitted.
  GraphNodeList plain; // If `keys` is not static: the group as it was without the loop, for calls with few keys.
} KeyBlocks;

enum { LEAST_BLOCKS = 3 }; // The loop pays only for more blocks than this.
