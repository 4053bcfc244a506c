// The shapes of loop nests.
#pragma once

#include "sair/analysis/analysis.h"

// It has no marks, and holds only loops, branches, and arithmetic, loads and stores of scalars.
bool nest_is_plain(const Op *op);
static inline bool loop_is_plain(const Op *op) { return op->kind == OP_FOR && nest_is_plain(op); }
// An `scf.for` that a Sair range can stand for.
bool loop_is_range(const Op *op);
// A loop of a few trips, which is no kernel by itself.
bool loop_is_short(const Op *loop);
bool loop_surely_runs(const Op *loop);
// Whether loops inside `op` may be raised: it is control flow, and the user has not laid it out by hand.
bool op_is_open(const Op *op);
// The outermost plain loops inside `root`, in order.
OpList plain_nests(Arena *arena, const Op *root);

static inline bool op_writes(const Op *op) { return op_effects(op) & WRITES; }
static inline bool op_holds_loop(const Op *op) {
  return op->kind == OP_FOR || op->kind == OP_WHILE || op_holds(op, OP_FOR) || op_holds(op, OP_WHILE);
}
// An assertion, or control flow that is there only for those in it.
static inline bool op_only_checks(const Op *op) {
  return (op->kind == OP_ASSERT || op->region_count) && !op_is_used(op) && !op_writes(op);
}

// `root`, and every op inside it.
#define WALK_OPS_FROM(op, root) for (Op *op = (root); op; op = walk_next(root, op))

// Loops without results, of which each is all that writes in the one before. Between them are only values, and the
// bounds checks of their loads.
typedef struct {
  Op *loops[MAX_RANK];
  int count;
} Chain;

// The one op that writes in the body of `loop`, if the rest is as between the loops of a chain; or null.
Op *next_in_chain(const Op *loop);
// Empty unless `loop` is a range without results.
Chain chain_of(Op *loop);
static inline Block *chain_body(const Chain *chain) { return op_body(chain->loops[chain->count - 1]); }
// The place of the loop with this index, or -1.
int chain_find(const Chain *chain, const Value *index);

// Whether `store` writes another element at each point of the chain, and `access`, in the nest `root`, goes over the
// same elements in loops with the same bounds. If so, `images` receives those loops.
//   for i, j { T[i + 1, j] = … }    covers    for p, k, q { … T[q + 1, p] }    if q runs as i does, and p as j
bool chain_covers(const Chain *chain, const Op *store, const Op *root, const Op *access, Op **images);

// Which statements of a loop's body need each of its ops. A statement is an op that writes, or the yield of results.
// It needs what it computes with, and every check before it.
typedef uint64_t StatementSet;
enum { MAX_BODY_STATEMENTS = 64 };
typedef struct {
  OpList statements;
  Map users; // From an op of the body to a StatementSet.
} Slices;

// Without statements if there are too many.
Slices slices_find(Arena *arena, const Op *loop);
static inline StatementSet slices_users(const Slices *slices, const Op *op) {
  return (StatementSet)map_get_int(&slices->users, op);
}
