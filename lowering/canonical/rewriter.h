// What the canonical rewrites of a Sair program share.
#pragma once

#include "sair/analysis/analysis.h"

typedef struct {
  Context *context;
  Arena *scratch;
  OpList worklist;
  Map is_listed;
  Map orders_effects; // The ops whose place in the sequence may decide the order of two ops with effects.
  Map borrowed_names; // Of loops that an op enters without giving them a range, and of buffers that `storage` names.
} Rewriter;

// Rewrites the program of `plan` in place, which spoils the plan.
void rewrite_program(const Plan *plan);

// Has the op, the producers of its operands and the users of its results looked at again.
void rewriter_touch(Rewriter *rewriter, Op *op);

// For `fby`, `proj_last` and `proj_any`.
void simplify_alias(Rewriter *rewriter, Op *op);
void simplify_map(Rewriter *rewriter, Op *map);

// The projection of an empty set gives the init of the `fby` that its operand is, or is the value of. These say whether
// a change could alter that: making one value stand for another, or erasing an `fby`.
bool replacement_changes_empty_projection(const Value *old, const Value *replacement);
bool fby_starts_empty_projection(const Op *fby);

bool op_has_placeholder(const Op *op);
// Gives `op` the attributes of `old` that Sair does not know.
void op_inherit_attrs(Context *context, Op *op, const Op *old);
