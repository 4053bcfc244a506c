// Carries layouts between nodes, and finds what a buffer must hold. A reader finds its index by going back through its
// operand's mapping to the writer's layout:
//   %t, in loops (tile = stripe(d0, [8]), fill = stripe(d0, [8, 1])), has the layout [fill], or (stripe(d0, [8, 1]))
//   a reader of %t(d1) is at (stripe(d1, [8, 1])), whatever its own loops are called
#include "sair/analysis/layouts.h"

#include "sair/analysis/nests.h"

static int layout_rank(const PlanNode *node) { return node->rank + node->loop_count; }

static const Expr *loop_in_layout(const Plan *plan, const PlanNode *node, int depth) {
  return loop_repeats(node, depth) ? expr_dim(plan->context, node->rank + depth) : node->iters->exprs[depth];
}

const Mapping *layout_read(const Plan *plan, const PlanNode *node, const Attr *named) {
  int count = named->mapping->domain_rank;
  const Expr **loops = ARENA_NEW(plan->arena, const Expr *, count);
  for (int i = 0; i < count; i++)
    for (int depth = 0; depth < node->loop_count; depth++)
      if (node->loops[depth]->name == named->names[i]) loops[i] = loop_in_layout(plan, node, depth);
  return mapping_compose(plan->context, mapping_make(plan->context, layout_rank(node), loops, count), named->mapping);
}

const Mapping *layout_over_loops(const Plan *plan, const PlanNode *node, const Mapping *layout) {
  const Mapping *loops = mapping_identity(plan->context, node->loop_count, node->loop_count);
  return mapping_compose(plan->context, nest_append(plan->context, node->point, loops), layout);
}

const Attr *layout_attr(const Plan *plan, const PlanNode *node, const Mapping *layout) {
  const Mapping *index = layout_over_loops(plan, node, layout);
  uint64_t used = mapping_dims(index);
  const char **names = ARENA_NEW(plan->arena, const char *, node->loop_count);
  int *renumbered = ARENA_NEW(plan->arena, int, node->loop_count), count = 0;
  for (int depth = 0; depth < node->loop_count; depth++) {
    if (!(used >> depth & 1)) continue;
    names[count] = node->loops[depth]->name;
    renumbered[depth] = count++;
  }
  const Mapping *from_names = mapping_of_dims(plan->context, count, renumbered, node->loop_count);
  return attr_named_mapping(plan->context, names, mapping_compose(plan->context, from_names, index));
}

const Mapping *layout_of_memref(const Plan *plan, const PlanNode *node) {
  const Mapping *all = mapping_identity(plan->context, node->rank, node->rank);
  return mapping_make(plan->context, layout_rank(node), all->exprs + node->parallel_rank,
                      node->rank - node->parallel_rank);
}

// From the dimensions of the user's layouts to those of the producer's, through the first `common` loops.
static const Mapping *translation(const Plan *plan, const PlanRead *read, int common) {
  const PlanNode *producer = read_producer(read);
  const Expr **exprs = ARENA_NEW(plan->arena, const Expr *, layout_rank(producer));
  for (int i = 0; i < layout_rank(producer); i++) {
    int depth = i - producer->rank;
    if (i < read->mapping->count)
      exprs[i] = read->mapping->exprs[i];
    else if (depth >= 0 && depth < common && loop_repeats(producer, depth))
      exprs[i] = loop_in_layout(plan, read->user, depth);
    else
      exprs[i] = expr_none(plan->context);
  }
  return mapping_make(plan->context, layout_rank(read->user), exprs, layout_rank(producer));
}

const Mapping *layout_for_user(const Plan *plan, const PlanRead *read, const Mapping *layout) {
  int common = common_loop_count(read->user, read_producer(read));
  return mapping_compose(plan->context, translation(plan, read, common), layout);
}

const Mapping *layout_for_producer(const Plan *plan, const PlanRead *read, const Mapping *layout) {
  int common = common_loop_count(read->user, read_producer(read));
  const Mapping *inverse = mapping_invert(plan->context, translation(plan, read, common));
  if (!inverse) inverse = mapping_invert(plan->context, translation(plan, read, 0));
  return mapping_compose(plan->context, inverse, layout);
}

const Mapping *live_part(const Plan *plan, const PlanNode *node, int depth, uint64_t ignored) {
  const Mapping *rest = nest_remainder(plan->context, nest_prefix(plan->context, node->iters, depth));
  if (!rest && !mapping_contains(node->point, EXPR_NONE))
    rest = mapping_make(plan->context, node->rank, node->iters->exprs + depth, node->loop_count - depth);
  if (!rest) rest = mapping_identity(plan->context, node->rank, node->rank);
  const Expr **live = ARENA_NEW(plan->arena, const Expr *, rest->count);
  int count = 0;
  for (int i = 0; i < rest->count; i++)
    if (expr_dims(rest->exprs[i]) & ~ignored) live[count++] = rest->exprs[i];
  return mapping_make(plan->context, node->rank, live, count);
}

const Mapping *live_part_of_read(const Plan *plan, const PlanRead *read) {
  const PlanNode *producer = read_producer(read);
  uint64_t ignored = node_is_projection(producer) ? second_dims(producer) : 0;
  if (producer->kind == OP_FROM_MEMREF) ignored = first_dims(producer->parallel_rank);
  return live_part(plan, producer, common_loop_count(read->user, producer), ignored);
}

const Mapping *live_part_carried(const Plan *plan, const PlanNode *node) {
  return live_part(plan, node, node->outer_count, second_dims(node));
}

const Expr *layout_misses(const Plan *plan, const Mapping *layout, const Mapping *part) {
  const Mapping *inverse = part->count ? mapping_invert(plan->context, layout) : NULL;
  for (int i = 0; i < part->count; i++)
    if (!inverse || expr_contains(expr_through(plan->context, inverse, part->exprs[i]), EXPR_NONE))
      return part->exprs[i];
  return NULL;
}

const Expr *iteration_key(const Plan *plan, const Mapping *index, int depth) {
  const Mapping *inverse = mapping_invert(plan->context, index);
  if (!inverse || expr_contains(inverse->exprs[depth], EXPR_NONE)) return NULL;
  return expr_simplify(plan->context, inverse->exprs[depth]);
}

static StorageAccess access_at(const Plan *plan, PlanResult *result, const PlanNode *node, const Mapping *layout) {
  return (StorageAccess){result, result->buffer, layout_over_loops(plan, node, layout)};
}

StorageAccess read_access(const Plan *plan, const PlanRead *read) {
  return access_at(plan, read->result, read->user, layout_for_user(plan, read, read->result->layout));
}

StorageAccess write_access(const Plan *plan, PlanResult *result) {
  return access_at(plan, result, result->node, result->layout);
}

StorageAccess bound_access(const Plan *plan, const Span *span, int input) {
  const PlanRead *read = &span->range->inputs[input];
  const Mapping *element = mapping_compose(plan->context, span->point, read->mapping);
  return (StorageAccess){read->result, read->result->buffer,
                         mapping_compose(plan->context, element, read->result->layout)};
}

// Reads past the end

bool read_may_overrun(const PlanRead *read, int dim) {
  const PlanNode *range = node_range(read_producer(read), dim);
  const Expr *entry = read->mapping->exprs[dim];
  if (range->kind == OP_PLACEHOLDER) return false;
  if (entry->kind != EXPR_DIM) return true;
  return range->kind != OP_STATIC_RANGE && node_range(read->user, entry->dim)->op != range->op;
}

static bool determines_point(Context *context, const Mapping *mapping) {
  const Mapping *inverse = mapping_invert(context, mapping);
  return inverse && !mapping_contains(inverse, EXPR_NONE);
}

bool bound_is_readable(const Plan *plan, const PlanNode *reader, const PlanResult *bound) {
  Context *context = plan->context;
  const PlanNode *producer = bound->node;
  const Buffer *buffer = bound->buffer;
  if (buffer && buffer->writes.count > node_computes(producer)) return false; // Another op may have overwritten it.
  int shared = common_loop_count(reader, producer);
  if (shared >= node_finished_depth(producer)) return true;
  if (!buffer || !node_is_in(reader, buffer->scope)) return false;
  const Mapping *layout = mapping_resize(context, bound->layout, producer->rank);
  return determines_point(context, layout) ||
         determines_point(context, nest_append(context, nest_prefix(context, producer->iters, shared), layout));
}
