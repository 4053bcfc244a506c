// Forms groups. Each node joins the group of one of its producers, if their loops can be aligned and the fuser finds
// that sharing them pays.
//   S[h, i, j] += Q·K;   top[h, i] = max S;   E = exp(S - top);   sum[h, i] += E;   O[h, i, d] += E / sum · V
// all run over h and i, so a few rows of S are enough, and each block of rows reads one head's K and V.
// The scheduler, which knows the sizes, then decides how many rows that is.
#include "lowering/fuser/fuser.h"
#include "lowering/graph/axes.h"
#include "lowering/graph/factors.h"
#include "lowering/graph/steps.h"
#include "lowering/graph/strips.h"
#include "sair/support/support.h"

#include <math.h>

// Products are most of the code, and longer groups are seldom equal, so this bounds the time of compiling.
enum { MAX_GROUP_PRODUCTS = 2 };

// Describing a group to the fuser

// The axis of a softmax whose maximum can run along, or -1. Its sums can share a loop along that axis too.
static int running_axis(const Axes *axes) {
  for (int place = 0; place < axes->group->nodes.count; place++) {
    const GraphNode *node = axes->group->nodes.items[place];
    if (node_output(node)->array->only_shifts && node->reduced)
      return axis_of(axes, place, __builtin_ctz(node->reduced));
  }
  return -1;
}

// The loops of one node that could run around the whole group.
static LoopSet common_loops(const Axes *axes, int place) {
  LoopSet common = node_loops(axes->group->nodes.items[place]);
  FOR_EACH_LOOP (loop, common)
    for (int other = 0; other < axes->group->nodes.count; other++)
      if (parallel_loop_along(axes, other, axis_of(axes, place, loop)) < 0) common &= ~loop_set(loop);
  return common | loops_along(axes, place, running_axis(axes));
}

static bool is_used_before(const Group *group, int place, const Array *array) {
  for (int earlier = 0; earlier < place; earlier++)
    VEC_EACH (operand, group->nodes.items[earlier]->operands)
      if (operand->array == array) return true;
  return false;
}

// A value stays in registers if its only reader takes each element once, and the two can be one kernel.
static void describe_read(const Group *group, int place, const Operand *operand, NestChain *chain) {
  const GraphNode *node = group->nodes.items[place];
  double bytes = operand_bytes(node, operand, node_loops(node));
  int source = producer_place(group, operand, NULL), reads = operand->array->read_count + !!operand->array->result;
  if (source < 0) {
    *(is_used_before(group, place, operand->array) ? &chain->passed : &chain->footprint) += bytes;
  } else if (reads == 1 && access_loops(operand->access) == node_loops(node) &&
             !(node->reduced && group->nodes.items[source]->reduced)) {
    chain->forwarded += temporary_traffic(bytes, 1);
    chain->footprint -= bytes;
  } else {
    chain->passed += temporary_traffic(bytes, reads) / reads;
  }
}

// Whether a reduction has parallel loops that the group does not share. Alone, it would block those too. In the group,
// each block of rows reads their operands again.
static bool has_unshared_tiles(const GraphNode *node, LoopSet common) {
  return node->reduced && (node_parallel_loops(node) & ~common);
}

static NestChain describe_group(const Group *group) {
  Axes axes;
  find_axes(group, &axes);
  NestChain chain = {0};
  for (int place = 0; place < group->nodes.count; place++) {
    const GraphNode *node = group->nodes.items[place];
    LoopSet common = common_loops(&axes, place);
    chain.rows = fmax(chain.rows, node_points(node, common));
    VEC_EACH (operand, node->operands) {
      if (operand->role == ROLE_OUTPUT)
        chain.footprint += operand_bytes(node, operand, node_loops(node));
      else if (operand->role == ROLE_ELEMENT && !(common & ~access_loops(operand->access)))
        describe_read(group, place, operand, &chain);
      else if (operand->role == ROLE_ELEMENT && has_unshared_tiles(node, common))
        chain.reread += operand_bytes(node, operand, ~common);
    }
  }
  return chain;
}

// The temporary that the last node writes, if the group has tied that node to some of its loops. Scores that joined the
// producer of their keys would share the loop over keys, and could never share the one over queries with a softmax.
static double forgone_bytes(const Group *group) {
  Axes axes;
  find_axes(group, &axes);
  const GraphNode *node = VEC_LAST(group->nodes);
  const Operand *output = node_output(node);
  bool is_tied = has_unshared_tiles(node, common_loops(&axes, group->nodes.count - 1));
  return is_tied && output->array->read_count ? operand_bytes(node, output, node_loops(node)) : 0;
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

static bool is_product(const GraphNode *node) {
  FOR_EACH_READ (operand, node)
    if (node_reuses(node, operand)) return true;
  return false;
}

static bool has_room(const Group *group, const GraphNode *node) {
  int products = is_product(node);
  VEC_EACH (member, group->nodes) products += is_product(*member);
  return group->nodes.count < MAX_GROUP_NODES && products <= MAX_GROUP_PRODUCTS;
}

// A chain that could run in strips has been priced already. A copy or a fill stays alone, since it then shares its
// function with all others.
static bool starts_a_group(const GraphNode *node) {
  FOR_EACH_READ (operand, node)
    if (operand->array && operand->array->stays_whole) return true;
  return node_copies_rows(node) || node_stripped_operand(node);
}

// Leaves all nodes as they were, if it fails.
static bool try_join(Graph *graph, Group *group, GraphNode *node) {
  if (starts_a_group(node) || node_stripped_operand(group->nodes.items[0]) || !has_room(group, node)) return false;
  NestChain chain = describe_group(group);
  GraphNode before[MAX_GROUP_NODES];
  VEC_PUSH(graph->arena, &group->nodes, node);
  for (int i = 0; i < group->nodes.count; i++) before[i] = *group->nodes.items[i];
  if (align_group(graph, group) &&
      fusion_pays(price_extension(graph->machine, &chain, describe_group(group), forgone_bytes(group))))
    return true;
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
  if (group->blocks || group->windows) return;
  if (group->nodes.count > 1 && node_stripped_operand(group->nodes.items[0])) return; // Its nodes do, within a strip.
  while (join_some_axes(graph, group)) continue;
}
