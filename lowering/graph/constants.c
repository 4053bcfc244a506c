// Finds what depends on constants alone, and so can run once, at load. A node that would make much of little, as a
// broadcast or a mask does, stays behind: its result would take more memory than it saves time.
#include "lowering/graph/steps.h"

enum {
  MAX_GROWTH = 2,
  FEW_ELEMENTS = 1 << 14, // These may come from nothing.
};

static bool access_is_static(GraphAccess access) {
  for (int dim = 0; dim < access.rank; dim++)
    if (access.dims[dim].size->count || access.dims[dim].shift) return false;
  return true;
}

static bool is_constant(const Graph *graph, const GraphNode *node) {
  for (int loop = 0; loop < node->loop_count; loop++)
    if (node->extents[loop]->count) return false;
  VEC_EACH (operand, node->operands)
    if (!access_is_static(operand->access) || (operand->role == ROLE_OUTPUT && operand->array->result)) return false;
  double sources = 0;
  FOR_EACH_READ (operand, node) {
    if (operand->scalar ? !value_is(operand->scalar, OP_CONSTANT) : operand->array && !operand->array->is_constant)
      return false;
    sources += operand->array ? access_elements(operand->access) : 0;
  }
  return node_points(node, node_parallel_loops(node)) <= MAX_GROWTH * sources + FEW_ELEMENTS &&
         (graph->always_runs || !node_may_fault(node));
}

// An array has one time of writing, so its writers run at load together, when the last is found able to.
static void settle_writers(Array *array, const GraphNode *node, const Map *able) {
  if (VEC_LAST(array->writers) != node) return;
  VEC_EACH (writer, array->writers)
    if (!map_get(able, *writer)) return;
  VEC_EACH (writer, array->writers) (*writer)->runs_at_load = true;
  array->is_constant = true;
}

static bool shares_an_output(const GraphNode *node) {
  for (int i = 0; node->output_count > 1 && i < node->output_count; i++)
    if (node->operands.items[i].array->writers.count > 1) return true;
  return false;
}

void find_constants(Graph *graph) {
  if (graph->constant_elements < LEAST_LOADED_ELEMENTS) return;
  Map able = {.arena = graph->arena};
  VEC_EACH (entry, graph->nodes) {
    GraphNode *node = *entry;
    if (!shares_an_output(node) && is_constant(graph, node)) map_put(&able, node, node);
    for (int i = 0; i < node->output_count; i++) settle_writers(node->operands.items[i].array, node, &able);
  }
}
