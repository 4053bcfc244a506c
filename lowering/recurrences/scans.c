// A recurrence along a single row leaves the processor idle while each trip waits for the one before. Two such
// recurrences in one loop wait at the same time, as the two forward sweeps of a tridiagonal solve can.
//   for i { C[i] = f(C[i - 1]) };   for i { D[i] = g(D[i - 1], C[i - 1]) }
//   →  for i { C[i] = f(C[i - 1]);  D[i] = g(D[i - 1], C[i - 1]) }
#include "lowering/recurrences/nests.h"

// Whether `loop` is an innermost loop that waits for its own results. It must not fault, since fusing could change
// which fault comes first.
static bool is_scan(Arena *arena, const Op *loop) {
  PlainAccesses accesses = {0};
  return is_counted_loop(loop) && !loop->result_count && !op_holds(loop, OP_FOR) && !op_holds(loop, OP_ASSERT) &&
         nest_accesses(arena, loop, &accesses) && recurrence_latency(arena, loop, accesses);
}

// The next op that reads or writes elements, or null.
static Op *next_access(const Op *loop) {
  Op *op = loop->next;
  while (op && (op->kind == OP_DEALLOC || !(op_effects(op) & (READS | WRITES)))) op = op->next;
  return op;
}

// Whether no trip of the second part of `fused`, from the op `second` on, conflicts with a later trip of the first
// part.
static bool keeps_dependences(Arena *arena, const Op *fused, const Op *second) {
  PlainAccesses accesses = {0};
  if (!nest_accesses(arena, fused, &accesses)) return false;
  const PlainAccess *boundary = accesses.items;
  for (const Op *op = walk_next(fused, fused); op != second; op = walk_next(fused, op))
    boundary += op->kind == OP_LOAD || op->kind == OP_STORE;
  Distance later = distance_along(fused, (Range){1, INT64_MAX});
  for (const PlainAccess *from = boundary; from < accesses.items + accesses.count; from++)
    for (const PlainAccess *to = accesses.items; to < boundary; to++)
      if (!range_is_empty(distance_between(from, to, fused, (Distance){0}, &later, 1))) return false;
  return true;
}

// Builds the fused loop beside the second, tests it, and erases the loser. Returns the fused loop, or null.
static Op *fuse_with_next(const Restructuring *pass, Op *first) {
  Op *second = next_access(first);
  if (!is_counted_loop(second) || !loops_have_equal_bounds(first, second) || !is_scan(pass->arena, first) ||
      !is_scan(pass->arena, second))
    return NULL;
  Builder b = builder_before(pass->context, second);
  Op *fused = build_loop_begin(&b, (Interval){for_lower(first), for_upper(first)}, for_index(first)->name);
  build_loop_trip(&b, first, for_index(fused), NULL, &(Map){.arena = pass->arena});
  const Op *last_of_first = b.block->last;
  build_loop_trip(&b, second, for_index(fused), NULL, &(Map){.arena = pass->arena});
  build_for_end(&b, fused, NULL);
  if (!keeps_dependences(pass->arena, fused, last_of_first->next)) {
    op_erase(fused);
    return NULL;
  }
  for (Op *op = first->next, *next; op != fused; op = next) {
    next = op->next;
    if (op->kind == OP_DEALLOC) op_move(op, second->block, second);
  }
  op_erase(first);
  op_erase(second);
  return fused;
}

Op *fuse_scans(const Restructuring *pass, Op *loop) {
  enum { MAX_SCANS = 4 }; // More would be bound by their arithmetic.
  Op *fused = is_counted_loop(loop) ? fuse_with_next(pass, loop) : NULL;
  for (int count = 2; fused && count < MAX_SCANS; count++) {
    Op *longer = fuse_with_next(pass, fused);
    if (!longer) break;
    fused = longer;
  }
  return fused;
}
