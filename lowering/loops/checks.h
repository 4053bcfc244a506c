// Run-time checks, which turn what would be a wild access into a fault with a message.
#pragma once

#include "lowering/checks/checks.h"
#include "lowering/loops/sweep.h"

typedef enum {
  CHECK_MEMREF, // `index` lies inside `memref`.
  CHECK_VALUE,  // Entries `suspects` of `index` lie inside the domain of `value`.
  CHECK_BODY,   // The `assertions` of a body hold.
  CHECK_RANGE,  // The length of `span` fits an `index`.
} CheckKind;

struct Check {
  CheckKind kind;
  const Node *node;
  uint64_t dims;   // Those whose points it is about: all, unless it guards the bounds of the others.
  uint64_t looped; // Those of them that it visits point by point. It takes the others at their last point.
  Sweep sweep;
  const Mapping *point; // The dimensions over the node's loops, followed by an axis for each dimension.

  const Mapping *index; // Over the node's dimensions.
  const Read *memref;
  const Node *value;
  uint64_t suspects;
  LoopSkeleton assertions;
  const Span *span;
};

static inline bool has_dim(uint64_t dims, int dim) { return dims >> dim & 1; }

void place_checks(Emitter *e);
void check_emit(Emitter *e, Check *check);
