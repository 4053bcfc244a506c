// The order in which the nodes of a program run. Only ops with effects can tell, and they follow the program's
// sequence: text order, depth first, with what an op reads and everything of a smaller `sequence` before it.
// A value that does not compute waits for its first user, and a write to an outer memref for the exit.
#include "runtime/interpreter/sair/graph.h"
#include "sair/dialects/dialects.h"

#include <stdlib.h>

// Vertex 0 of each graph here needs the others in the order in which the search should start from them.
enum { ROOT = 0 };

typedef struct {
  Arena *arena;
  Graph *graph;
  IntList *needs; // By node id, as are the rest.
  int *time;      // The place in the sequence. For a node that does not compute, the latest above it.
  bool *is_made_inside;
} Ordering;

typedef struct {
  int64_t key;
  int id;
} Keyed;

typedef VEC(Keyed) KeyedList;

static int compare_keyed(const void *left, const void *right) {
  const Keyed *a = left, *b = right;
  return a->key != b->key ? (a->key > b->key) - (a->key < b->key) : a->id - b->id;
}

static void sort_keyed(KeyedList *list) {
  if (list->count) qsort(list->items, list->count, sizeof(Keyed), compare_keyed);
}

static Node *node_of(const Ordering *ordering, int id) { return ordering->graph->nodes.items[id - 1]; }

Components graph_find_cycles(Arena *arena, const Graph *graph, IntList *needs) {
  VEC_EACH (node, graph->nodes)
    for (int i = 0; i < (*node)->edge_count; i++) VEC_PUSH(arena, &needs[(*node)->id], (*node)->edges[i].node->id);
  Components cycles = components_find(arena, needs, graph->nodes.count + 1);
  for (int i = 0; i < cycles.count; i++)
    VEC_EACH (id, cycles.items[i])
      if (*id != ROOT) graph->nodes.items[*id - 1]->cycle = i;
  return cycles;
}

// After the nodes come barriers, one for each `sequence` number. Each needs all nodes up to that number.
static int add_barriers(const Ordering *ordering, IntList *before) {
  KeyedList sequenced = {0};
  VEC_EACH (node, ordering->graph->nodes)
    if ((*node)->decisions.has_sequence)
      VEC_PUSH(ordering->arena, &sequenced, (Keyed){(*node)->decisions.sequence, (*node)->id});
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

static void add_predecessors(const Ordering *ordering, const Node *node, IntList *before) {
  for (int i = 0; i < node->input_count + node->rank; i++)
    if (!closes_cycle(node, i)) VEC_PUSH(ordering->arena, &before[node->id], node->edges[i].node->id);
  if (node_computes(node)) VEC_PUSH(ordering->arena, &before[ROOT], node->id);
}

static void number_compute_nodes(Ordering *ordering) {
  int count = ordering->graph->nodes.count, now = 0;
  IntList *before = ARENA_NEW(ordering->arena, IntList, 2 * (size_t)count + 2);
  VEC_EACH (node, ordering->graph->nodes) add_predecessors(ordering, *node, before);
  Components sequence = components_find(ordering->arena, before, add_barriers(ordering, before));
  VEC_EACH (component, sequence)
    VEC_EACH (id, *component)
      if (*id != ROOT && *id <= count && node_computes(node_of(ordering, *id))) ordering->time[*id] = ++now;
}

static bool makes_memref(const Node *node) {
  if (node->kind == OP_SAIR_ALLOC) return true;
  WALK_OPS (op, node->instruction->op) {
    for (int i = 0; (op_has(op, ALLOCATES) || op->kind == OP_CALL) && i < op->result_count; i++)
      if (op_result(op, i)->type->kind == TYPE_MEMREF) return true;
  }
  return false;
}

// A cycle as a whole comes where its last member does. Its members keep their order among themselves.
static int latest_time(const Ordering *ordering, const IntList *cycle) {
  int latest = 0;
  VEC_EACH (id, *cycle) {
    latest = (int)max_int(latest, ordering->time[*id]);
    VEC_EACH (source, ordering->needs[*id]) latest = (int)max_int(latest, ordering->time[*source]);
  }
  return latest;
}

static bool holds_inner_memref(const Ordering *ordering, const IntList *cycle) {
  VEC_EACH (id, *cycle) {
    const Node *node = node_of(ordering, *id);
    if (makes_memref(node)) return true;
    for (int i = 0; i < node->input_count; i++) {
      Edge input = node->edges[i];
      bool is_memref = input.node->results[input.result].type->element->kind == TYPE_MEMREF;
      if (is_memref && ordering->is_made_inside[input.node->id]) return true;
    }
  }
  return false;
}

static int64_t start_key(const Ordering *ordering, const Node *node, int time) {
  enum { UNUSED_VALUES, OUTER_WRITES, EXIT };
  const int64_t end = INT64_MAX - EXIT;
  if (node_computes(node)) return 2 * (int64_t)time;
  if (node->kind != OP_TO_MEMREF) return end + (node->kind == OP_EXIT ? EXIT : UNUSED_VALUES);
  return ordering->is_made_inside[node->edges[0].node->id] ? 2 * (int64_t)time + 1 : end + OUTER_WRITES;
}

static void choose_starts(Ordering *ordering, const Components *cycles) {
  KeyedList starts = {0};
  VEC_EACH (cycle, *cycles) {
    if (cycle->items[0] == ROOT) continue;
    int time = latest_time(ordering, cycle);
    bool is_made_inside = holds_inner_memref(ordering, cycle);
    VEC_EACH (id, *cycle) {
      const Node *node = node_of(ordering, *id);
      ordering->is_made_inside[*id] = is_made_inside;
      if (!node_computes(node)) ordering->time[*id] = time;
      VEC_PUSH(ordering->arena, &starts, (Keyed){start_key(ordering, node, time), *id});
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
static int next_free_dim(const Node *node, int dim) {
  uint32_t taken = 0;
  for (int clock = 0; clock < node->group->clock_count; clock++) taken |= 1U << node->clocks[clock];
  while (taken >> dim & 1) dim++;
  return dim;
}

// Makes that dimension the group's next clock, if it leads through the mappings to one dimension of every node.
static bool try_clock(Arena *arena, Node *start, int first_dim) {
  Group *group = start->group;
  int clock = group->clock_count, dim = next_free_dim(start, first_dim);
  if (dim >= start->result_rank) return false;
  VEC_EACH (node, group->nodes) (*node)->clocks[clock] = *node == start ? dim : -1;
  NodeList pending = {0};
  VEC_PUSH(arena, &pending, start);
  while (pending.count) {
    const Node *node = VEC_POP(&pending);
    for (const Edge *edge = node->edges; edge < node->edges + node->edge_count; edge++) {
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

// While a chain has a dimension that is no clock, adds one: the leader's next, which keeps its order, or the chain's.
static bool add_clock(Arena *arena, const Group *group, Node *leader) {
  VEC_EACH (node, group->nodes) {
    Node *fby = *node;
    if (fby->kind != OP_FBY || next_free_dim(fby, fby->parallel_rank) == fby->rank) continue;
    if (try_clock(arena, leader, 0) || try_clock(arena, fby, fby->parallel_rank)) return true;
  }
  return false;
}

// Only several nodes with effects need clocks, by which they take turns. The first that writes leads.
static void find_clocks(Arena *arena, const Group *group) {
  int with_effects = 0;
  Node *leader = NULL;
  VEC_EACH (node, group->nodes) {
    with_effects += (*node)->has_effects;
    if (!leader && (*node)->has_effects && op_effects((*node)->instruction->op) & WRITES) leader = *node;
  }
  while (leader && with_effects > 1 && add_clock(arena, group, leader)) {
  }
}

static void add_group(Ordering *ordering, const IntList *members) {
  Group *group = ARENA_NEW(ordering->arena, Group, 1);
  KeyedList by_time = {0};
  VEC_EACH (id, *members) VEC_PUSH(ordering->arena, &by_time, (Keyed){ordering->time[*id], *id});
  sort_keyed(&by_time);
  VEC_EACH (member, by_time) {
    Node *node = node_of(ordering, member->id);
    node->group = group;
    VEC_PUSH(ordering->arena, &group->nodes, node);
    for (int i = 0; i < node->edge_count; i++) group->is_cycle |= node->edges[i].node->group == group;
  }
  find_clocks(ordering->arena, group);
  VEC_PUSH(ordering->arena, &ordering->graph->groups, group);
}

static void find_last_reads(Arena *arena, const Graph *graph) {
  Group **last_reader = ARENA_NEW(arena, Group *, graph->nodes.count + 1);
  VEC_EACH (group, graph->groups) {
    VEC_EACH (node, (*group)->nodes) {
      last_reader[(*node)->id] = *group;
      for (int i = 0; i < (*node)->edge_count; i++) last_reader[(*node)->edges[i].node->id] = *group;
    }
  }
  VEC_EACH (node, graph->nodes) VEC_PUSH(arena, &last_reader[(*node)->id]->last_read, *node);
}

void graph_order(Interpreter *in, Graph *graph) {
  Arena *arena = in->context->arena;
  int count = graph->nodes.count + 1;
  Ordering ordering = {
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
