// Whether subscripts stay inside their arrays. Every access is checked, but as early as can be: by proof, else once on
// entry, else at each point. Only the last kind costs time.
#pragma once

#include "frontend/notation/tree.h"

// Sets the access's `may_be_low` and `may_be_high` to what cannot be proved.
void prove_bounds(Term *access);
// Whether `subscript` is `index` plus a constant.
bool is_offset_from(const Term *subscript, const Index *index, int64_t *offset);
// Whether `subscript` runs down the range of `index` as that runs up it.
bool is_mirror_of(const Term *subscript, const Index *index);
// Whether a read of the array that `target` assigns can find an element that an earlier point of the statement writes.
bool may_look_back(const Term *access, const Term *target);
// Whether its subscripts always come before those of `target`.
bool always_looks_back(const Term *access, const Term *target);

// `subscript predicate bound` must hold. In the message, `{0}` and `{1}` stand for the two.
typedef struct {
  IntPredicate predicate;
  const Term *bound;
  const char *message;
} BoundCheck;

// The checks that one subscript still needs. Returns their number.
int list_bound_checks(Arena *arena, const Term *access, int dim, BoundCheck checks[static 2]);

// These build checks at the function's entry, and clear the access's bits for what they cover. They fail if a check can
// never pass.
// Each dimension that an index without a written range selects by itself is as long as that range, or longer if it may
// be.
bool require_lengths(Builder *entry, Term *access);
// For an access that runs at every point of `around`: its linear subscripts are inside at their extremes, unless one of
// the indices of `excusing` has an empty range.
bool require_extremes(Builder *entry, Term *access, Indices around, IndexSet excusing);
