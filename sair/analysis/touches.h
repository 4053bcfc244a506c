// The memory that compute nodes touch by themselves, outside their storage: loads, stores and calls.
#pragma once

#include "sair/analysis/plan.h"

typedef struct {
  const Node *node;
  const Op *op; // In the body, or the node's own op.
  bool writes;
  const Read *input;  // That holds the memref, or a memref that it is a view of; or null.
  const void *origin; // See `memref_origin`. Null if it may be any memory.
  const void *array;  // Equal for touches whose indices mean the same. Null if they tell nothing.
} Touch;

typedef VEC(Touch) TouchList;

// Adds the touches of `node`, but those of memory that its body allocates.
void touches_collect(const Plan *plan, const Node *node, TouchList *touches);
// Whether it is through a memref that may overlap those of `origin`. A call counts for its arguments alone.
bool touch_may_reach(const Touch *touch, const void *origin);
TouchList touches_of_plan(const Plan *plan);
// Those of all nodes in the loop, in sequence.
TouchList touches_in(const Plan *plan, const Loop *loop);
// Whether each iteration of `loop` has a memref of its own for this touch.
bool touch_is_private(const Plan *plan, const Touch *touch, const Loop *loop);

// Two touches in `loop`, the first a write, that may meet at one element in different iterations. They may be the same.
typedef struct {
  const Touch *write, *other;
} Collision;
// Has nulls if there provably are none.
Collision touches_collide(const Plan *plan, TouchList touches, const Loop *loop);
