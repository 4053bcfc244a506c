#include "sair/analysis/overruns.h"

#include "sair/analysis/layouts.h"
#include "sair/analysis/nests.h"

bool read_may_overrun(const Read *read, int dim) {
  const Node *range = node_range(read_producer(read), dim);
  const Expr *entry = read->mapping->exprs[dim];
  if (range->kind == OP_PLACEHOLDER) return false;
  if (entry->kind != EXPR_DIM) return true;
  return range->kind != OP_STATIC_RANGE && node_range(read->user, entry->dim)->op != range->op;
}

static bool determines_point(Context *context, const Mapping *mapping) {
  const Mapping *inverse = mapping_invert(context, mapping);
  return inverse && !mapping_contains(inverse, EXPR_NONE);
}

bool bound_is_readable(const Plan *plan, const Node *reader, const Result *bound) {
  Context *context = plan->context;
  const Node *producer = bound->node;
  const Buffer *buffer = bound->buffer;
  if (buffer && buffer->writes.count > node_computes(producer)) return false; // Another op may have overwritten it.
  int shared = common_loop_count(reader, producer);
  if (shared >= node_home(producer)) return true;
  if (!buffer || !node_is_in(reader, buffer->scope)) return false;
  const Mapping *layout = mapping_resize(context, bound->layout, producer->rank);
  return determines_point(context, layout) ||
         determines_point(context, nest_append(context, nest_prefix(context, producer->iters, shared), layout));
}
