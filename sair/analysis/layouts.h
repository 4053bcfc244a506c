// The algebra of layouts. A layout maps a point of a node to an index into its buffer. Its domain is the node's
// dimensions and then its loops: the loop at depth N is dimension `rank + N`. A loop occurs only if it runs over
// `none`, since no real dimension could stand for it then.
#pragma once

#include "sair/analysis/plan.h"

// These convert a layout from and to the named mapping of a `storage` entry.
const Mapping *layout_read(const Plan *plan, const PlanNode *node, const Attr *named);
const Attr *layout_attr(const Plan *plan, const PlanNode *node, const Mapping *layout);
// Restates a layout over the node's loops.
const Mapping *layout_over_loops(const Plan *plan, const PlanNode *node, const Mapping *layout);
// The dimensions of the memref of a `from_memref` or a `to_memref`, as a layout of that node.
const Mapping *layout_of_memref(const Plan *plan, const PlanNode *node);

// These carry a layout across a read, to its user or to its producer. A dimension that the other side lacks becomes
// `none`.
const Mapping *layout_for_user(const Plan *plan, const PlanRead *read, const Mapping *layout);
const Mapping *layout_for_producer(const Plan *plan, const PlanRead *read, const Mapping *layout);

// The live part of a value: the expressions that vary within one iteration of the node's first `depth` loops, leaving
// out the dimensions `ignored`.
const Mapping *live_part(const Plan *plan, const PlanNode *node, int depth, uint64_t ignored);
// What the storage of the result must hold at once for this read.
const Mapping *live_part_of_read(const Plan *plan, const PlanRead *read);
// What the storage of an `fby` or a projection must hold at once, from one iteration to the next.
const Mapping *live_part_carried(const Plan *plan, const PlanNode *node);
// An entry of `part` along which `layout` puts several elements in one place, or null.
const Expr *layout_misses(const Plan *plan, const Mapping *layout, const Mapping *part);

// How many loops are around the place where the node's result is complete.
static inline int node_finished_depth(const PlanNode *node) {
  return node_is_projection(node) ? node->outer_count : node->loop_count;
}
// Recovers from an access's indices the iteration of the loop at `depth` that it belongs to. Null if they do not tell.
// Two accesses with the same key reach different elements in different iterations.
const Expr *iteration_key(const Plan *plan, const Mapping *index, int depth);

// Where a node reads an operand, over the loops of that user.
StorageAccess read_access(const Plan *plan, const PlanRead *read);
// Where a node writes a result, over its own loops.
StorageAccess write_access(const Plan *plan, PlanResult *result);
// Where an input of `span->range` is read, over the loops outside the span.
StorageAccess bound_access(const Plan *plan, const Span *span, int input);

// A value is read by position, so a reader over another range may run past its end. That is checked at run time,
// against the bounds of the value's own range.

// Whether entry `dim` of the read's mapping may pass the end of that dimension of the value.
bool read_may_overrun(const PlanRead *read, int dim);
// Whether `reader` can read the bound of another node's range. No rule ensures that such a bound is still stored.
bool bound_is_readable(const Plan *plan, const PlanNode *reader, const PlanResult *bound);
