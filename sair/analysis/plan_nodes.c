// The first steps of a plan: makes a node for each instance and copy, wires up their reads, and puts them in order.
//   %b = map %a {instances = [{sequence = 2}, {sequence = 0}]};   %c = map %x {sequence = 1}
//   gives the sequence:   instance 1 of %b,   %c,   instance 0 of %b
#include "sair/analysis/legality.h"

#include <stdlib.h>

// Nodes. All are made first and wired afterwards, since any operand may be defined later in the text.

// The instances and copies that a user of one op's results can choose from.
typedef struct {
  PlanResult **instances; // By instance, then by result.
  PlanNodeList *copies;   // By result.
} OpSources;

typedef struct {
  Plan *plan;
  Map sources; // By op.
} Normalizer;

static PlanNode *add_node(Plan *plan, OpKind kind, Op *op, const Shape *shape, int input_count, int result_count) {
  PlanNode *node = ARENA_NEW(plan->arena, PlanNode, 1);
  *node = (PlanNode){.kind = kind,
                     .op = op,
                     .id = plan->nodes.count,
                     .shape = shape,
                     .rank = (int)shape->rank,
                     .parallel_rank = (int)shape->rank,
                     .input_count = input_count,
                     .results = ARENA_NEW(plan->arena, PlanResult, result_count),
                     .result_count = result_count};
  int room = node->rank + input_count;
  for (int dim = 0; dim < node->rank; dim++) room += shape->dims[dim].range->kind == TYPE_DYN_RANGE ? 2 : 0;
  node->reads = node->dims = ARENA_NEW(plan->arena, PlanRead, room);
  node->inputs = node->dims + node->rank;
  node->bounds = node->inputs + input_count;
  for (int i = 0; i < result_count; i++)
    node->results[i] = (PlanResult){.node = node, .index = i, .id = plan->result_count++, .value = op_result(op, i)};
  VEC_PUSH(plan->arena, &plan->nodes, node);
  return node;
}

// The `fby` or the projection that a result of a `map_reduce` stands for.
static PlanNode *add_reduction_part(Plan *plan, OpKind kind, const PlanNode *map, int result) {
  PlanNode *node = add_node(plan, kind, map->op, map->shape, kind == OP_FBY ? 2 : 1, 1);
  node->parallel_rank = domain_parallel_rank(map->op);
  node->instance = map->instance;
  node->decisions.operands = map->decisions.operands;
  node->results[0].value = op_result(map->op, result);
  const Mapping *identity = mapping_identity(plan->context, map->rank, map->rank);
  *node_value(node) = (PlanRead){node, &map->results[result], identity, -1, false};
  return node;
}

// Sets `results` to what the instance gives its users.
static void add_instance(Plan *plan, Op *op, int instance, PlanResult **results) {
  bool reduces = op->kind == OP_MAP_REDUCE;
  PlanNode *node = add_node(plan, reduces ? OP_MAP : op->kind, op, domain_shape(plan->context, op), input_count(op),
                            op->result_count);
  node->instance = instance;
  node->decisions = op_decisions(plan->arena, op, instance);
  if (!reduces) node->parallel_rank = domain_parallel_rank(op);
  if (op->kind == OP_EXIT) plan->exit = node;
  for (int i = 0; i < op->result_count; i++) {
    results[i] = &node->results[i];
    if (!reduces) continue;
    PlanNode *fby = add_reduction_part(plan, OP_FBY, node, i);
    node->inputs[i] = (PlanRead){node, fby->results, node_value(fby)->mapping, -1, false};
    results[i] = add_reduction_part(plan, OP_PROJ_LAST, node, i)->results;
  }
}

static void add_copies(Plan *plan, Value *value, const Attr *list, PlanNodeList *copies) {
  for (int i = 0; i < list->count; i++) {
    PlanNode *node = add_node(plan, OP_COPY, value->op, value->type->shape, 1, 1);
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
  OpSources *sources = ARENA_NEW(plan->arena, OpSources, 1);
  sources->instances = ARENA_NEW(plan->arena, PlanResult *, instance_count(op) * results);
  sources->copies = ARENA_NEW(plan->arena, PlanNodeList, results);
  map_put(&normalizer->sources, op, sources);
  for (int i = 0; i < instance_count(op); i++) add_instance(plan, op, i, sources->instances + i * results);
  const Attr *copies = op_attr(op, "copies");
  for (int i = 0; copies && i < op->result_count; i++)
    add_copies(plan, op_result(op, i), copies->items[i], &sources->copies[i]);
}

static PlanResult *find_source(const Normalizer *normalizer, const Value *value, const Attr *source) {
  const OpSources *sources = map_get(&normalizer->sources, value->op);
  if (source && source->kind == ATTR_COPY) return sources->copies[value->index].items[source->integer]->results;
  int64_t instance = source && source->kind == ATTR_INSTANCE && instance_count(value->op) > 1 ? source->integer : 0;
  return sources->instances[instance * value->op->result_count + value->index];
}

static PlanRead read_operand(const Normalizer *normalizer, PlanNode *node, int operand, const Mapping *mapping) {
  const Attr *source = node->decisions.operands ? node->decisions.operands->items[operand] : NULL;
  PlanResult *result = find_source(normalizer, op_operand(node->op, operand), source);
  return (PlanRead){node, result, mapping_resize(normalizer->plan->context, mapping, node->rank), operand, false};
}

static void wire_operands(const Normalizer *normalizer, PlanNode *node) {
  for (int dim = 0; dim < node->rank; dim++)
    node->dims[dim] = read_operand(normalizer, node, dim, node->shape->dims[dim].dependency);
  if (node->is_copy) {
    PlanResult *source = find_source(normalizer, node->results[0].value, node->decisions.copy_of);
    const Mapping *identity = mapping_identity(normalizer->plan->context, node->rank, node->rank);
    node->inputs[0] = (PlanRead){node, source, identity, -1, false};
    return;
  }
  int first = node->kind == OP_FBY ? node->results[0].value->index : 0; // The inits of a `map_reduce` come first.
  for (int i = 0; i < node->input_count; i++)
    if (!node->inputs[i].user)
      node->inputs[i] = read_operand(normalizer, node, node->rank + first + i, op_input(node->op, first + i).mapping);
}

static void wire_bounds(const Plan *plan, PlanNode *node) {
  for (int dim = 0; dim < node->rank; dim++) {
    const PlanNode *range = node_range(node, dim);
    for (const PlanRead *bound = range->inputs; bound < range->bounds; bound++) {
      const Mapping *mapping = mapping_compose(plan->context, node->dims[dim].mapping, bound->mapping);
      node->bounds[node->bound_count++] = (PlanRead){node, bound->result, mapping, -1, false};
    }
  }
  node->read_count = node->rank + node->input_count + node->bound_count;
  for (PlanRead *read = node->reads; read < node->reads + node->read_count; read++)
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

// Order, which checks the rule `defined-before-use`. A depth-first search in text order puts each node after what it
// uses, and after every smaller `sequence`. The nodes that have a `sequence` are sorted once, and one cursor runs along
// them, so those edges cost linear time.

typedef enum { UNSEEN, ON_PATH, DONE } VisitState;

typedef struct {
  PlanNode *node;
  int next_operand; // Past its last operand, the node waits for smaller `sequence` numbers.
} PathEntry;

typedef struct {
  Plan *plan;
  VisitState *progress; // By the node's place in the text.
  VEC(PathEntry) path;
  PlanNodeList numbered; // Those with a `sequence`, in ascending order.
  int numbered_done;
  PlanNodeList order;
} OrderWalk;

static void cut_cycles(const Plan *plan) {
  IntList *edges = ARENA_NEW(plan->arena, IntList, plan->nodes.count);
  VEC_EACH (node, plan->nodes)
    FOR_EACH_OPERAND (read, *node) VEC_PUSH(plan->arena, &edges[(*node)->id], read_producer(read)->id);
  const int *components = components_number(plan->arena, edges, plan->nodes.count);
  VEC_EACH (node, plan->nodes) {
    if ((*node)->kind != OP_FBY) continue;
    PlanRead *value = node_value(*node);
    value->is_cut =
        (*node)->op->kind == OP_MAP_REDUCE || components[(*node)->id] == components[read_producer(value)->id];
  }
}

static int compare_sequences(const void *left, const void *right) {
  const PlanNode *a = *(PlanNode *const *)left, *b = *(PlanNode *const *)right;
  if (a->decisions.sequence != b->decisions.sequence) return a->decisions.sequence < b->decisions.sequence ? -1 : 1;
  return a->id - b->id;
}

// The inputs come first, then the dimensions, then the nodes with a smaller `sequence`. Null once all are done.
static PlanNode *next_predecessor(OrderWalk *walk, PathEntry *step) {
  const PlanNode *node = step->node;
  for (; step->next_operand < node->input_count + node->rank; step->next_operand++) {
    int i = step->next_operand;
    const PlanRead *read = i < node->input_count ? &node->inputs[i] : &node->dims[i - node->input_count];
    if (!read->is_cut && walk->progress[read_producer(read)->id] != DONE) return read_producer(read);
  }
  for (; node->decisions.has_sequence; walk->numbered_done++) {
    PlanNode *earliest = walk->numbered.items[walk->numbered_done];
    if (walk->progress[earliest->id] == DONE) continue;
    return earliest->decisions.sequence < node->decisions.sequence ? earliest : NULL;
  }
  return NULL;
}

// The path ends in a cycle back to `start`. Blames a node on it that waits for a smaller `sequence`.
static bool report_cycle(const OrderWalk *walk, const PlanNode *start) {
  const PlanNode *awaited = start;
  for (const PathEntry *step = &VEC_LAST(walk->path);; awaited = step->node, step--) {
    const PlanNode *node = step->node;
    if (step->next_operand == node->input_count + node->rank) {
      NODE_ERROR(walk->plan, node, "%s is sequenced after %s, which needs it first", node_name(walk->plan, node),
                 node_name(walk->plan, awaited));
      return NODE_NOTE(walk->plan, awaited, "this has the smaller 'sequence'");
    }
    if (node == start) return NODE_ERROR(walk->plan, node, "%s is its own source", node_name(walk->plan, node));
  }
}

static void append_to_order(OrderWalk *walk, PlanNode *node) {
  Plan *plan = walk->plan;
  walk->progress[node->id] = DONE;
  VEC_PUSH(plan->arena, &walk->order, node);
  if (node_computes(node)) {
    node->sequence = plan->sequence.count;
    VEC_PUSH(plan->arena, &plan->sequence, node);
    return;
  }
  node->sequence = -1;
  FOR_EACH_OPERAND (read, node)
    if (!read->is_cut && read_producer(read)->sequence > node->sequence) node->sequence = read_producer(read)->sequence;
}

static bool visit_from(OrderWalk *walk, PlanNode *root) {
  PlanNode *next = walk->progress[root->id] == UNSEEN ? root : NULL;
  while (next) {
    if (walk->progress[next->id] == ON_PATH) return report_cycle(walk, next);
    walk->progress[next->id] = ON_PATH;
    VEC_PUSH(walk->plan->arena, &walk->path, (PathEntry){next, 0});
    for (next = NULL; !next && walk->path.count;) {
      next = next_predecessor(walk, &VEC_LAST(walk->path));
      if (!next) append_to_order(walk, VEC_POP(&walk->path).node);
    }
  }
  return true;
}

bool plan_order(Plan *plan) {
  cut_cycles(plan);
  OrderWalk walk = {.plan = plan, .progress = ARENA_NEW(plan->arena, VisitState, plan->nodes.count)};
  VEC_EACH (node, plan->nodes)
    if ((*node)->decisions.has_sequence) VEC_PUSH(plan->arena, &walk.numbered, *node);
  if (walk.numbered.count)
    qsort(walk.numbered.items, (size_t)walk.numbered.count, sizeof(PlanNode *), compare_sequences);

  VEC_EACH (node, plan->nodes)
    if (node_computes(*node) && !visit_from(&walk, *node)) return false;
  VEC_EACH (node, plan->nodes)
    if (!visit_from(&walk, *node)) return false;
  plan->nodes = walk.order;
  for (int i = 0; i < plan->nodes.count; i++) plan->nodes.items[i]->id = i;
  return true;
}
