// Turns a lookup that only allows for a broadcast into an access, so that its producer can be fused. An exporter that
// cannot tell whether a size is 1 writes such lookups; the graph's checks often show that the size is the loop's
// extent.
//   tensor.extract %x[%i, min(%j, %n - 1)]   over j in 0..n      →      x[i, j]
#include "lowering/graph/tensors.h"

typedef struct {
  Reader *reader;
  GraphNode *node;
} Lookup;

// The scalar from outside that a value of the body stands for, or else that value.
static Value *outer_value(const Lookup *l, Value *value) {
  const Operand *operand = value->block == op_body(l->node->body) ? &l->node->operands.items[value->index] : NULL;
  return operand && operand->scalar && value->index >= node_first_input(l->node) ? operand->scalar : value;
}

static bool is_number(const Lookup *l, Value *value, Scalar number) {
  return value_equals(outer_value(l, value), number);
}

static bool is_size(const Lookup *l, Value *value, const Extent *size) {
  value = outer_value(l, value);
  return !op_defines_inside(l->node->body, value) && extents_are_equal(l->reader, read_extent(l->reader, value), size);
}

static bool is_last_index(const Lookup *l, Value *value, const Extent *size) {
  const Op *op = outer_value(l, value)->op;
  return op && (op->kind == OP_ADDI || op->kind == OP_SUBI) && is_number(l, op_rhs(op), op->kind == OP_ADDI ? -1 : 1) &&
         is_size(l, op_lhs(op), size);
}

static bool tests_for_one(const Lookup *l, Value *value, const Extent *size) {
  const Op *op = outer_value(l, value)->op;
  return op && op->kind == OP_CMPI && compare_predicate(op) == CMPI_EQ && is_number(l, op_rhs(op), 1) &&
         is_size(l, op_lhs(op), size);
}

// The loop that `index` equals, if the loop runs over all of `size`; or -1.
static int whole_loop(const Lookup *l, Value *index, const Extent *size) {
  const Op *op = index->op;
  if (op && op->kind == OP_SELECT && is_number(l, select_true(op), 0) && tests_for_one(l, select_condition(op), size))
    index = select_false(op);
  for (int side = 0; op && (op->kind == OP_MINSI || op->kind == OP_MINUI) && side < 2; side++)
    if (is_last_index(l, op_operand(op, side), size)) index = op_operand(op, !side);
  const Operand *operand = index->block == op_body(l->node->body) ? &l->node->operands.items[index->index] : NULL;
  int loop = operand && operand->role == ROLE_POSITION ? subscript_loop(l->node, operand->access.dims) : -1;
  return loop >= 0 && extents_are_equal(l->reader, l->node->extents[loop], size) ? loop : -1;
}

static bool make_access(const Lookup *l, Op *extract) {
  Graph *graph = l->reader->graph;
  Operand whole = l->node->operands.items[access_memref(extract)->index];
  Subscript dims[MAX_RANK];
  for (int dim = 0; dim < whole.access.rank; dim++) {
    dims[dim] = whole.access.dims[dim];
    if (extent_is(dims[dim].size, 1) && is_number(l, access_index(extract, dim), 0)) continue;
    int loop = whole_loop(l, access_index(extract, dim), dims[dim].size);
    if (loop < 0) return false;
    dims[dim].steps[loop] = 1;
  }
  Operand element = {ROLE_ELEMENT, whole.array, .access = access_make(graph, dims, whole.access.rank)};
  op_replace(extract, (Value *[]){node_add_operand(graph, l->node, element, extract->results->type)});
  return true;
}

void read_plain_lookups(Reader *r, GraphNode *node) {
  bool has_changed = false;
  FOR_EACH_OP (op, op_body(node->body))
    has_changed |= op->kind == OP_TENSOR_EXTRACT && make_access(&(Lookup){r, node}, op);
  FOR_EACH_OP_REVERSED (op, op_body(node->body))
    if (has_changed && op_has(op, PURE) && !op_effects(op) && !op_is_used(op)) op_erase(op);
}
