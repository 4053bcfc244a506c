#include "lowering/graph/terms.h"

#include "lowering/graph/steps.h"

Operand *operand_of(const GraphNode *node, const Value *value) {
  return value->block == op_body(node->body) ? &node->operands.items[value->index] : NULL;
}

Array *array_of(const GraphNode *node, const Value *value) {
  const Operand *operand = operand_of(node, value);
  return operand && operand->role == ROLE_ELEMENT && value->index >= node_first_input(node) ? operand->array : NULL;
}

Value *term_of(const GraphNode *node, OpKind kind) {
  if (!node || !node->reduced || node->output_count != 1) return NULL;
  const Op *link = node_yielded(node, 0)->op;
  const Use *use = value_only_use(node_argument(node, 1));
  return link && link->kind == kind && use && use->owner == link ? op_operand(link, !use_index(use)) : NULL;
}

bool is_zero(const GraphNode *node, const Value *value) {
  const Operand *operand = operand_of(node, value);
  return value_equals(operand && operand->scalar ? operand->scalar : value, 0);
}

Value *summed_term(const GraphNode *node) {
  Value *term = term_of(node, OP_ADDF);
  return term && is_zero(node, node_argument(node, 1)) ? term : NULL;
}

void node_yield_instead(GraphNode *node, Value *value) {
  use_set(op_body(node->body)->last->operands, value);
  FOR_EACH_OP_REVERSED (op, op_body(node->body))
    if (op_has(op, PURE) && op->result_count && !op_is_used(op)) op_erase(op);
}

bool is_known_at_load(const Graph *graph, const Operand *input) {
  for (int dim = 0; dim < input->access.rank; dim++)
    if (input->access.dims[dim].size->count || input->access.dims[dim].shift) return false;
  return input->array->is_constant && graph->constant_elements >= LEAST_LOADED_ELEMENTS;
}
