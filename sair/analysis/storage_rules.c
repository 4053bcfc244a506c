// `size-before-write` to `storage-fits`: whether each buffer can exist when it is written, and has room for all that is
// live in it.
#include "sair/analysis/layouts.h"
#include "sair/analysis/stages.h"
#include "sair/ir/ir.h"

// The compute node before which the buffer is allocated.
static const Node *allocation_point(const Buffer *buffer, const Node *writer) {
  int depth = buffer->scope->depth + 1;
  return depth < writer->loop_count ? writer->loops[depth]->first : writer;
}

bool extent_is_known(const Plan *plan, const Buffer *buffer, int dim) {
  const Node *range = buffer->extents[dim].range, *writer = buffer->writes.items[0]->node;
  for (int i = 0; range && i < range->input_count; i++)
    if (common_loop_count(read_producer(&range->inputs[i]), writer) > buffer->scope->depth + 1) return false;
  if (!range || range->sequence < 0) return true;
  bool is_placed = plan->sequence.items[range->sequence]->has_loops;
  return range->sequence < (is_placed ? allocation_point(buffer, writer) : writer)->sequence;
}

// `size-before-write`
static bool check_sizes_are_known(const Plan *plan, const Buffer *buffer, const Node *writer) {
  for (int dim = 0; dim < buffer->rank; dim++) {
    if (extent_is_known(plan, buffer, dim)) continue;
    NODE_ERROR(plan, writer, "the size of \"%s\" is not known before the loops that first write it", buffer->name);
    return NODE_NOTE(plan, buffer->extents[dim].range, "dimension %d runs over this range", dim);
  }
  return true;
}

// `memref-before-write`
static bool check_memref_exists(const Plan *plan, const Buffer *buffer, const Node *writer) {
  const Node *producer = read_producer(&buffer->external->inputs[0]);
  if (producer->sequence < writer->sequence) return true;
  NODE_ERROR(plan, writer, "%s writes \"%s\" before its memref exists", node_name(plan, writer), buffer->name);
  return NODE_NOTE(plan, producer, "the memref is made here");
}

static const char *lack_spelling(const Plan *plan, const Result *result, const Expr *missing) {
  const char *along = expr_spelling(plan->context, missing);
  if (!result->buffer) return arena_printf(plan->arena, "a register holds only one element along its %s", along);
  return arena_printf(plan->arena, "\"%s\" holds only one element along its %s", result->buffer->name, along);
}

// `storage-fits`
static bool check_read_is_held(const Plan *plan, const Read *read) {
  const Result *result = read->result;
  if (!result->layout || !result->node->has_loops) return true;
  const Expr *missing = layout_misses(plan, result->layout, live_part_of_read(plan, read));
  if (!missing) return true;
  NODE_ERROR(plan, read->user, "%s needs elements of %s that are gone by then: %s", node_name(plan, read->user),
             result_name(plan, result), lack_spelling(plan, result, missing));
  return result->node->op != read->user->op &&
         NODE_NOTE(plan, result->node, "index its layout by that loop, or share the loop with the reader");
}

// `storage-fits`, between the iterations of a sequential or projected dimension.
static bool check_carried_is_held(const Plan *plan, const Node *node) {
  const Result *result = node->results;
  if (!result->layout || node->kind == OP_PROJ_ANY || node->outer_count == node->loop_count) return true;
  const Expr *missing = layout_misses(plan, result->layout, live_part_carried(plan, node));
  return !missing ||
         NODE_ERROR(plan, node, "%s must keep several elements across loop \"%s\", but %s", node_name(plan, node),
                    node->loops[node->outer_count]->name, lack_spelling(plan, result, missing));
}

bool check_storage(const Plan *plan) {
  VEC_EACH (entry, plan->buffers) {
    const Buffer *buffer = *entry;
    if (!buffer->writes.count) continue;
    const Node *writer = buffer->writes.items[0]->node;
    if (!(buffer->external ? check_memref_exists : check_sizes_are_known)(plan, buffer, writer)) return false;
  }
  if (!rule_applies(plan->context, RULE_STORAGE_FITS)) return true;
  VEC_EACH (node, plan->nodes) {
    if (!(*node)->has_loops) continue;
    if (node_is_carried(*node) && !check_carried_is_held(plan, *node)) return false;
    FOR_EACH_VALUE_READ (read, *node)
      if (read_needs_value(read) && !check_read_is_held(plan, read)) return false;
  }
  return true;
}
