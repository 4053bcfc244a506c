// The algebra of layouts. A result's layout is over its node's dimensions, then over its loops: the loop at depth N is
// dimension `rank + N`, and occurs only if it runs over `none`, since no real dimension could stand for it.
#pragma once

#include "sair/analysis/plan.h"

// Converts from and to the named mapping of a `storage` entry.
const Mapping *layout_read(const Plan *plan, const Node *node, const Attr *named);
const Attr *layout_attr(const Plan *plan, const Node *node, const Mapping *layout);
// The same over the node's loops.
const Mapping *layout_over_loops(const Plan *plan, const Node *node, const Mapping *layout);
// The dimensions of the memref of a `from_memref` or a `to_memref`, as a layout of that node.
const Mapping *layout_of_memref(const Plan *plan, const Node *node);

// Carry a layout across a read. What the other side lacks becomes `none`.
const Mapping *layout_for_user(const Plan *plan, const Read *read, const Mapping *layout);
const Mapping *layout_for_producer(const Plan *plan, const Read *read, const Mapping *layout);

// What varies within one iteration of the node's first `depth` loops, leaving out the dimensions `ignored`.
const Mapping *live_part(const Plan *plan, const Node *node, int depth, uint64_t ignored);
// What the storage of the result must hold at once for this read.
const Mapping *live_part_of_read(const Plan *plan, const Read *read);
// What the storage of an `fby` or a projection must hold at once, from one iteration to the next.
const Mapping *live_part_carried(const Plan *plan, const Node *node);
// An entry of `part` along which `layout` puts several elements in one place, or null.
const Expr *layout_misses(const Plan *plan, const Mapping *layout, const Mapping *part);

// How many loops are around the place where the node's result is complete.
static inline int node_home(const Node *node) {
  return node_is_projection(node) ? node->outer_count : node->loop_count;
}
// The iteration of the loop at `depth` that an access belongs to, in terms of its indices. Null if they do not tell.
// Two accesses with the same key touch different elements in different iterations.
const Expr *iteration_key(const Plan *plan, const Mapping *index, int depth);
