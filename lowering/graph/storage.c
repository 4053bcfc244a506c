// Finds how long each array lives, and lets an output take the memory of an operand that dies as it is written.
//   Y[i, j] = Σ_k … + X[i, j],   and nothing reads X later      →      X[i, j] += Σ_k …
#include "lowering/graph/steps.h"

// The group must read it nowhere else, or its program would have to keep the old elements aside.
static bool may_overwrite(const GraphNode *node, const Operand *output, const Operand *operand) {
  const Array *array = operand->array;
  if (operand->role != ROLE_ELEMENT || array->last_toucher != node || array->is_local || array->is_constant ||
      array->home->result || array->element != output->array->element ||
      !accesses_equal(operand->access, output->access))
    return false;
  if (node->reduced && operand != output + node->output_count) return false;
  VEC_EACH (member, node->group->nodes)
    VEC_EACH (other, (*member)->operands)
      if (other->array == array && other != operand) return false;
  return true;
}

static void update_in_place(const GraphNode *node) {
  const Operand *output = node_output(node);
  Array *array = output->array;
  if (node->output_count > 1 || array->is_local || array->is_constant || !array_producer(array, NULL)) return;
  FOR_EACH_READ (operand, node) {
    if (!may_overwrite(node, output, operand)) continue;
    array->home = operand->array->home;
    array->home->result = array->result;
    return;
  }
}

#define FOR_EACH_GROUPED_NODE(node, graph) \
  VEC_EACH (node##_group, (graph)->groups) \
    VEC_EACH (node, (*node##_group)->nodes)

void plan_storage(Graph *graph) {
  VEC_EACH (array, graph->arrays) (*array)->home = *array;
  FOR_EACH_GROUPED_NODE (node, graph)
    VEC_EACH (operand, (*node)->operands) {
      Array *array = operand->array;
      if (!array || array->input || array->constant) continue;
      const GraphNode *before = array->last_toucher;
      array->is_local = before ? array->is_local && before->group == (*node)->group : !array->result;
      array->last_toucher = *node;
    }
  FOR_EACH_GROUPED_NODE (node, graph) update_in_place(*node);
  FOR_EACH_GROUPED_NODE (node, graph)
    VEC_EACH (operand, (*node)->operands)
      if (operand->array && operand->array->last_toucher) operand->array->home->last_toucher = *node;
}
