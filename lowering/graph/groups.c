// The fuser. Each node joins the group of one of its producers, if the group then still has outer loops in common, and
// what it keeps from memory outweighs what it must read again.
//   S[h, i, j] += Q·K;   top[h, i] = max S;   E = exp(S - top);   sum[h, i] += E;   O[h, i, d] += E / sum · V
// all run over h and i, so a few rows of S are enough, and each block of rows reads one head's K and V.
// The scheduler, which knows the sizes, then decides how many rows that is.
#include "lowering/graph/axes.h"
#include "lowering/graph/factors.h"
#include "lowering/graph/steps.h"
#include "lowering/graph/strips.h"
#include "sair/support/support.h"

#include <math.h>

// The loops of a node whose axis is one parallel loop in every node.
static LoopSet shared_loops(const Axes *axes, int place) {
  LoopSet shared = node_loops(axes->group->nodes.items[place]);
  FOR_EACH_LOOP (loop, shared)
    for (int other = 0; other < axes->group->nodes.count; other++) {
      LoopSet loops = loops_along(axes, other, axis_of(axes, place, loop));
      if (__builtin_popcount(loops) != 1 || (loops & axes->group->nodes.items[other]->reduced))
        shared &= ~loop_set(loop);
    }
  return shared;
}

// Joining a group

// Cuts loops until each array inside the group has one shape. False unless all its reads are then plain.
static bool align_group(Graph *graph, const Group *group) {
  for (bool is_settled = false; !is_settled;) {
    is_settled = true;
    VEC_EACH (entry, group->nodes) {
      GraphNode *node = *entry;
      for (int i = node->output_count; i < node->operands.count; i++) {
        const Operand *operand = &node->operands.items[i];
        int output, source = producer_place(group, operand, &output);
        bool is_inside =
            operand->array && operand->array->writers.count && VEC_LAST(operand->array->writers)->group == group;
        if (source < 0 ? is_inside : !access_is_plain(node, operand->access)) return false;
        GraphNode *producer = source < 0 ? NULL : group->nodes.items[source];
        if (!producer || accesses_have_one_shape(operand->access, producer->operands.items[output].access)) continue;
        if (!operands_align(graph, node, i, producer, output)) return false;
        is_settled = false;
      }
    }
  }
  return true;
}

static double operand_bytes(const GraphNode *node, const Operand *operand, LoopSet loops) {
  return type_bytes(operand->array->element) *
         fmin(node_points(node, access_loops(operand->access) & loops), access_elements(operand->access));
}

static bool group_touches(const Group *group, const Array *array) {
  VEC_EACH (node, group->nodes)
    VEC_EACH (operand, (*node)->operands)
      if (operand->array == array) return true;
  return false;
}

// Whether the node finds in the cache something as large as its own work; or else, as a product does that narrows its
// rows, spares memory the widest point of the group.
static bool finds_work_in(const Group *group, const GraphNode *node) {
  bool finds = false;
  FOR_EACH_READ (operand, node) {
    if (operand->role != ROLE_ELEMENT || !group_touches(group, operand->array)) continue;
    bool is_inside = producer_place(group, operand, NULL) >= 0;
    if (is_inside && node_reuses(node, operand)) {
      if (operand_bytes(node, operand, node_loops(node)) <= operand_bytes(node, node_output(node), node_loops(node)))
        return false;
      finds = true;
    }
    finds |= access_loops(operand->access) == node_loops(node);
  }
  return finds;
}

// An operand that lacks a shared loop is read again for each block of that loop. That is free if it stays in the
// cache, and pays if it is less than the output that would go to memory meanwhile.
static bool rereads_too_much(const Machine *machine, const Axes *axes) {
  double cached = costs.usable_cache * (double)machine->l2_bytes;
  for (int place = 0; place < axes->group->nodes.count; place++) {
    const GraphNode *node = axes->group->nodes.items[place];
    LoopSet shared = node->reduced ? shared_loops(axes, place) : 0;
    double kept = 0;
    VEC_EACH (operand, node->operands)
      if (operand->role == ROLE_OUTPUT || producer_place(axes->group, operand, NULL) >= 0)
        kept = fmax(kept, operand_bytes(node, operand, node_loops(node)));
    FOR_EACH_READ (operand, node) {
      LoopSet loops = access_loops(operand->access);
      if (operand->role != ROLE_ELEMENT || !(shared & ~loops)) continue;
      if (operand_bytes(node, operand, ~shared) > fmax(cached, kept / node_points(node, shared & loops))) return true;
    }
  }
  return false;
}

// Leaves all nodes as they were, if it fails.
static bool try_join(Graph *graph, Group *group, GraphNode *node) {
  if (node_copies_rows(node) || node_stripped_operand(node) || node_stripped_operand(group->nodes.items[0]))
    return false;
  if (group->nodes.count == MAX_GROUP_NODES || !finds_work_in(group, node)) return false;
  GraphNode before[MAX_GROUP_NODES];
  VEC_PUSH(graph->arena, &group->nodes, node);
  for (int i = 0; i < group->nodes.count; i++) before[i] = *group->nodes.items[i];
  if (align_group(graph, group)) {
    Axes axes;
    find_axes(group, &axes);
    if (!rereads_too_much(graph->machine, &axes)) return true;
  }
  for (int i = 0; i < group->nodes.count; i++) *group->nodes.items[i] = before[i];
  group->nodes.count--;
  return false;
}

// Order

typedef VEC(Group *) GroupList;

// The groups that must run before the node, the latest first. `latest` has the last writer so far of each array.
static GroupList find_sources(Graph *graph, const GraphNode *node, const Map *latest) {
  GroupList sources = {0};
  VEC_EACH (operand, node->operands) {
    const GraphNode *writer = operand->array ? map_get(latest, operand->array) : NULL;
    Group *group = writer && writer->runs_at_load == node->runs_at_load ? writer->group : NULL;
    VEC_EACH (known, sources) group = *known == group ? NULL : group;
    if (!group) continue;
    int at = sources.count;
    VEC_PUSH(graph->arena, &sources, group);
    for (; at && sources.items[at - 1]->position < group->position; at--) sources.items[at] = sources.items[at - 1];
    sources.items[at] = group;
  }
  return sources;
}

static void put_last(Graph *graph, Group *group) {
  if (group->position >= 0) graph->groups.items[group->position] = NULL;
  group->position = graph->groups.count;
  VEC_PUSH(graph->arena, &graph->groups, group);
}

// A group that no other reads yet may wait for the node's other sources.
static Group *find_group(Graph *graph, GraphNode *node, GroupList sources) {
  Group *strips = node_strip_group(node);
  if (strips) {
    VEC_PUSH(graph->arena, &strips->nodes, node);
    put_last(graph, strips);
    return strips;
  }
  VEC_EACH (source, sources) {
    bool must_wait = source != sources.items;
    if ((must_wait && (*source)->is_read) || !try_join(graph, *source, node)) continue;
    if (must_wait) put_last(graph, *source);
    return *source;
  }
  Group *group = ARENA_COPY(graph->arena, Group, &(Group){.position = -1}, 1);
  VEC_PUSH(graph->arena, &group->nodes, node);
  put_last(graph, group);
  return group;
}

void form_groups(Graph *graph) {
  Map latest = {.arena = graph->arena};
  VEC_EACH (entry, graph->nodes) {
    GraphNode *node = *entry;
    GroupList sources = find_sources(graph, node, &latest);
    Group *group = find_group(graph, node, sources);
    node->group = group;
    VEC_EACH (source, sources) (*source)->is_read |= *source != group;
    for (int i = 0; i < node->output_count; i++) map_put(&latest, node->operands.items[i].array, node);
  }
  int count = 0;
  VEC_EACH (group, graph->groups)
    if (*group) graph->groups.items[(*group)->position = count++] = *group;
  graph->groups.count = count;
}

// Joining loops

static bool join_axes(Graph *graph, const Axes *axes, int outer, int inner) {
  GraphNodeList nodes = axes->group->nodes;
  LoopSet outers[MAX_GROUP_NODES], inners[MAX_GROUP_NODES];
  for (int place = 0; place < nodes.count; place++) {
    LoopSet first = outers[place] = loops_along(axes, place, outer),
            second = inners[place] = loops_along(axes, place, inner);
    if ((first | second) &&
        (first == second || __builtin_popcount(first) != 1 || __builtin_popcount(second) != 1 ||
         !node_may_join_loops(graph, nodes.items[place], __builtin_ctz(first), __builtin_ctz(second))))
      return false;
  }
  for (int place = 0; place < nodes.count; place++) {
    if (!outers[place]) continue;
    node_join_loops(graph, nodes.items[place], __builtin_ctz(outers[place]), __builtin_ctz(inners[place]));
    node_tidy(graph, nodes.items[place]);
  }
  return true;
}

static bool join_some_axes(Graph *graph, const Group *group) {
  Axes axes;
  find_axes(group, &axes);
  for (int place = 0; place < group->nodes.count; place++) {
    const GraphNode *node = group->nodes.items[place];
    FOR_EACH_LOOP (outer, node_loops(node))
      FOR_EACH_LOOP (inner, node_loops(node) & ~loop_set(outer))
        if (node_may_join_loops(graph, node, outer, inner) &&
            join_axes(graph, &axes, axis_of(&axes, place, outer), axis_of(&axes, place, inner)))
          return true;
  }
  return false;
}

void group_join_loops(Graph *graph, Group *group) {
  if (group->blocks) return;
  if (group->nodes.count > 1 && node_stripped_operand(group->nodes.items[0])) return; // Its nodes do, within a strip.
  while (join_some_axes(graph, group)) continue;
}
