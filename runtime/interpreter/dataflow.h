// A Sair program as the interpreter runs it: a graph with a node for each instance and each copy of an op.
#pragma once

#include "runtime/interpreter/instructions.h"

typedef struct DataflowNode DataflowNode;

// What a node reads: an operand, or the range of a dimension.
typedef struct {
  DataflowNode *node;
  int result;
  const Mapping *mapping; // From the reader's domain to that of `node`. Null for an affine operand.
  AffineRead affine;
  // For a dimension that was a placeholder: the stripes and unstripes that make its range from the range of `node`.
  const Expr *part;
} DataflowEdge;

typedef VEC(DataflowNode *) DataflowNodeList;

// A strongly connected component: nodes that depend on each other, or one node alone.
typedef struct {
  DataflowNodeList nodes;
  bool is_cycle;
  int clock_count; // A clock is a dimension that all the nodes run along, and which counts the cycle's steps.
  DataflowNodeList last_read; // The nodes that no later group reads.
} DataflowGroup;

struct DataflowNode {
  int id; // Counts from 1.
  OpKind kind;
  const Instruction *instruction; // A copy has the instruction of the op that it copies.
  Decisions decisions;
  int rank, parallel_rank;
  int result_rank, result_count;
  const Value *results;
  // The inputs, then the dimensions, and then perhaps the fallback: what a projection gives for an empty set.
  DataflowEdge *edges;
  int input_count, edge_count;
  const Mapping *layout; // For a load or a store.
  bool has_effects;
  int cycle; // Equal for nodes that depend on each other, and otherwise greater than in all nodes that this one needs.
  DataflowGroup *group;
  int clocks[MAX_RANK]; // The node's own dimension for each clock of its group.
};

static inline DataflowEdge *node_dim(const DataflowNode *node, int dim) {
  return &node->edges[node->input_count + dim];
}
static inline const DataflowEdge *node_fallback(const DataflowNode *node) {
  return node->edge_count > node->input_count + node->rank ? node_dim(node, node->rank) : NULL;
}
static inline bool closes_cycle(const DataflowNode *node, int edge) {
  return node->kind == OP_FBY && edge == 1 && node->edges[edge].node->cycle == node->cycle;
}
static inline bool node_computes(const DataflowNode *node) { return op_infos[node->kind].traits & COMPUTES; }

typedef struct {
  DataflowNodeList nodes; // In text order.
  VEC(DataflowGroup *) groups; // In the order in which they run. The last holds the `exit`.
} DataflowGraph;

const DataflowGraph *graph_build(Interpreter *in, const DecodedBlock *program);
