// Whether subscripts stay inside their arrays. Every access is checked, but as early as can be: by proof, else once on
// entry, else at each point. Only the last kind costs time.
#pragma once

#include "frontend/notation/sums.h"

// Sets the access's `may_be_low` and `may_be_high` to what cannot be proved.
void prove_bounds(Sums *sums, Term *access);

// `subscript predicate bound` must hold. In the message, `{0}` and `{1}` stand for the two.
typedef struct {
  IntPredicate predicate;
  const Term *bound;
  const char *message;
} BoundCheck;

// The checks that one subscript still needs. Returns their number.
int list_bound_checks(Arena *arena, const Term *access, int dim, BoundCheck checks[static 2]);

// The checks of one statement that go at the function's entry.
typedef struct {
  Builder *entry;
  Sums *sums;
  VEC(struct Span *) spans;
  Map spans_by_shape;
} EntryChecks;

// These two clear the access's bits for what they cover.
// Each dimension that an index without a written range selects by itself is as long as that range, or longer if it may
// be. Fails if that can never be so.
bool require_lengths(EntryChecks *checks, Term *access);
// For an access that runs at every point of `around`: its linear subscripts are inside at their extremes, unless one of
// the indices of `excusing` has an empty range.
void require_extremes(EntryChecks *checks, Term *access, Indices around, IndexSet excusing);
// Builds what `require_extremes` has asked for. Fails if a check can never pass.
bool build_extreme_checks(const EntryChecks *checks);
