// The memory that the compute nodes of a plan access by themselves, apart from their storage: by loads, stores and
// calls.
#pragma once

#include "sair/analysis/plan.h"
#include "sair/analysis/updates.h"

typedef struct {
  const PlanNode *node;
  const Op *op; // In the body, or the node's own op.
  bool writes;
  const PlanRead *input; // The node's input that holds the memref, or the root of that view; or null.
  const void *origin;    // See `memref_origin`. Null if it may be any memory.
  const void *array;     // Equal for accesses whose indices mean the same. Null if the indices tell nothing.
} BodyAccess;

typedef VEC(BodyAccess) BodyAccessList;

static inline bool body_access_is_scatter(const BodyAccess *access) {
  return op_is_scatter(access->node->op, access->op);
}

// Adds the accesses of `node`, except those to memory that its body allocates.
void body_accesses_collect(const Plan *plan, const PlanNode *node, BodyAccessList *accesses);
// Whether the access may reach the memory of `origin`. A call counts for its arguments alone.
bool body_access_may_reach(const BodyAccess *access, const void *origin);
BodyAccessList body_accesses_of_plan(const Plan *plan);
// The accesses of all nodes in the loop, in sequence.
BodyAccessList body_accesses_in(const Plan *plan, const PlanLoop *loop);
// Whether each iteration of `loop` has a memref of its own for this access.
bool body_access_is_private(const Plan *plan, const BodyAccess *access, const PlanLoop *loop);

// Two accesses in a loop, the first a write, that may meet at one element in different iterations. They may be the same
// access.
typedef struct {
  const BodyAccess *write, *other;
} AccessConflict;
// Both are null if there is provably no conflict.
AccessConflict body_accesses_conflict(const Plan *plan, BodyAccessList accesses, const PlanLoop *loop);
