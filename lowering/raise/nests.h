// The shapes of loop nests: which loops can be raised, and which of them are perfectly nested.
#pragma once

#include "sair/analysis/analysis.h"

// Whether `op` has no marks, and holds only loops, branches, and arithmetic, loads and stores of scalars.
bool nest_is_plain(const Op *op);
static inline bool loop_is_plain(const Op *op) { return op->kind == OP_FOR && nest_is_plain(op); }
// Whether `op` is an `scf.for` that a Sair range can stand for.
bool loop_is_range(const Op *op);
// Whether the loop has so few trips that it is not worth a program of its own.
bool loop_is_short(const Op *loop);
bool loop_surely_runs(const Op *loop);
// Whether loops inside `op` may be raised: it is control flow, and the user has not laid it out by hand.
bool op_allows_raising(const Op *op);
// The outermost plain loops inside `root`, in order.
OpList plain_nests(Arena *arena, const Op *root);

static inline bool op_writes(const Op *op) { return op_effects(op) & WRITES; }
static inline bool op_holds_loop(const Op *op) {
  return op->kind == OP_FOR || op->kind == OP_WHILE || op_holds(op, OP_FOR) || op_holds(op, OP_WHILE);
}
// Whether `op` is an assertion, or control flow that exists only for the assertions in it.
static inline bool op_only_checks(const Op *op) {
  return (op->kind == OP_ASSERT || op->region_count) && !op_is_used(op) && !op_writes(op);
}

// Visits `root`, and every op inside it.
#define WALK_OPS_FROM(op, root) for (Op *op = (root); op; op = walk_next(root, op))

// A perfect nest, outermost loop first. The loops have no results, and each is the only op that writes in the body of
// the one before. Between them lie only computations of values, and the bounds checks of their loads.
typedef struct {
  Op *loops[MAX_RANK];
  int count;
} LoopChain;

// The only op that writes in the body of `loop`, if the other ops may lie between the loops of a chain; or null.
Op *next_in_chain(const Op *loop);
// The longest chain that starts at `loop`. It is empty unless `loop` is a range without results.
LoopChain chain_of(Op *loop);
static inline Block *chain_body(const LoopChain *chain) { return op_body(chain->loops[chain->count - 1]); }
// The level of the loop with this index, or -1.
int chain_find(const LoopChain *chain, const Value *index);

// Whether `store` writes a different element at each point of the chain, and `access`, in the nest `root`, goes over
// the same elements in loops with the same bounds. If so, `images` receives the loop of `root` for each level.
//   for i, j { T[i + 1, j] = … }    covers    for p, k, q { … T[q + 1, p] }    if q runs as i does, and p as j
bool chain_covers(const LoopChain *chain, const Op *store, const Op *root, const Op *access, Op **images);
