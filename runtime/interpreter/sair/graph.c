// Builds the graph of a Sair program: clones each op for its instances and copies, and wires them by `operands`.
#include "runtime/interpreter/sair/graph.h"

typedef struct {
  Interpreter *in;
  Arena *arena;
  Graph *graph;
  Map instances; // From an op to an array of nodes.
  Map copies;    // From a value to an array of nodes.
} Wiring;

static void add_node(Wiring *wiring, Node *node) {
  node->edge_count = node->input_count + node->rank;
  node->edges = ARENA_NEW(wiring->arena, Edge, node->edge_count + 1);
  VEC_PUSH(wiring->arena, &wiring->graph->nodes, node);
  node->id = wiring->graph->nodes.count;
}

static void add_instances(Wiring *wiring, const Instruction *instruction) {
  const Op *op = instruction->op;
  Node *nodes = ARENA_NEW(wiring->arena, Node, instance_count(op));
  map_put(&wiring->instances, op, nodes);
  bool has_layout = op->kind == OP_LOAD_FROM_MEMREF || op->kind == OP_STORE_TO_MEMREF;
  for (int i = 0; i < instance_count(op); i++) {
    nodes[i] = (Node){
        .kind = op->kind,
        .instruction = instruction,
        .decisions = op_decisions(wiring->arena, op, i),
        .rank = domain_rank(op),
        .parallel_rank = domain_parallel_rank(op),
        .result_rank = has_parallel_results(op->kind) ? domain_parallel_rank(op) : domain_rank(op),
        .result_count = op->result_count,
        .results = op->results,
        .input_count = input_count(op),
        .layout = has_layout ? op_attr(op, "layout")->mapping : NULL,
        .has_effects = op_has(op, COMPUTES) && op_effects(op) & (READS | WRITES),
    };
    add_node(wiring, &nodes[i]);
  }
}

static void add_copies(Wiring *wiring, const Instruction *instruction, const Value *result, const Attr *copies) {
  Node *nodes = ARENA_NEW(wiring->arena, Node, copies->count);
  map_put(&wiring->copies, result, nodes);
  int rank = (int)result->type->shape->rank;
  for (int i = 0; i < copies->count; i++) {
    nodes[i] = (Node){
        .kind = OP_COPY,
        .instruction = instruction,
        .decisions = decisions_read(wiring->arena, copies->items[i]),
        .rank = rank,
        .parallel_rank = rank,
        .result_rank = rank,
        .result_count = 1,
        .results = result,
        .input_count = 1,
    };
    add_node(wiring, &nodes[i]);
  }
}

// `source` may be null, or `unit`.
static Edge edge_to(const Wiring *wiring, const Value *value, const Attr *source, const Mapping *mapping) {
  if (source && source->kind == ATTR_COPY)
    return (Edge){.node = (Node *)map_get(&wiring->copies, value) + source->integer, .mapping = mapping};
  bool is_chosen = source && source->kind == ATTR_INSTANCE && source->integer < instance_count(value->op);
  Node *instances = map_get(&wiring->instances, value->op);
  return (Edge){.node = &instances[is_chosen ? source->integer : 0], .result = value->index, .mapping = mapping};
}

static void wire(const Wiring *wiring, Node *node, const Decisions *decisions) {
  Context *context = wiring->in->context;
  const Op *op = node->instruction->op;
  const Attr *sources = decisions->operands;
  const Shape *shape = domain_shape(context, op);
  for (int dim = 0; dim < node->rank; dim++)
    *node_dim(node, dim) =
        edge_to(wiring, domain_range(op, dim), sources ? sources->items[dim] : NULL, shape->dims[dim].dependency);
  const Node *instances = map_get(&wiring->instances, op);
  if (node->id - instances->id >= instance_count(op)) {
    const Mapping *identity = mapping_identity(context, node->rank, node->rank);
    node->edges[0] = edge_to(wiring, node->results, decisions->copy_of, identity);
    return;
  }
  for (int i = 0; i < node->input_count; i++) {
    Input input = op_input(op, i);
    node->edges[i] = edge_to(wiring, input.value, sources ? sources->items[node->rank + i] : NULL, input.mapping);
    node->edges[i].affine = op_affine_read(op, i);
  }
}

static uint64_t dims_from(int first, int end) { return (UINT64_C(1) << end) - (UINT64_C(1) << first); }

// Follows `chain` outwards through the inits of nested `fby` nodes, until their sequential dimensions are exactly the
// projected ones. The edges lead from the projection's domain. The result has no node if that never happens.
static Edge outermost_init(Context *context, Edge chain, uint64_t projected) {
  for (uint64_t remaining = projected; remaining;) {
    const Node *fby = chain.node;
    uint64_t sequential = 0;
    for (int dim = fby->parallel_rank; fby->kind == OP_FBY && dim < fby->rank; dim++)
      sequential |= expr_dims(chain.mapping->exprs[dim]);
    if (!sequential || sequential & ~remaining) return (Edge){0};
    remaining &= ~sequential;
    Edge init = fby->edges[0];
    init.mapping = mapping_compose(context, chain.mapping, init.mapping);
    chain = init;
  }
  return mapping_contains(chain.mapping, EXPR_NONE) || mapping_dims(chain.mapping) & projected ? (Edge){0} : chain;
}

// Within one step of any cycle.
static bool depends_on(Arena *arena, Node *user, const Node *producer) {
  Map seen = {.arena = arena};
  NodeList pending = {0};
  VEC_PUSH(arena, &pending, user);
  while (pending.count) {
    const Node *node = VEC_POP(&pending);
    if (node == producer) return true;
    if (node->cycle < producer->cycle || map_get(&seen, node)) continue;
    map_put(&seen, node, node);
    for (int i = 0; i < node->input_count + node->rank; i++)
      if (!closes_cycle(node, i)) VEC_PUSH(arena, &pending, node->edges[i].node);
  }
  return false;
}

// The projection of an empty set is where a chain would have started, if the operand is an `fby` or the value of one.
// `carriers` lists the `fby` nodes by the id of the node that makes their value.
static void add_fallback(Context *context, const NodeList *carriers, Node *projection) {
  Edge operand = projection->edges[0];
  uint64_t projected = dims_from(projection->parallel_rank, projection->rank);
  if (!projected) return;
  Edge init = outermost_init(context, operand, projected);
  VEC_EACH (fby, carriers[operand.node->id]) {
    const Edge *value = &(*fby)->edges[1];
    if (init.node || value->result != operand.result) continue;
    const Mapping *to_fby = mapping_compose(context, operand.mapping, mapping_invert(context, value->mapping));
    init = outermost_init(context, (Edge){.node = *fby, .mapping = to_fby}, projected);
    // In a rotation, the chain starts from the projection, and not the other way round.
    if (init.node && depends_on(context->arena, init.node, projection)) init.node = NULL;
  }
  if (!init.node) return;
  projection->edge_count = projection->input_count + projection->rank + 1;
  projection->edges[projection->edge_count - 1] = init;
}

static void add_fallbacks(Context *context, const Graph *graph) {
  graph_find_cycles(context->arena, graph, ARENA_NEW(context->arena, IntList, graph->nodes.count + 1));
  NodeList *carriers = ARENA_NEW(context->arena, NodeList, graph->nodes.count + 1);
  VEC_EACH (node, graph->nodes)
    if ((*node)->kind == OP_FBY) VEC_PUSH(context->arena, &carriers[(*node)->edges[1].node->id], *node);
  VEC_EACH (node, graph->nodes)
    if ((*node)->kind == OP_PROJ_LAST || (*node)->kind == OP_PROJ_ANY) add_fallback(context, carriers, *node);
}

const Graph *graph_build(Interpreter *in, const Code *program) {
  Arena *arena = in->context->arena;
  Graph *graph = ARENA_NEW(arena, Graph, 1);
  Wiring wiring = {.in = in, .arena = arena, .graph = graph, .instances.arena = arena, .copies.arena = arena};
  for (int i = 0; i < program->count; i++) {
    const Instruction *instruction = &program->instructions[i];
    add_instances(&wiring, instruction);
    const Attr *copies = op_attr(instruction->op, "copies");
    for (int result = 0; copies && result < copies->count; result++)
      add_copies(&wiring, instruction, op_result(instruction->op, result), copies->items[result]);
  }
  // A projection keeps the fallback that it has without decisions, unless its own sources give it one.
  VEC_EACH (node, graph->nodes) wire(&wiring, *node, &(Decisions){0});
  add_fallbacks(in->context, graph);
  VEC_EACH (node, graph->nodes) wire(&wiring, *node, &(*node)->decisions);
  graph_resolve_placeholders(in, graph);
  add_fallbacks(in->context, graph);
  graph_order(in, graph);
  return graph;
}
