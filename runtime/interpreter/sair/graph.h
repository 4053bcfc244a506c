// A Sair program as the interpreter runs it: a node for each instance and each copy of an op.
#pragma once

#include "runtime/interpreter/control.h"
#include "sair/dialects/dialects.h"

typedef struct Node Node;

// What a node reads: an operand, or the range of a dimension.
typedef struct {
  Node *node;
  int result;
  const Mapping *mapping; // From the reader's domain to that of `node`. Null for an affine operand.
  AffineRead affine;
  // Of a dimension that was a placeholder: the stripes and unstripes that make its range out of that of `node`.
  const Expr *part;
} Edge;

typedef VEC(Node *) NodeList;

// Nodes that depend on each other, or one node alone.
typedef struct {
  NodeList nodes;
  bool is_cycle;
  int clock_count;    // Dimensions that all of its nodes run along, and which count its steps.
  NodeList last_read; // The nodes that no later group reads.
} Group;

struct Node {
  int id; // Counts from 1.
  OpKind kind;
  const Instruction *instruction; // Of a copy: that of the op which it copies.
  Decisions decisions;
  int rank, parallel_rank;
  int result_rank, result_count;
  const Value *results;
  // The inputs, then the dimensions, then perhaps what a projection gives for an empty set.
  Edge *edges;
  int input_count, edge_count;
  const Mapping *layout; // Of a load or store.
  bool has_effects;
  int cycle; // Equal for nodes that depend on each other, and otherwise above that of all which it depends on.
  Group *group;
  int clocks[MAX_RANK]; // Its own dimension for each of its group's.
};

static inline Edge *node_dim(const Node *node, int dim) { return &node->edges[node->input_count + dim]; }
static inline const Edge *node_fallback(const Node *node) {
  return node->edge_count > node->input_count + node->rank ? node_dim(node, node->rank) : NULL;
}
static inline bool closes_cycle(const Node *node, int edge) {
  return node->kind == OP_FBY && edge == 1 && node->edges[edge].node->cycle == node->cycle;
}
static inline bool node_computes(const Node *node) { return op_infos[node->kind].traits & COMPUTES; }

typedef struct {
  NodeList nodes; // In text order.
  VEC(Group *) groups; // In the order in which they run, which `exit` ends.
} Graph;

const Graph *graph_build(Interpreter *in, const Code *program);
// Points each dimension that is a placeholder at the range that it stands for.
void graph_resolve_placeholders(Interpreter *in, Graph *graph);
// Sets each node's `cycle`, and fills in `needs`, which has an empty list for each id.
Components graph_find_cycles(Arena *arena, const Graph *graph, IntList *needs);
// Fills in the groups.
void graph_order(Interpreter *in, Graph *graph);
