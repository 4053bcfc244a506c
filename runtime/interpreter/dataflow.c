// Builds the graph of a Sair program, without the plan that the compiler uses. Each instance and each copy of an op
// becomes a node, wired as its `operands` decision says. Placeholders are then resolved, and the nodes are sorted into
// groups that run one after another. An `fby` closes a cycle, whose nodes form one group:
//   %acc = sair.fby %zero then[d0] %sum(d0)
//   %sum = sair.map[d0] %acc(d0), %x(d0)            the groups are {%zero}, {%x} and {%acc, %sum}
#include "runtime/interpreter/dataflow.h"

#include <stdlib.h>

// Placeholders. A placeholder has no bounds of its own. It takes those of the same loop on another op, or else those of
// an operand that is read along it. One with a static type needs neither, since its type gives the bounds.

typedef struct {
  const DataflowNode *node;
  const Expr *iter;
} LoopOccurrence;

typedef struct {
  Context *context;
  Map loops;        // From a loop's name to an Occurrence over real ranges.
  Map placeholders; // From a placeholder's node to an Edge that it has become somewhere.
  bool has_changed;
} PlaceholderResolver;

static bool is_open(const DataflowEdge *dim) {
  return dim->node->kind == OP_PLACEHOLDER && dim->node->results->type->kind == TYPE_DYN_RANGE;
}

// `expr` with `inner`, which may be null, in place of its dimension. An unstripe takes its range from its first operand
// alone.
static const Expr *over_part(Arena *arena, const Expr *expr, const Expr *inner) {
  if (!expr->operand_count) return inner;
  Expr *copy = ARENA_COPY(arena, Expr, expr, 1);
  const Expr *operand = over_part(arena, expr->operands[0], inner);
  copy->operands = ARENA_COPY(arena, const Expr *, &operand, 1);
  return copy;
}

// The dimension of `node` that the range of `expr` is made from, or null if that has none yet.
static const DataflowEdge *real_range(const DataflowNode *node, const Expr *expr) {
  while (expr->operand_count) expr = expr->operands[0];
  return expr->kind == EXPR_DIM && !is_open(node_dim(node, expr->dim)) ? node_dim(node, expr->dim) : NULL;
}

static void settle(PlaceholderResolver *resolver, DataflowEdge *dim, DataflowNode *range, const Expr *part) {
  if (!is_open(dim) || range->rank > dim->mapping->count) return;
  map_put(&resolver->placeholders, dim->node, dim);
  dim->node = range;
  dim->part = part;
  resolver->has_changed = true;
}

// Gives the placeholders in `expr`, over the dimensions of `node`, the ranges that make it the same as `model`.
static void match(PlaceholderResolver *resolver, DataflowNode *node, const Expr *expr, LoopOccurrence model) {
  const DataflowEdge *range = real_range(model.node, model.iter);
  if (expr->kind == EXPR_DIM && range)
    settle(resolver, node_dim(node, expr->dim), range->node,
           over_part(resolver->context->arena, model.iter, range->part));
  if (expr->kind != model.iter->kind || expr->operand_count != model.iter->operand_count) return;
  for (int i = 0; i < expr->operand_count; i++)
    match(resolver, node, expr->operands[i], (LoopOccurrence){model.node, model.iter->operands[i]});
}

static void resolve_by_loops(PlaceholderResolver *resolver, DataflowNode *node) {
  for (int i = 0; i < node->decisions.loop_count; i++) {
    const LoopDecision *loop = &node->decisions.loops[i];
    const LoopOccurrence *model = map_get(&resolver->loops, loop->name);
    if (model) match(resolver, node, loop->iter, *model);
    if (model || !real_range(node, loop->iter)) continue;
    map_put(&resolver->loops, loop->name,
            ARENA_COPY(resolver->context->arena, LoopOccurrence, (&(LoopOccurrence){node, loop->iter}), 1));
    resolver->has_changed = true;
  }
}

static void resolve_by_operands(PlaceholderResolver *resolver, DataflowNode *node) {
  for (int dim = 0; dim < node->rank; dim++) {
    for (int i = 0; i < node->input_count && is_open(node_dim(node, dim)); i++) {
      const Mapping *inverse = mapping_invert(resolver->context, node->edges[i].mapping);
      match(resolver, node, expr_dim(resolver->context, dim),
            (LoopOccurrence){node->edges[i].node, inverse->exprs[dim]});
    }
  }
}

// As a last resort, a placeholder is what it is on another op.
static void resolve_by_other_uses(PlaceholderResolver *resolver, DataflowNode *node) {
  for (int dim = 0; dim < node->rank; dim++) {
    const DataflowEdge *other = map_get(&resolver->placeholders, node_dim(node, dim)->node);
    if (other) settle(resolver, node_dim(node, dim), other->node, other->part);
  }
}

static bool has_open_dim(const DataflowNode *node) {
  for (int dim = 0; dim < node->rank; dim++)
    if (is_open(node_dim(node, dim))) return true;
  return false;
}

static bool sweep(PlaceholderResolver *resolver, const DataflowGraph *graph,
                  void (*resolve)(PlaceholderResolver *, DataflowNode *)) {
  resolver->has_changed = false;
  VEC_EACH (node, graph->nodes) resolve(resolver, *node);
  return resolver->has_changed;
}

// Points each dimension that is a placeholder at the range that it stands for.
static void graph_resolve_placeholders(Interpreter *in, DataflowGraph *graph) {
  Arena *arena = in->context->arena;
  PlaceholderResolver resolver = {.context = in->context, .loops.arena = arena, .placeholders.arena = arena};
  while (sweep(&resolver, graph, resolve_by_loops) || sweep(&resolver, graph, resolve_by_operands) ||
         sweep(&resolver, graph, resolve_by_other_uses)) {
  }
  VEC_EACH (node, graph->nodes) {
    if (!has_open_dim(*node) || (*node)->kind == OP_PLACEHOLDER) continue;
    in->op = (*node)->instruction->op;
    fail(in, "this op runs over a placeholder, which no loop or operand gives a range");
  }
}

// Order. Only ops with effects can observe it, and they follow the program's sequence: text order, depth first, with
// what an op reads and everything of a smaller `sequence` before it. A value that does not compute waits for its first
// user, and a write to an outer memref waits for the exit.

// In each graph of needs here, vertex 0 needs the others in the order in which the search should start from them.
enum { ROOT = 0 };

typedef struct {
  Arena *arena;
  DataflowGraph *graph;
  IntList *needs; // This and the arrays below are indexed by node id.
  int *time;      // The node's position in the sequence. One that does not compute has the latest time of its sources.
  bool *is_made_inside; // The node may hold a memref that the program allocates.
} NodeOrder;

typedef struct {
  int64_t key;
  int id;
} KeyedNode;

typedef VEC(KeyedNode) KeyedNodeList;

static int compare_keyed(const void *left, const void *right) {
  const KeyedNode *a = left, *b = right;
  return a->key != b->key ? (a->key > b->key) - (a->key < b->key) : a->id - b->id;
}

static void sort_keyed(KeyedNodeList *list) {
  if (list->count) qsort(list->items, list->count, sizeof(KeyedNode), compare_keyed);
}

static DataflowNode *node_of(const NodeOrder *ordering, int id) { return ordering->graph->nodes.items[id - 1]; }

// Sets each node's `cycle`, and fills in `needs`, which starts with an empty list for each id.
static Components graph_find_cycles(Arena *arena, const DataflowGraph *graph, IntList *needs) {
  VEC_EACH (node, graph->nodes)
    for (int i = 0; i < (*node)->edge_count; i++) VEC_PUSH(arena, &needs[(*node)->id], (*node)->edges[i].node->id);
  Components cycles = components_find(arena, needs, graph->nodes.count + 1);
  for (int i = 0; i < cycles.count; i++)
    VEC_EACH (id, cycles.items[i])
      if (*id != ROOT) graph->nodes.items[*id - 1]->cycle = i;
  return cycles;
}

// Appends a barrier vertex for each `sequence` number, which needs all nodes up to that number. Returns the number of
// vertices.
static int add_barriers(const NodeOrder *ordering, IntList *before) {
  KeyedNodeList sequenced = {0};
  VEC_EACH (node, ordering->graph->nodes)
    if ((*node)->decisions.has_sequence)
      VEC_PUSH(ordering->arena, &sequenced, (KeyedNode){(*node)->decisions.sequence, (*node)->id});
  sort_keyed(&sequenced);
  int barrier = ordering->graph->nodes.count + 1;
  VEC_EACH (entry, sequenced) {
    if (entry == sequenced.items || entry->key != entry[-1].key) {
      barrier++;
      VEC_PUSH(ordering->arena, &before[barrier], barrier - 1);
    }
    VEC_PUSH(ordering->arena, &before[entry->id], barrier - 1);
    VEC_PUSH(ordering->arena, &before[barrier], entry->id);
  }
  return barrier + 1;
}

static void add_predecessors(const NodeOrder *ordering, const DataflowNode *node, IntList *before) {
  for (int i = 0; i < node->input_count + node->rank; i++)
    if (!closes_cycle(node, i)) VEC_PUSH(ordering->arena, &before[node->id], node->edges[i].node->id);
  if (node_computes(node)) VEC_PUSH(ordering->arena, &before[ROOT], node->id);
}

static void number_compute_nodes(NodeOrder *ordering) {
  int count = ordering->graph->nodes.count, now = 0;
  IntList *before = ARENA_NEW(ordering->arena, IntList, 2 * (size_t)count + 2);
  VEC_EACH (node, ordering->graph->nodes) add_predecessors(ordering, *node, before);
  Components sequence = components_find(ordering->arena, before, add_barriers(ordering, before));
  VEC_EACH (component, sequence)
    VEC_EACH (id, *component)
      if (*id != ROOT && *id <= count && node_computes(node_of(ordering, *id))) ordering->time[*id] = ++now;
}

static bool makes_memref(const DataflowNode *node) {
  if (node->kind == OP_SAIR_ALLOC) return true;
  WALK_OPS (op, node->instruction->op) {
    for (int i = 0; (op_has(op, ALLOCATES) || op->kind == OP_CALL) && i < op->result_count; i++)
      if (op_result(op, i)->type->kind == TYPE_MEMREF) return true;
  }
  return false;
}

// A cycle as a whole comes where its last member does. Its members keep their order among themselves.
static int latest_time(const NodeOrder *ordering, const IntList *cycle) {
  int latest = 0;
  VEC_EACH (id, *cycle) {
    latest = (int)max_int(latest, ordering->time[*id]);
    VEC_EACH (source, ordering->needs[*id]) latest = (int)max_int(latest, ordering->time[*source]);
  }
  return latest;
}

static bool holds_inner_memref(const NodeOrder *ordering, const IntList *cycle) {
  VEC_EACH (id, *cycle) {
    const DataflowNode *node = node_of(ordering, *id);
    if (makes_memref(node)) return true;
    for (int i = 0; i < node->input_count; i++) {
      DataflowEdge input = node->edges[i];
      bool is_memref = input.node->results[input.result].type->element->kind == TYPE_MEMREF;
      if (is_memref && ordering->is_made_inside[input.node->id]) return true;
    }
  }
  return false;
}

static int64_t start_key(const NodeOrder *ordering, const DataflowNode *node, int time) {
  enum { UNUSED_VALUES, OUTER_WRITES, EXIT };
  const int64_t end = INT64_MAX - EXIT;
  if (node_computes(node)) return 2 * (int64_t)time;
  if (node->kind != OP_TO_MEMREF) return end + (node->kind == OP_EXIT ? EXIT : UNUSED_VALUES);
  return ordering->is_made_inside[node->edges[0].node->id] ? 2 * (int64_t)time + 1 : end + OUTER_WRITES;
}

static void choose_starts(NodeOrder *ordering, const Components *cycles) {
  KeyedNodeList starts = {0};
  VEC_EACH (cycle, *cycles) {
    if (cycle->items[0] == ROOT) continue;
    int time = latest_time(ordering, cycle);
    bool is_made_inside = holds_inner_memref(ordering, cycle);
    VEC_EACH (id, *cycle) {
      const DataflowNode *node = node_of(ordering, *id);
      ordering->is_made_inside[*id] = is_made_inside;
      if (!node_computes(node)) ordering->time[*id] = time;
      VEC_PUSH(ordering->arena, &starts, (KeyedNode){start_key(ordering, node, time), *id});
    }
  }
  sort_keyed(&starts);
  VEC_EACH (start, starts) VEC_PUSH(ordering->arena, &ordering->needs[ROOT], start->id);
}

// The entry of `mapping` that is `dim` itself, or -1.
static int entry_of_dim(const Mapping *mapping, int dim) {
  for (int i = 0; i < mapping->count; i++)
    if (mapping->exprs[i]->kind == EXPR_DIM && mapping->exprs[i]->dim == dim) return i;
  return -1;
}

// The first dimension of `node`, from `dim` on, that is no clock yet. Its rank if there is none.
static int next_free_dim(const DataflowNode *node, int dim) {
  uint32_t taken = 0;
  for (int clock = 0; clock < node->group->clock_count; clock++) taken |= 1U << node->clocks[clock];
  while (taken >> dim & 1) dim++;
  return dim;
}

// Takes the first dimension of `start`, from `first_dim` on, that is no clock yet. It becomes the group's next clock if
// the mappings lead from it to exactly one dimension of every node.
static bool try_clock(Arena *arena, DataflowNode *start, int first_dim) {
  DataflowGroup *group = start->group;
  int clock = group->clock_count, dim = next_free_dim(start, first_dim);
  if (dim >= start->result_rank) return false;
  VEC_EACH (node, group->nodes) (*node)->clocks[clock] = *node == start ? dim : -1;
  DataflowNodeList pending = {0};
  VEC_PUSH(arena, &pending, start);
  while (pending.count) {
    const DataflowNode *node = VEC_POP(&pending);
    for (const DataflowEdge *edge = node->edges; edge < node->edges + node->edge_count; edge++) {
      if (edge->node->group != group) continue;
      int *known = &edge->node->clocks[clock], reached = entry_of_dim(edge->mapping, node->clocks[clock]);
      if (reached < 0 || (*known >= 0 && *known != reached)) return false;
      if (*known < 0) VEC_PUSH(arena, &pending, edge->node);
      *known = reached;
    }
  }
  group->clock_count++;
  return true;
}

// Adds a clock if some `fby` has a sequential dimension that is none yet: the leader's next dimension, which keeps the
// leader's order, or else that of the `fby`.
static bool add_clock(Arena *arena, const DataflowGroup *group, DataflowNode *leader) {
  VEC_EACH (node, group->nodes) {
    DataflowNode *fby = *node;
    if (fby->kind != OP_FBY || next_free_dim(fby, fby->parallel_rank) == fby->rank) continue;
    if (try_clock(arena, leader, 0) || try_clock(arena, fby, fby->parallel_rank)) return true;
  }
  return false;
}

// A group needs clocks only if several of its nodes have effects, and so must take turns. The first that writes is the
// leader.
static void find_clocks(Arena *arena, const DataflowGroup *group) {
  int with_effects = 0;
  DataflowNode *leader = NULL;
  VEC_EACH (node, group->nodes) {
    with_effects += (*node)->has_effects;
    if (!leader && (*node)->has_effects && op_effects((*node)->instruction->op) & WRITES) leader = *node;
  }
  while (leader && with_effects > 1 && add_clock(arena, group, leader)) {
  }
}

static void add_group(NodeOrder *ordering, const IntList *members) {
  DataflowGroup *group = ARENA_NEW(ordering->arena, DataflowGroup, 1);
  KeyedNodeList by_time = {0};
  VEC_EACH (id, *members) VEC_PUSH(ordering->arena, &by_time, (KeyedNode){ordering->time[*id], *id});
  sort_keyed(&by_time);
  VEC_EACH (member, by_time) {
    DataflowNode *node = node_of(ordering, member->id);
    node->group = group;
    VEC_PUSH(ordering->arena, &group->nodes, node);
    for (int i = 0; i < node->edge_count; i++) group->is_cycle |= node->edges[i].node->group == group;
  }
  find_clocks(ordering->arena, group);
  VEC_PUSH(ordering->arena, &ordering->graph->groups, group);
}

static void find_last_reads(Arena *arena, const DataflowGraph *graph) {
  DataflowGroup **last_reader = ARENA_NEW(arena, DataflowGroup *, graph->nodes.count + 1);
  VEC_EACH (group, graph->groups) {
    VEC_EACH (node, (*group)->nodes) {
      last_reader[(*node)->id] = *group;
      for (int i = 0; i < (*node)->edge_count; i++) last_reader[(*node)->edges[i].node->id] = *group;
    }
  }
  VEC_EACH (node, graph->nodes) VEC_PUSH(arena, &last_reader[(*node)->id]->last_read, *node);
}

// Fills in the groups.
static void graph_order(Interpreter *in, DataflowGraph *graph) {
  Arena *arena = in->context->arena;
  int count = graph->nodes.count + 1;
  NodeOrder ordering = {
      .arena = arena,
      .graph = graph,
      .needs = ARENA_NEW(arena, IntList, count),
      .time = ARENA_NEW(arena, int, count),
      .is_made_inside = ARENA_NEW(arena, bool, count),
  };
  Components cycles = graph_find_cycles(arena, graph, ordering.needs);
  number_compute_nodes(&ordering);
  choose_starts(&ordering, &cycles);
  Components groups = components_find(arena, ordering.needs, count);
  VEC_EACH (members, groups)
    if (members->items[0] != ROOT) add_group(&ordering, members);
  find_last_reads(arena, graph);
}

// Building

typedef struct {
  Interpreter *in;
  Arena *arena;
  DataflowGraph *graph;
  Map instances; // From an op to an array of nodes.
  Map copies;    // From a value to an array of nodes.
} GraphWiring;

static void add_node(GraphWiring *wiring, DataflowNode *node) {
  node->edge_count = node->input_count + node->rank;
  node->edges = ARENA_NEW(wiring->arena, DataflowEdge, node->edge_count + 1);
  VEC_PUSH(wiring->arena, &wiring->graph->nodes, node);
  node->id = wiring->graph->nodes.count;
}

static void add_instances(GraphWiring *wiring, const Instruction *instruction) {
  const Op *op = instruction->op;
  DataflowNode *nodes = ARENA_NEW(wiring->arena, DataflowNode, instance_count(op));
  map_put(&wiring->instances, op, nodes);
  bool has_layout = op->kind == OP_LOAD_FROM_MEMREF || op->kind == OP_STORE_TO_MEMREF;
  for (int i = 0; i < instance_count(op); i++) {
    nodes[i] = (DataflowNode){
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

static void add_copies(GraphWiring *wiring, const Instruction *instruction, const Value *result, const Attr *copies) {
  DataflowNode *nodes = ARENA_NEW(wiring->arena, DataflowNode, copies->count);
  map_put(&wiring->copies, result, nodes);
  int rank = (int)result->type->shape->rank;
  for (int i = 0; i < copies->count; i++) {
    nodes[i] = (DataflowNode){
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

// `source` is the entry of the `operands` decision, which may be null or `unit`.
static DataflowEdge edge_to(const GraphWiring *wiring, const Value *value, const Attr *source, const Mapping *mapping) {
  if (source && source->kind == ATTR_COPY)
    return (DataflowEdge){.node = (DataflowNode *)map_get(&wiring->copies, value) + source->integer,
                          .mapping = mapping};
  bool is_chosen = source && source->kind == ATTR_INSTANCE && source->integer < instance_count(value->op);
  DataflowNode *instances = map_get(&wiring->instances, value->op);
  return (DataflowEdge){
      .node = &instances[is_chosen ? source->integer : 0], .result = value->index, .mapping = mapping};
}

static void wire(const GraphWiring *wiring, DataflowNode *node, const Decisions *decisions) {
  Context *context = wiring->in->context;
  const Op *op = node->instruction->op;
  const Attr *sources = decisions->operands;
  const Shape *shape = domain_shape(context, op);
  for (int dim = 0; dim < node->rank; dim++)
    *node_dim(node, dim) =
        edge_to(wiring, domain_range(op, dim), sources ? sources->items[dim] : NULL, shape->dims[dim].dependency);
  const DataflowNode *instances = map_get(&wiring->instances, op);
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
static DataflowEdge outermost_init(Context *context, DataflowEdge chain, uint64_t projected) {
  for (uint64_t remaining = projected; remaining;) {
    const DataflowNode *fby = chain.node;
    uint64_t sequential = 0;
    for (int dim = fby->parallel_rank; fby->kind == OP_FBY && dim < fby->rank; dim++)
      sequential |= expr_dims(chain.mapping->exprs[dim]);
    if (!sequential || sequential & ~remaining) return (DataflowEdge){0};
    remaining &= ~sequential;
    DataflowEdge init = fby->edges[0];
    init.mapping = mapping_compose(context, chain.mapping, init.mapping);
    chain = init;
  }
  return mapping_contains(chain.mapping, EXPR_NONE) || mapping_dims(chain.mapping) & projected ? (DataflowEdge){0}
                                                                                               : chain;
}

// Whether `user` needs `producer` within one step of any cycle.
static bool depends_on(Arena *arena, DataflowNode *user, const DataflowNode *producer) {
  Map seen = {.arena = arena};
  DataflowNodeList pending = {0};
  VEC_PUSH(arena, &pending, user);
  while (pending.count) {
    const DataflowNode *node = VEC_POP(&pending);
    if (node == producer) return true;
    if (node->cycle < producer->cycle || map_get(&seen, node)) continue;
    map_put(&seen, node, node);
    for (int i = 0; i < node->input_count + node->rank; i++)
      if (!closes_cycle(node, i)) VEC_PUSH(arena, &pending, node->edges[i].node);
  }
  return false;
}

// The projection of an empty set gives the value that a chain would have started from, if the operand is an `fby` or is
// carried by one. `carriers` lists the `fby` nodes by the id of the node that they carry.
static void add_fallback(Context *context, const DataflowNodeList *carriers, DataflowNode *projection) {
  DataflowEdge operand = projection->edges[0];
  uint64_t projected = dims_from(projection->parallel_rank, projection->rank);
  if (!projected) return;
  DataflowEdge init = outermost_init(context, operand, projected);
  VEC_EACH (fby, carriers[operand.node->id]) {
    const DataflowEdge *value = &(*fby)->edges[1];
    if (init.node || value->result != operand.result) continue;
    const Mapping *to_fby = mapping_compose(context, operand.mapping, mapping_invert(context, value->mapping));
    init = outermost_init(context, (DataflowEdge){.node = *fby, .mapping = to_fby}, projected);
    // In a rotation, the chain starts from the projection, and not the other way round.
    if (init.node && depends_on(context->arena, init.node, projection)) init.node = NULL;
  }
  if (!init.node) return;
  projection->edge_count = projection->input_count + projection->rank + 1;
  projection->edges[projection->edge_count - 1] = init;
}

static void add_fallbacks(Context *context, const DataflowGraph *graph) {
  graph_find_cycles(context->arena, graph, ARENA_NEW(context->arena, IntList, graph->nodes.count + 1));
  DataflowNodeList *carriers = ARENA_NEW(context->arena, DataflowNodeList, graph->nodes.count + 1);
  VEC_EACH (node, graph->nodes)
    if ((*node)->kind == OP_FBY) VEC_PUSH(context->arena, &carriers[(*node)->edges[1].node->id], *node);
  VEC_EACH (node, graph->nodes)
    if ((*node)->kind == OP_PROJ_LAST || (*node)->kind == OP_PROJ_ANY) add_fallback(context, carriers, *node);
}

const DataflowGraph *graph_build(Interpreter *in, const DecodedBlock *program) {
  Arena *arena = in->context->arena;
  DataflowGraph *graph = ARENA_NEW(arena, DataflowGraph, 1);
  GraphWiring wiring = {.in = in, .arena = arena, .graph = graph, .instances.arena = arena, .copies.arena = arena};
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
