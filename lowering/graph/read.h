// The way into a graph: partition.c finds the ops that can form one, and read.c turns them into nodes.
#pragma once

#include "lowering/graph/nodes.h"

// Ops of one block that can all be delayed to the last of them, since no op in between needs their elements.
typedef struct {
  OpList ops;
  Map members; // The same ops, as a set.
} TensorSubgraph;

typedef VEC(TensorSubgraph *) TensorSubgraphList;

// The subgraphs of `func` that gain from becoming a graph.
TensorSubgraphList find_subgraphs(Context *context, Arena *arena, Op *func);
// Whether an array of a graph can have the shape and the elements of `type`.
bool is_plain_tensor(const Type *type);
// Whether `number` is small enough for a step or an offset.
static inline bool fits_subscript(int64_t number) { return number >= -INT32_MAX && number <= INT32_MAX; }
// Whether `op` makes or views a tensor at no cost, so that any graph may look through it without owning it.
bool op_is_transparent(const Op *op);
// Whether `op` is a `tensor.dim` of a constant, valid dimension; if so, sets `*dim`.
bool op_asks_size(const Op *op, int *dim);

// Fills in a graph that has its context, arena and machine. The ops are replaced by their checks and `graph->call`.
void graph_read(Graph *graph, const TensorSubgraph *subgraph);
// Builds the placeholder call of a refreshed graph, and replaces `results` by the call's. `answers` maps each value
// that was erased during reading to its replacement.
void graph_build_call(Graph *graph, Builder b, const Map *answers, ValueList results);
