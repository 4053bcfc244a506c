// The loops of a group's nodes that run over the same dimension of an array between them have one axis.
#pragma once

#include "lowering/graph/graph.h"

enum { MAX_GROUP_NODES = 16 };

typedef struct {
  const Group *group;
  int same[MAX_GROUP_NODES * MAX_RANK];
} Axes;

// Each array inside the group must have one shape, and plain accesses.
void find_axes(const Group *group, Axes *axes);
// Nodes go by their places in the group.
int axis_of(const Axes *axes, int node, int loop);
LoopSet loops_along(const Axes *axes, int node, int axis);
// The one parallel loop of the node along `axis`, or -1.
int parallel_loop_along(const Axes *axes, int node, int axis);
// The place of the node that computes all of the operand, or -1.
int producer_place(const Group *group, const Operand *operand, int *output);
