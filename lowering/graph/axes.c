#include "lowering/graph/axes.h"

int axis_of(const Axes *axes, int node, int loop) {
  int axis = node * MAX_RANK + loop;
  while (axes->same[axis] != axis) axis = axes->same[axis];
  return axis;
}

LoopSet loops_along(const Axes *axes, int node, int axis) {
  LoopSet loops = 0;
  for (int loop = 0; loop < axes->group->nodes.items[node]->loop_count; loop++)
    if (axis_of(axes, node, loop) == axis) loops |= loop_set(loop);
  return loops;
}

int parallel_loop_along(const Axes *axes, int node, int axis) {
  LoopSet loops = loops_along(axes, node, axis);
  return __builtin_popcount(loops) == 1 && !(loops & axes->group->nodes.items[node]->reduced) ? __builtin_ctz(loops)
                                                                                              : -1;
}

int producer_place(const Group *group, const Operand *operand, int *output) {
  const GraphNode *producer = operand->role == ROLE_ELEMENT ? array_producer(operand->array, output) : NULL;
  for (int place = 0; producer && place < group->nodes.count; place++)
    if (group->nodes.items[place] == producer) return place;
  return -1;
}

void find_axes(const Group *group, Axes *axes) {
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
