// Forms groups. Each node joins the group of one of its producers, if their loops can be aligned and the fuser finds
// that sharing them pays. In attention, these nodes
//   S[h, i, j] += Q·K;   top[h, i] = max S;   E = exp(S - top);   sum[h, i] += E;   O[h, i, d] += E / sum · V
// all run over h and i. So a few rows of S at a time are enough, and each block of rows reads one head's K and V. The
// scheduler, which knows the sizes, later decides how many rows that is.
#include "lowering/graph/steps.h"

#include <math.h>

// Products are most of the code, and longer groups are seldom equal, so this limit bounds the time of compiling.
enum { MAX_GROUP_PRODUCTS = 2 };

// Axes

int axis_of(const GroupAxes *axes, int place, int loop) {
  int axis = place * MAX_RANK + loop;
  while (axes->same[axis] != axis) axis = axes->same[axis];
  return axis;
}

LoopSet loops_along(const GroupAxes *axes, int place, int axis) {
  LoopSet loops = 0;
  for (int loop = 0; loop < axes->group->nodes.items[place]->loop_count; loop++)
    if (axis_of(axes, place, loop) == axis) loops |= loop_set(loop);
  return loops;
}

int parallel_loop_along(const GroupAxes *axes, int place, int axis) {
  LoopSet loops = loops_along(axes, place, axis);
  return __builtin_popcount(loops) == 1 && !(loops & axes->group->nodes.items[place]->reduced) ? __builtin_ctz(loops)
                                                                                               : -1;
}

int producer_place(const NodeGroup *group, const GraphOperand *operand, int *output) {
  const GraphNode *producer = operand->role == ROLE_ELEMENT ? array_producer(operand->array, output) : NULL;
  for (int place = 0; producer && place < group->nodes.count; place++)
    if (group->nodes.items[place] == producer) return place;
  return -1;
}

void find_axes(const NodeGroup *group, GroupAxes *axes) {
  axes->group = group;
  for (int axis = 0; axis < group->nodes.count * MAX_RANK; axis++) axes->same[axis] = axis;
  for (int place = 0; place < group->nodes.count; place++) {
    const GraphNode *node = group->nodes.items[place];
    FOR_EACH_READ (operand, node) {
      int output, source = producer_place(group, operand, &output);
      for (int dim = 0; source >= 0 && dim < operand->access.rank; dim++) {
        const GraphNode *producer = group->nodes.items[source];
        int written = subscript_loop(producer, &producer->operands.items[output].access.dims[dim]);
        axes->same[axis_of(axes, place, subscript_loop(node, &operand->access.dims[dim]))] =
            axis_of(axes, source, written);
      }
    }
  }
}

// Describing a group to the fuser

// The axis of the keys, if the group holds a softmax that could become online; or -1. The sums of such a softmax can
// share a loop along the keys, although they reduce it.
static int running_axis(const GroupAxes *axes) {
  for (int place = 0; place < axes->group->nodes.count; place++) {
    const GraphNode *node = axes->group->nodes.items[place];
    if (node_output(node)->array->is_softmax_maximum && node->reduced)
      return axis_of(axes, place, __builtin_ctz(node->reduced));
  }
  return -1;
}

// The loops of the node at `place` that could run around the whole group.
static LoopSet common_loops(const GroupAxes *axes, int place) {
  LoopSet common = node_loops(axes->group->nodes.items[place]);
  FOR_EACH_LOOP (loop, common)
    for (int other = 0; other < axes->group->nodes.count; other++)
      if (parallel_loop_along(axes, other, axis_of(axes, place, loop)) < 0) common &= ~loop_set(loop);
  return common | loops_along(axes, place, running_axis(axes));
}

static bool is_used_before(const NodeGroup *group, int place, const GraphArray *array) {
  for (int earlier = 0; earlier < place; earlier++)
    VEC_EACH (operand, group->nodes.items[earlier]->operands)
      if (operand->array == array) return true;
  return false;
}

// Adds the traffic of one read to `chain`. A value stays in registers if its only reader takes each element once,
// unless the reader and the producer are both reductions.
static void describe_read(const NodeGroup *group, int place, const GraphOperand *operand, NestChain *chain) {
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

// Whether a reduction has parallel loops that the group does not share. Alone, the node would be blocked along those
// too. In the group, each block of rows reads their operands again.
static bool has_unshared_tiles(const GraphNode *node, LoopSet common) {
  return node->reduced && (node_parallel_loops(node) & ~common);
}

static NestChain describe_group(const NodeGroup *group) {
  GroupAxes axes;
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

// The size of the last node's output, if joining the group may keep that output's readers from fusing with it. For
// example, scores that joined the producer of their keys would share the loop over keys, and could then never share the
// loop over queries with their softmax.
static double forgone_bytes(const NodeGroup *group) {
  GroupAxes axes;
  find_axes(group, &axes);
  const GraphNode *node = VEC_LAST(group->nodes);
  const GraphOperand *output = node_output(node);
  bool is_tied = has_unshared_tiles(node, common_loops(&axes, group->nodes.count - 1));
  return is_tied && output->array->read_count ? operand_bytes(node, output, node_loops(node)) : 0;
}

// Joining a group

// Splits loops until each array that passes between the group's nodes has one shape. Fails unless all reads of those
// arrays are then plain.
static bool align_group(Graph *graph, const NodeGroup *group) {
  for (bool is_settled = false; !is_settled;) {
    is_settled = true;
    VEC_EACH (entry, group->nodes) {
      GraphNode *node = *entry;
      for (int i = node->output_count; i < node->operands.count; i++) {
        const GraphOperand *operand = &node->operands.items[i];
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

static bool has_room(const NodeGroup *group, const GraphNode *node) {
  int products = is_product(node);
  VEC_EACH (member, group->nodes) products += is_product(*member);
  return group->nodes.count < MAX_GROUP_NODES && products <= MAX_GROUP_PRODUCTS;
}

// Whether the node must not join an earlier group. A chain that could run in strips has been priced already. A copy or
// a fill stays alone, since it can then share one function with all other copies or fills.
static bool starts_a_group(const GraphNode *node) {
  FOR_EACH_READ (operand, node)
    if (operand->array && operand->array->stays_whole) return true;
  return node_copies_rows(node) || node_strip_operand(node);
}

// Adds the node to the group if that is legal and pays. Otherwise all nodes stay as they were.
static bool try_join(Graph *graph, NodeGroup *group, GraphNode *node) {
  if (starts_a_group(node) || node_strip_operand(group->nodes.items[0]) || !has_room(group, node)) return false;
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

// The order of groups

typedef VEC(NodeGroup *) NodeGroupList;

// The groups that must run before the node, the latest first. `latest` maps each array to its last writer so far.
static NodeGroupList find_sources(Graph *graph, const GraphNode *node, const Map *latest) {
  NodeGroupList sources = {0};
  VEC_EACH (operand, node->operands) {
    const GraphNode *writer = operand->array ? map_get(latest, operand->array) : NULL;
    NodeGroup *group = writer && writer->runs_at_load == node->runs_at_load ? writer->group : NULL;
    VEC_EACH (known, sources) group = *known == group ? NULL : group;
    if (!group) continue;
    int at = sources.count;
    VEC_PUSH(graph->arena, &sources, group);
    for (; at && sources.items[at - 1]->position < group->position; at--) sources.items[at] = sources.items[at - 1];
    sources.items[at] = group;
  }
  return sources;
}

// Moves the group to the end of the order. The gap that it leaves stays until `drop_empty_groups`.
static void put_last(Graph *graph, NodeGroup *group) {
  if (group->position >= 0) graph->groups.items[group->position] = NULL;
  group->position = graph->groups.count;
  VEC_PUSH(graph->arena, &graph->groups, group);
}

// Puts the node in the group of one of its sources, or in a new group. To take the node, any source but the latest must
// be delayed past the others, which is legal only while no other group reads it.
static NodeGroup *find_group(Graph *graph, GraphNode *node, NodeGroupList sources) {
  NodeGroup *strips = node_strip_group(node);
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
  NodeGroup *group = ARENA_COPY(graph->arena, NodeGroup, &(NodeGroup){.position = -1}, 1);
  VEC_PUSH(graph->arena, &group->nodes, node);
  put_last(graph, group);
  return group;
}

void drop_empty_groups(Graph *graph) {
  int count = 0;
  VEC_EACH (group, graph->groups)
    if (*group && (*group)->nodes.count) graph->groups.items[(*group)->position = count++] = *group;
  graph->groups.count = count;
}

void form_groups(Graph *graph) {
  Map latest = {.arena = graph->arena};
  VEC_EACH (entry, graph->nodes) {
    GraphNode *node = *entry;
    NodeGroupList sources = find_sources(graph, node, &latest);
    NodeGroup *group = find_group(graph, node, sources);
    node->group = group;
    VEC_EACH (source, sources) (*source)->is_read |= *source != group;
    for (int i = 0; i < node->output_count; i++) map_put(&latest, node->operands.items[i].array, node);
  }
  drop_empty_groups(graph);
}

// Joining loops

// Joins two axes in every node that has them, or in none.
static bool join_axes(Graph *graph, const GroupAxes *axes, int outer, int inner) {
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
    node_canonicalize(graph, nodes.items[place]);
  }
  return true;
}

static bool join_some_axes(Graph *graph, const NodeGroup *group) {
  GroupAxes axes;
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

void group_join_loops(Graph *graph, NodeGroup *group) {
  if (group->blocks || group->windows) return;
  // The nodes of a chain join their loops one by one, when a strip is emitted.
  if (group->nodes.count > 1 && node_strip_operand(group->nodes.items[0])) return;
  while (join_some_axes(graph, group)) continue;
}
