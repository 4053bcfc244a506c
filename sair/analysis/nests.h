// The algebra of loop nests. A nest is a mapping from a domain to loops, outermost first, and may be partial.
#pragma once

#include "sair/analysis/plan.h"

const Mapping *nest_of_loops(Context *context, int rank, const LoopDecision *loops, int count);
const Mapping *nest_prefix(Context *context, const Mapping *nest, int count);
const Mapping *nest_append(Context *context, const Mapping *outer, const Mapping *inner);
// Why the loops cannot run in this order over `shape`, or null.
const char *nest_problem(Context *context, const Shape *shape, const Mapping *nest);
// The loops that `nest` lacks to visit every point, in the order of the dimensions. Null if they cannot be spelled.
//   (stripe(d1, [4])) over two dimensions lacks (d0, stripe(d1, [4, 1]))
const Mapping *nest_remainder(Context *context, const Mapping *nest);
// Whether the loops over `dims` visit them in the order of the domain.
bool nest_keeps_order(const Mapping *nest, uint64_t dims);

// What `span_of` needs to state a range from inside some loops.
typedef struct {
  Context *context;
  const Span *sources;   // The range of each dimension that an expression may mention, over those dimensions.
  const Mapping *rename; // From the loops to those dimensions.
  const Span *outer;     // The ranges of the loops that are open.
  int depth;             // The number of open loops.
} SpanFrame;

// The span of each dimension of a node. A placeholder's is not settled.
Span *domain_spans(const Plan *plan, const PlanNode *node);
// The ranges of `loop` and of those around it, outermost first, with room for `extra` more.
Span *loop_spans(const Plan *plan, const PlanLoop *loop, int extra);
// Sets `*span` to the range of `expr`. Returns why it has none here, or null.
const char *span_of(const SpanFrame *frame, const Expr *expr, Span *span);
bool spans_equal(const Span *a, const Span *b);
// For messages: '%i', '%i' in steps of 8, or one tile.
const char *span_spelling(const Plan *plan, const Span *span);
