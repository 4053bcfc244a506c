// What the tensors and the sizes of a stretch are in its graph, while that is being read.
#pragma once

#include "lowering/graph/stretches.h"

typedef struct {
  Array *array;
  int rank;
  const Extent *sizes[MAX_RANK]; // Their symbols are defined wherever the tensor is.
  bool is_alone;                 // No other tensor has its array.
} GraphTensor;

typedef struct {
  Graph *graph;
  Builder b; // For checks. It stands before the op that is being read.
  Map tensors, extents, constants;
  ValueList seen; // The values that have a tensor, each after those that it comes from.
  Map unchecked;  // The symbols that may be negative.
  Map answers;    // What has replaced each `tensor.dim`.
} Reader;

// Reads what `value` comes from, if that is transparent. Otherwise it is an input.
const GraphTensor *read_tensor(Reader *r, Value *value);
GraphTensor *define_tensor(Reader *r, Value *value, GraphTensor tensor);
// A tensor of the same sizes, with a new array.
GraphTensor tensor_like(Reader *r, const GraphTensor *model, const Value *value);
// A reshape, a cast or a slice.
void read_view(Reader *r, Op *op);
void read_insertion(Reader *r, Op *op);

// Moves `source` to `target`, over the dimensions of `shape`.
void add_move(Reader *r, const Op *op, const GraphTensor *shape, Operand target, Operand source);
Operand all_elements(Reader *r, const GraphTensor *tensor);
// Its element at these subscripts, which get its sizes.
Operand tensor_element(Reader *r, const GraphTensor *tensor, Subscript *dims);

// Makes accesses of the node's `tensor.extract`s that need be none. All the graph's checks must have been read.
void read_plain_lookups(Reader *r, GraphNode *node);

const Extent *read_extent(Reader *r, Value *value);
Value *build_read_extent(Builder *b, const Graph *graph, const Extent *extent);
bool extents_are_equal(Reader *r, const Extent *a, const Extent *b);
