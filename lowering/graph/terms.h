// What the values in a node's body stand for, for the steps that rewrite its algebra.
#pragma once

#include "lowering/graph/graph.h"

// Null unless `value` is an argument of the body.
Operand *operand_of(const GraphNode *node, const Value *value);
// The array that `value` is an element of, or null.
Array *array_of(const GraphNode *node, const Value *value);
bool is_zero(const GraphNode *node, const Value *value);
// What a reduction with one output combines into its accumulator by `kind`, and does nothing else with; or null.
Value *term_of(const GraphNode *node, OpKind kind);
// The same for a sum of floats that starts from zero.
Value *summed_term(const GraphNode *node);
// Whether a node that reads only this element could run at load.
bool is_known_at_load(const Graph *graph, const Operand *input);

// For a node with one output. What only the old value needed goes.
void node_yield_instead(GraphNode *node, Value *value);
