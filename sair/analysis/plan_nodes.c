// Normalises a program without changing it. Every node is made first and wired afterwards, since any operand may be
// defined later in the text.
#include "sair/analysis/stages.h"

// What stands for the results of one op.
typedef struct {
  Result **instances; // By instance, then by result.
  NodeList *copies;   // By result.
} Sources;

typedef struct {
  Plan *plan;
  Map sources; // By op.
} Normalizer;

static Node *add_node(Plan *plan, OpKind kind, Op *op, const Shape *shape, int input_count, int result_count) {
  Node *node = ARENA_NEW(plan->arena, Node, 1);
  *node = (Node){.kind = kind,
                 .op = op,
                 .id = plan->nodes.count,
                 .shape = shape,
                 .rank = (int)shape->rank,
                 .parallel_rank = (int)shape->rank,
                 .input_count = input_count,
                 .results = ARENA_NEW(plan->arena, Result, result_count),
                 .result_count = result_count};
  int room = node->rank + input_count;
  for (int dim = 0; dim < node->rank; dim++) room += shape->dims[dim].range->kind == TYPE_DYN_RANGE ? 2 : 0;
  node->reads = node->dims = ARENA_NEW(plan->arena, Read, room);
  node->inputs = node->dims + node->rank;
  node->bounds = node->inputs + input_count;
  for (int i = 0; i < result_count; i++)
    node->results[i] = (Result){.node = node, .index = i, .id = plan->result_count++, .value = op_result(op, i)};
  VEC_PUSH(plan->arena, &plan->nodes, node);
  return node;
}

// The `fby` or the projection that a result of a `map_reduce` stands for.
static Node *add_reduction_part(Plan *plan, OpKind kind, const Node *map, int result) {
  Node *node = add_node(plan, kind, map->op, map->shape, kind == OP_FBY ? 2 : 1, 1);
  node->parallel_rank = domain_parallel_rank(map->op);
  node->instance = map->instance;
  node->decisions.operands = map->decisions.operands;
  node->results[0].value = op_result(map->op, result);
  const Mapping *identity = mapping_identity(plan->context, map->rank, map->rank);
  *node_value(node) = (Read){node, &map->results[result], identity, -1, false};
  return node;
}

// Sets `results` to what the instance gives its users.
static void add_instance(Plan *plan, Op *op, int instance, Result **results) {
  bool reduces = op->kind == OP_MAP_REDUCE;
  Node *node = add_node(plan, reduces ? OP_MAP : op->kind, op, domain_shape(plan->context, op), input_count(op),
                        op->result_count);
  node->instance = instance;
  node->decisions = op_decisions(plan->arena, op, instance);
  if (!reduces) node->parallel_rank = domain_parallel_rank(op);
  if (op->kind == OP_EXIT) plan->exit = node;
  for (int i = 0; i < op->result_count; i++) {
    results[i] = &node->results[i];
    if (!reduces) continue;
    Node *fby = add_reduction_part(plan, OP_FBY, node, i);
    node->inputs[i] = (Read){node, fby->results, node_value(fby)->mapping, -1, false};
    results[i] = add_reduction_part(plan, OP_PROJ_LAST, node, i)->results;
  }
}

static void add_copies(Plan *plan, Value *value, const Attr *list, NodeList *copies) {
  for (int i = 0; i < list->count; i++) {
    Node *node = add_node(plan, OP_COPY, value->op, value->type->shape, 1, 1);
    node->is_copy = true;
    node->instance = i;
    node->decisions = decisions_read(plan->arena, list->items[i]);
    node->results[0].value = value;
    VEC_PUSH(plan->arena, copies, node);
  }
}

static void add_op(Normalizer *normalizer, Op *op) {
  Plan *plan = normalizer->plan;
  size_t results = (size_t)op->result_count;
  Sources *sources = ARENA_NEW(plan->arena, Sources, 1);
  sources->instances = ARENA_NEW(plan->arena, Result *, instance_count(op) * results);
  sources->copies = ARENA_NEW(plan->arena, NodeList, results);
  map_put(&normalizer->sources, op, sources);
  for (int i = 0; i < instance_count(op); i++) add_instance(plan, op, i, sources->instances + i * results);
  const Attr *copies = op_attr(op, "copies");
  for (int i = 0; copies && i < op->result_count; i++)
    add_copies(plan, op_result(op, i), copies->items[i], &sources->copies[i]);
}

static Result *find_source(const Normalizer *normalizer, const Value *value, const Attr *source) {
  const Sources *sources = map_get(&normalizer->sources, value->op);
  if (source && source->kind == ATTR_COPY) return sources->copies[value->index].items[source->integer]->results;
  int64_t instance = source && source->kind == ATTR_INSTANCE && instance_count(value->op) > 1 ? source->integer : 0;
  return sources->instances[instance * value->op->result_count + value->index];
}

static Read read_operand(const Normalizer *normalizer, Node *node, int operand, const Mapping *mapping) {
  const Attr *source = node->decisions.operands ? node->decisions.operands->items[operand] : NULL;
  Result *result = find_source(normalizer, op_operand(node->op, operand), source);
  return (Read){node, result, mapping_resize(normalizer->plan->context, mapping, node->rank), operand, false};
}

static void wire_operands(const Normalizer *normalizer, Node *node) {
  for (int dim = 0; dim < node->rank; dim++)
    node->dims[dim] = read_operand(normalizer, node, dim, node->shape->dims[dim].dependency);
  if (node->is_copy) {
    Result *source = find_source(normalizer, node->results[0].value, node->decisions.copy_of);
    const Mapping *identity = mapping_identity(normalizer->plan->context, node->rank, node->rank);
    node->inputs[0] = (Read){node, source, identity, -1, false};
    return;
  }
  int first = node->kind == OP_FBY ? node->results[0].value->index : 0; // The inits of a `map_reduce` come first.
  for (int i = 0; i < node->input_count; i++)
    if (!node->inputs[i].user)
      node->inputs[i] = read_operand(normalizer, node, node->rank + first + i, op_input(node->op, first + i).mapping);
}

static void wire_bounds(const Plan *plan, Node *node) {
  for (int dim = 0; dim < node->rank; dim++) {
    const Node *range = node_range(node, dim);
    for (const Read *bound = range->inputs; bound < range->bounds; bound++) {
      const Mapping *mapping = mapping_compose(plan->context, node->dims[dim].mapping, bound->mapping);
      node->bounds[node->bound_count++] = (Read){node, bound->result, mapping, -1, false};
    }
  }
  node->read_count = node->rank + node->input_count + node->bound_count;
  for (Read *read = node->reads; read < node->reads + node->read_count; read++)
    VEC_PUSH(plan->arena, &read->result->reads, read);
  if (node->kind == OP_FBY) VEC_PUSH(plan->arena, &node_value(node)->result->carriers, node_value(node));
}

Plan *plan_nodes(Context *context, Arena *arena, Op *program) {
  Plan *plan = ARENA_NEW(arena, Plan, 1);
  *plan = (Plan){.context = context, .arena = arena, .program = program};
  Normalizer normalizer = {plan, {.arena = arena}};
  FOR_EACH_OP (op, op_body(program)) add_op(&normalizer, op);
  VEC_EACH (node, plan->nodes) wire_operands(&normalizer, *node);
  VEC_EACH (node, plan->nodes) wire_bounds(plan, *node);
  return plan;
}
