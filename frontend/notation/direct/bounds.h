// Whether subscripts stay inside their arrays. Every access is checked, but as early as can be: by proof, else once on
// entry, else at each point. Only the last kind costs time.
#pragma once

#include "frontend/notation/direct/emitter.h"
#include "frontend/notation/direct/sums.h"

// Sets the access's `may_be_low` and `may_be_high` to what cannot be proved.
void prove_bounds(Sums *sums, Term *access);

// Asserts what is still in doubt of one subscript. `subscripts` are the values of that one and of those before it.
void assert_subscript(Emitter *e, const Term *access, int dim, Value *const *subscripts);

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
// For an access that runs at every point of `around`: its linear subscripts are inside, unless one of
// the indices of `excusing` has an empty range.
void require_inside(EntryChecks *checks, Term *access, Indices around, IndexSet excusing);
// Builds what `require_inside` has asked for. Fails if a check can never pass.
bool direct_entry_checks(const EntryChecks *checks);
