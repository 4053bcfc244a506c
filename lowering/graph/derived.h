// Sizes that a step works out from others, such as half of an image's height.
#pragma once

#include "lowering/graph/graph.h"

// `kind` is an op on two indices, whose result is not negative. Unless that is known, it gets a symbol.
const Extent *derive_extent(Graph *graph, OpKind kind, const Extent *left, const Extent *right);
static inline const Extent *derive_with(Graph *graph, OpKind kind, const Extent *left, int64_t right) {
  return derive_extent(graph, kind, left, extent_of(graph->context, right));
}
